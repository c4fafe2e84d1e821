"""FLAC, Ogg, AIFF and the other formats that libsndfile decodes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import soundfile

from features.arrays import Array
from stream_app.recordings.audio import between, block_frames, cut_short

# Seeking in the others does not always land on the same samples as reading from the start.
EXACT_SEEKING = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")


class SndfileDecoder:
    def __init__(self, path: Path) -> None:
        """Raises ValueError if libsndfile cannot read the file to its end."""
        self._path = path
        self.notes: list[str] = []
        try:
            with self._open() as sound:
                self.rate: int = sound.samplerate
                self.channels: int = sound.channels
                self.frames: int = sound.frames
                self.seekable: bool = sound.subtype.startswith(EXACT_SEEKING)
                self._dtype = "int16" if sound.subtype == "PCM_16" else "float32"
                self._check_length(sound)
        except soundfile.LibsndfileError as error:
            raise ValueError(error.error_string) from None

    def read(self, first: int, stop: int | None) -> Iterator[Array]:
        if self.seekable:
            return self._read(first, stop)
        return between(self._read(0, None), first, stop)

    @contextmanager
    def _open(self) -> Iterator[soundfile.SoundFile]:
        # By descriptor, because libsndfile cannot open every name that Python can.
        with (
            self._path.open("rb", buffering=0) as file,
            soundfile.SoundFile(file.fileno(), closefd=False) as sound,
        ):
            yield sound

    def _check_length(self, sound: soundfile.SoundFile) -> None:
        if sound.format == "FLAC":
            sound.seek(self.frames - 1)  # fails if the file is cut short
        elif sizes := re.search(r"(?:SSND|data) : (\d+) \(should be (\d+)\)", sound.extra_info):
            held_s = self.frames / self.rate
            self.notes.append(cut_short(held_s, held_s * int(sizes[1]) / max(1, int(sizes[2]))))
        elif re.search(r"(?i)lacks an end-of-stream|without an end-of-stream", sound.extra_info):
            self.notes.append(f"cut short: it breaks off after {self.frames / self.rate:.2f} s")

    def _read(self, position: int, stop: int | None) -> Iterator[Array]:
        stop = self.frames if stop is None else min(stop, self.frames)
        step = block_frames(self.channels)
        try:
            with self._open() as sound:
                if 0 < position < stop:
                    sound.seek(position)
                while position < stop:
                    block = sound.read(min(step, stop - position), self._dtype, always_2d=True)
                    if not len(block):
                        return
                    yield block
                    position += len(block)
        except soundfile.LibsndfileError:
            # libsndfile gives up at the first damaged frame; FFmpeg goes on past it.
            from stream_app.recordings.ffmpeg import FfmpegDecoder

            yield from FfmpegDecoder(self._path, self.notes).read(position, stop)
