"""An audio file, whatever decodes it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Protocol

import numpy as np

from features.arrays import Array
from stream_app.errors import InputError

MIN_RATE = 1_000
MAX_RATE = 500_000
MAX_CHANNELS = 1024
SILENCED = "damaged: samples that could not be read were taken as silence"


def block_frames(channels: int) -> int:
    """Frames to decode at once; fewer when there are many channels, to bound memory."""
    return min(2**18, 2**21 // channels)


def length_notes(held_s: float, claimed_s: float) -> list[str]:
    """What to say of a file that is not as long as its header claims."""
    if held_s == claimed_s:
        return []
    fault = "truncated" if held_s < claimed_s else "wrong size"
    return [f"{fault}: its header claims {claimed_s:.2f} s; the {held_s:.2f} s it holds are used"]


def lost_time(seconds: float | None = None) -> str:
    amount = "some audio" if seconds is None else f"{seconds:.2f} s"
    return f"damaged: {amount} could not be decoded, so times after the damage may be early"


def between(blocks: Iterator[Array], first: int, stop: int | None) -> Iterator[Array]:
    """The frames from `first` up to `stop`, of blocks that begin at frame 0."""
    position = 0
    for block in blocks:
        wanted = block[max(0, first - position) : None if stop is None else stop - position]
        if len(wanted):
            yield wanted
        position += len(block)
        if stop is not None and position >= stop:
            return


class Decoder(Protocol):
    """Reads one format. It holds no open file, and adds to `notes` what it finds amiss."""

    rate: int
    channels: int
    frames: int
    seekable: bool
    notes: list[str]

    def read(self, first: int, stop: int | None) -> Iterator[Array]: ...


@dataclass(frozen=True)
class AudioFile:
    """An `inputs.Audio`. `channel` counts from 1; `origin` is the same for clips of one source."""

    path: Path
    decoder: Decoder
    start: datetime | None = None
    channel: int | None = None
    origin: str | None = None
    expansion: float = 1  # how many times slower than life it plays

    @property
    def rate(self) -> float:
        return self.decoder.rate * self.expansion

    @property
    def frames(self) -> int:
        return self.decoder.frames

    @property
    def channels(self) -> int:
        return 1 if self.channel else self.decoder.channels

    @property
    def seekable(self) -> bool:
        """If not, `blocks` gives the same samples but has to decode all that lies before them."""
        return self.decoder.seekable

    @property
    def notes(self) -> list[str]:
        """What the user should be told. Damage in a compressed file shows once it is decoded."""
        return list(dict.fromkeys(self.decoder.notes))

    def by_channel(self) -> list[AudioFile]:
        return [replace(self, channel=number + 1) for number in range(self.decoder.channels)]

    def blocks(self, first: int = 0, stop: int | None = None) -> Iterator[Array]:
        """Yield arrays shaped (frames, channels): int16 for 16-bit files, otherwise float32."""
        try:
            for block in self.decoder.read(first, stop):
                if self.channel:
                    block = np.ascontiguousarray(block[:, self.channel - 1 : self.channel])
                if block.dtype.kind == "f" and not (finite := np.isfinite(block)).all():
                    self.decoder.notes.append(SILENCED)
                    block = np.where(finite, block, 0)
                yield block
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from None
