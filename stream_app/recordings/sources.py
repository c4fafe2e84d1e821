"""Finding recordings, and opening one as audio or as sensor readings."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from stream_app.errors import InputError
from stream_app.model.inputs import Readings
from stream_app.recordings.audio import MAX_CHANNELS, MAX_RATE, MIN_RATE, AudioFile, Decoder
from stream_app.recordings.expansion import find_expansion
from stream_app.recordings.options import AS_STATED, ReadOptions
from stream_app.recordings.riff import WavHeader, read_header
from stream_app.recordings.start_times import find_start
from stream_app.recordings.wav import TriggeredDecoder, WavDecoder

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
    """Open a recording, or raise InputError. `changes` are fields of the options."""
    options = replace(options, **changes)
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            os.scandir(path).close()  # names the cause if the folder could not be walked
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: is a folder, a pipe or a device; give a file")
        if not status.st_size:
            raise InputError(f"{path}: the file is empty")
        if is_table(path):
            from stream_app.recordings.sensors import read_sensor_table

            return read_sensor_table(path, options.timezone)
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


def find_recordings(paths: Iterable[Path], *, audio: bool | None = None) -> Iterator[Path]:
    """Each named file, and the recordings in each folder in order of name; every file once.

    `audio` chooses between audio files and sensor tables. By default a folder gives its audio
    if it has any. A path that cannot be read is yielded, for `open_source` to name the cause.
    """
    seen: set[str] = set()
    for path in paths:
        for found in recordings_among(list(walk(path)), audio) if path.is_dir() else [path]:
            if (real := os.path.realpath(found)) not in seen:
                seen.add(real)
                yield found


def recordings_among(files: list[Path], audio: bool | None = None) -> list[Path]:
    if audio or (audio is None and any(map(is_audio, files))):
        return [path for path in files if is_audio(path) or path.is_dir()]
    from stream_app.recordings.sensors import is_sensor_table

    return [path for path in files if path.is_dir() or (is_table(path) and is_sensor_table(path))]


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
