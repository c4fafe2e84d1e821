"""Finding recordings, and opening one as audio or as sensor readings."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stream_app.errors import InputError
from stream_app.model.inputs import Readings
from stream_app.recordings.audio import MAX_CHANNELS, MAX_RATE, MIN_RATE, AudioFile, Decoder
from stream_app.recordings.expansion import find_expansion
from stream_app.recordings.options import AS_STATED, ReadOptions
from stream_app.recordings.riff import WavHeader, read_header
from stream_app.recordings.start_times import find_start
from stream_app.recordings.wav import TriggeredDecoder, WavDecoder

if TYPE_CHECKING:
    from stream_app.recordings.series import SensorRecording

AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".rf64", ".w64", ".bwf", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".m4a"}
    | {".aac", ".aif", ".aiff", ".aifc", ".caf", ".au"}
)
TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt"})
SYSTEM_FOLDERS = frozenset(
    {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir"}
)
SNDFILE_MAGIC = (b"fLaC", b"OggS", b"FORM", b"RIFF", b"RIFX", b"riff", b"caff", b".snd")
RESULTS_INFIX = ".stridula"  # in the name of a table of results for one recording
ORIGIN_FIELD = "Stridula|Origin"

Source = AudioFile | Readings


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES


def is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES


def open_source(path: Path, options: ReadOptions = AS_STATED, **changes: Any) -> Source:
    """As `open_recording`, with a table's readings in memory. `changes` are fields of options."""
    recording = open_recording(path, replace(options, **changes))
    return recording if isinstance(recording, AudioFile) else recording.whole()


def open_recording(path: Path, options: ReadOptions) -> AudioFile | SensorRecording:
    """Open audio, a sensor table or a folder of one table for each sensor, or raise InputError."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            from stream_app.recordings.sensor_folders import SensorFolder, is_one_recording

            files = [file for file in sorted(path.iterdir()) if not file.name.startswith(".")]
            if is_one_recording(tables := _sensor_tables(files, options), options):
                return SensorFolder(path, tables, options)
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: is a folder, a pipe or a device; give a file")
        if not status.st_size:
            raise InputError(f"{path}: the file is empty")
        if is_table(path):
            from stream_app.recordings.sensors import SensorFile

            return SensorFile(path, options)
        return _open_audio(path, options)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _open_audio(path: Path, options: ReadOptions) -> AudioFile:
    with path.open("rb") as file:
        magic = file.peek(4)[:4]
        header = read_header(file) or WavHeader()
    decoder = _decoder(path, magic, header)
    guano = header.guano
    origin = guano.get(ORIGIN_FIELD)
    # A clip's name holds the time at which its source began, not its own.
    name = "" if origin else path.name
    start, note = find_start(name, guano, header.comment, options.timezone, header.origination)
    if note:
        decoder.notes.append(note)
    expansion = 1 if origin else find_expansion(path, guano, decoder, options.time_expansion)
    channel = None if options.channel == "each" else options.channel
    audio = AudioFile(path, decoder, start, channel, origin, expansion)
    _check(audio)
    return audio


def _decoder(path: Path, magic: bytes, header: WavHeader) -> Decoder:
    """The quickest decoder that can read the file, by its content and not its name."""
    try:
        layout = header.layout
    except ValueError:
        pass
    else:
        triggered = header.is_triggered or re.search(r"\d{6}T$", path.stem)
        if triggered and (layout.channels, layout.encoding) == (1, "s16le"):
            return TriggeredDecoder(path, header)
        return WavDecoder(path, header)
    if magic in SNDFILE_MAGIC:
        from stream_app.recordings.sndfile import SndfileDecoder

        with suppress(ValueError):
            return SndfileDecoder(path)
    from stream_app.recordings.ffmpeg import FfmpegDecoder

    return FfmpegDecoder(path)


def _check(audio: AudioFile) -> None:
    path, decoder, channel = audio.path, audio.decoder, audio.channel
    if decoder.seekable and not decoder.frames:
        raise InputError(f"{path}: has a header but no audio")
    if not MIN_RATE <= audio.rate <= MAX_RATE:
        raise InputError(
            f"{path}: its rate of {audio.rate:,.0f} Hz is outside {MIN_RATE:,} to {MAX_RATE:,} Hz"
        )
    if decoder.channels > MAX_CHANNELS:
        raise InputError(f"{path}: has more than {MAX_CHANNELS:,} channels")
    if channel is not None and not 1 <= channel <= decoder.channels:
        raise InputError(
            f"{path}: has no channel {channel}; choose one from 1 to {decoder.channels}"
        )


def find_recordings(
    paths: Iterable[Path], *, audio: bool | None = None, options: ReadOptions = AS_STATED
) -> Iterator[Path]:
    """Each named file, and the recordings in each folder in order of name; every file once.

    `audio` chooses between audio files and sensor tables. By default a folder gives its audio
    if it has any. A path that cannot be read is yielded, for `open_source` to name the cause.
    """
    seen: set[str] = set()
    for path in paths:
        among = recordings_among(list(walk(path)), audio, options) if path.is_dir() else [path]
        for found in among:
            if (real := os.path.realpath(found)) not in seen:
                seen.add(real)
                yield found


def recordings_among(
    files: list[Path], audio: bool | None = None, options: ReadOptions = AS_STATED
) -> list[Path]:
    if audio or (audio is None and any(map(is_audio, files))):
        return [path for path in files if is_audio(path) or path.is_dir()]
    from stream_app.recordings.sensor_folders import is_one_recording

    found = [path for path in files if path.is_dir()]
    tables = sorted(_sensor_tables(files, options), key=lambda path: path.parent)
    for folder, inside in groupby(tables, lambda path: path.parent):
        together = list(inside)
        found += [folder] if is_one_recording(together, options) else together
    return sorted(found)


def _sensor_tables(files: list[Path], options: ReadOptions) -> list[Path]:
    from stream_app.recordings.sensors import is_sensor_table

    tables = (path for path in files if is_table(path) and not path.is_dir())
    return [path for path in tables if is_sensor_table(path, options)]


def walk(folder: Path, parents: frozenset[str] = frozenset()) -> Iterator[Path]:
    """The visible files below a folder, following links; and any folder that cannot be listed."""
    real = os.path.realpath(folder)
    if real in parents:
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield folder
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name in SYSTEM_FOLDERS:
            continue
        if entry.is_dir():
            yield from walk(folder / entry.name, parents | {real})
        else:
            yield folder / entry.name
