"""WAV and RF64 files, including those whose recorder never finished the header."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from features.arrays import Array
from stream_app.errors import InputError
from stream_app.recordings.audio import between, block_frames, length_notes
from stream_app.recordings.riff import LOW_24, WavHeader

CODE_FRAMES = 256
LONGEST_TRIGGERED_H = 48  # an AudioMoth begins a new file every day


class WavDecoder:
    """Uncompressed samples, read straight from the file."""

    seekable = True

    def __init__(self, path: Path, header: WavHeader) -> None:
        """Raises ValueError if the samples are compressed or their format is not stated."""
        self._path, self._data_at, self._layout = path, header.data_at, header.layout
        self.rate, self.channels = int(self._layout.rate), self._layout.channels
        self.frames = header.held // self._layout.frame_bytes
        claimed = header.claimed // self._layout.frame_bytes
        self.notes = length_notes(self.frames / self.rate, claimed / self.rate)
        if self._layout.encoding == LOW_24:
            # Other writers use the same header for 24 bits in the high three bytes.
            words = np.fromfile(path, "<i4", min(header.held // 4, 2**18), offset=header.data_at)
            if words.any() and not (words & 0xFF).any() and (abs(words >> 8) >= 2**16).any():
                self._layout = replace(self._layout, encoding="s32le")

    def read(self, first: int, stop: int | None) -> Iterator[Array]:
        stop = self.frames if stop is None else min(stop, self.frames)
        step, frame_bytes = block_frames(self.channels), self._layout.frame_bytes
        with self._path.open("rb") as file:
            file.seek(self._data_at + first * frame_bytes)
            for position in range(first, stop, step):
                raw = np.empty(min(step, stop - position) * frame_bytes, np.uint8).data
                if (size := file.readinto(raw)) < frame_bytes:
                    return
                yield self._layout.decode(raw[:size])


class TriggeredDecoder:
    """An AudioMoth's triggered recording, with its silences restored.

    Each silence is stored as one of the file's blocks of 512 bytes: 32 samples of ±1, which are
    the bits of its length in blocks, and then zeros.
    """

    seekable = False

    def __init__(self, path: Path, header: WavHeader) -> None:
        self._stored = stored = WavDecoder(path, header)
        self.rate, self.channels, self.notes = stored.rate, stored.channels, stored.notes
        self._lead = -header.data_at // 2 % CODE_FRAMES
        self.frames = sum(piece if isinstance(piece, int) else len(piece) for piece in self._cut())
        if self.frames > max(stored.frames, LONGEST_TRIGGERED_H * 3600 * self.rate):
            raise InputError(f"{path}: its silences claim over {LONGEST_TRIGGERED_H} hours")

    def read(self, first: int, stop: int | None) -> Iterator[Array]:
        return between(self._restored(), first, stop)

    def _restored(self) -> Iterator[Array]:
        silence = np.zeros((block_frames(1), 1), np.int16)
        for piece in self._cut():
            if isinstance(piece, int):
                yield from (silence[: piece - at] for at in range(0, piece, len(silence)))
            else:
                yield piece

    def _cut(self) -> Iterator[Array | int]:
        """Stretches of sound, and the frames of silence between them."""
        yield from self._stored.read(0, self._lead)
        for samples in self._stored.read(self._lead, None):
            blocks = samples[: len(samples) // CODE_FRAMES * CODE_FRAMES].reshape(-1, CODE_FRAMES)
            done = 0
            for row in np.flatnonzero((abs(blocks[:, :32]) == 1).all(axis=1)).tolist():
                count = int((blocks[row, :32] == 1) @ 2 ** np.arange(32))
                if count and not blocks[row, 32:].any():
                    yield samples[done : row * CODE_FRAMES]
                    yield count * CODE_FRAMES
                    done = (row + 1) * CODE_FRAMES
            yield samples[done:]
