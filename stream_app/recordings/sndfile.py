"""FLAC, Ogg, AIFF and the other formats that libsndfile decodes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import soundfile

from features.arrays import Array
from stream_app.recordings.audio import SILENCED, between, block_frames, length_notes, lost_time

# Seeking in the others does not always land on the same samples as reading from the start.
EXACT_SEEKING = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")
UNKNOWN_LENGTH = 2**63 - 1
SALVAGE_FRAMES = 4096


class SndfileDecoder:
    def __init__(self, path: Path) -> None:
        """Raises ValueError if libsndfile cannot find the file's end."""
        self._path = path
        try:
            with self._open() as sound:
                self.rate: int = sound.samplerate
                self.channels: int = sound.channels
                self.frames: int = sound.frames
                self.seekable: bool = sound.subtype.startswith(EXACT_SEEKING)
                self._dtype = "int16" if sound.subtype == "PCM_16" else "float32"
                self.notes = self._length_notes(sound.extra_info)
                if self.frames == UNKNOWN_LENGTH:
                    raise ValueError("streamed or joined from several files")
                if sound.format == "FLAC":
                    sound.seek(self.frames - 1)  # fails if the file is cut short
        except soundfile.LibsndfileError as error:
            raise ValueError(error.error_string) from None

    def read(self, first: int, stop: int | None) -> Iterator[Array]:
        if not self.seekable:
            return between(self._read_through(), first, stop)
        return self._read_around_damage(
            first, self.frames if stop is None else min(stop, self.frames)
        )

    def _length_notes(self, log: str) -> list[str]:
        held_s = self.frames / self.rate
        if sizes := re.search(r"(?:SSND|data) : (\d+) \(should be ([1-9]\d*)\)", log):
            return length_notes(held_s, held_s * int(sizes[1]) / int(sizes[2]))
        if re.search(r"(?i)(lacks|without) an end-of-stream", log):
            return [f"truncated: it breaks off after {held_s:.2f} s"]
        return []

    @contextmanager
    def _open(self) -> Iterator[soundfile.SoundFile]:
        # By descriptor, because libsndfile cannot open every name that Python can.
        with (
            self._path.open("rb", buffering=0) as file,
            soundfile.SoundFile(file.fileno(), closefd=False) as sound,
        ):
            yield sound

    def _read(self, position: int, stop: int) -> Iterator[Array]:
        """Ends early at the first damage."""
        step = block_frames(self.channels)
        with suppress(soundfile.LibsndfileError), self._open() as sound:
            if position:
                sound.seek(position)
            while position < stop:
                block = sound.read(min(step, stop - position), self._dtype, always_2d=True)
                if not len(block):
                    return
                yield block
                position += len(block)

    def _read_through(self) -> Iterator[Array]:
        frames = 0
        for block in self._read(0, self.frames):
            frames += len(block)
            yield block
        if frames < self.frames:
            self.notes.append(lost_time((self.frames - frames) / self.rate))

    def _read_around_damage(self, position: int, stop: int) -> Iterator[Array]:
        while position < stop:
            for block in self._read(position, stop):
                position += len(block)
                yield block
            if position < stop:
                step = block_frames(self.channels)
                first = position - position % step
                block = self._salvage(first, min(first + step, self.frames))
                yield block[position - first : stop - first]
                position = first + len(block)

    def _salvage(self, first: int, stop: int) -> Array:
        """Read in short stretches, with silence for the damaged ones so that times stay right."""
        block = np.zeros((stop - first, self.channels), self._dtype)

        def fill(at: int) -> bool:
            pieces = list(self._read(at, min(at + SALVAGE_FRAMES, stop)))
            if pieces:
                block[at - first : at - first + len(pieces[0])] = pieces[0]
            elif SILENCED not in self.notes:
                self.notes.append(SILENCED)
            return bool(pieces)

        stretches = range(first, stop, SALVAGE_FRAMES)
        # Each failed seek is slow, so a block with no sound at either end or midway is given up.
        if any(fill(stretches[probe]) for probe in (0, len(stretches) // 2, -1)):
            for at in stretches:
                fill(at)
        return block
