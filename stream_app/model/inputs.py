"""What the engine and training are given."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple, Protocol

from msgspec import Struct

from features.arrays import Array, Floats

BACKGROUND_NAMES = frozenset({"noise", "background", "other", "silence", "unknown"})
_BLOCK = 1 << 18


def is_background(label: str) -> bool:
    """Whether a class is learned but never reported."""
    return label.casefold() in BACKGROUND_NAMES


class Position(NamedTuple):
    """Where a message lies in the log."""

    partition: int
    offset: int


class Chunk(Struct, frozen=True, kw_only=True):
    """Evenly spaced samples, shaped (frames, channels): int16, or float32 with full scale 1.

    `start` marks the first chunk of a run that nobody has seen, if its `offset` is not 0.
    """

    stream: str
    samples: Array
    rate: float
    offset: int
    run: str = ""
    names: tuple[str, ...] = ()
    time: datetime | None = None
    start: bool = False
    end: bool = False
    position: Position | None = None


class Readings(Struct, frozen=True, kw_only=True):
    """Timed sensor values, shaped (readings, channels), with NaN for a missing value.

    `times` are float64 seconds on the sensor's clock, which is Unix time if `utc`. `start` and
    `end` mark a run's first and last readings.
    """

    stream: str
    times: Floats
    values: Floats
    names: tuple[str, ...]
    utc: bool = False
    run: str = ""
    start: bool = False
    end: bool = False
    position: Position | None = None


type Samples = Chunk | Readings


def extent(samples: Samples) -> tuple[float, float]:
    """The seconds that samples span, on the clock of a result's `start_s`."""
    if isinstance(samples, Readings):
        return float(samples.times.min()), float(samples.times.max())
    return samples.offset / samples.rate, (samples.offset + len(samples.samples)) / samples.rate


class Outcome(StrEnum):
    """How a chunk relates to the ones before it."""

    STARTED = "started"
    CONTINUED = "continued"
    REPEAT = "repeat"
    GAP = "gap"
    JUMPED_BACK = "jumped_back"
    FORMAT_CHANGED = "format_changed"


class Audio(Protocol):
    """A recording that can be decoded in blocks."""

    @property
    def rate(self) -> float: ...

    @property
    def frames(self) -> int:
        """Its length; for compressed formats this may be an estimate."""

    @property
    def start(self) -> datetime | None: ...

    def blocks(self, first: int = 0, stop: int | None = None) -> Iterator[Array]:
        """Yield the frames from `first` up to `stop`, as `Chunk.samples`."""


@dataclass(frozen=True)
class Sound:
    """Audio in memory: (frames,) or (frames, channels), int16 or floats with full scale 1."""

    samples: Array
    rate: float
    start: datetime | None = None

    @property
    def frames(self) -> int:
        return len(self.samples)

    def blocks(self, first: int = 0, stop: int | None = None) -> Iterator[Array]:
        samples = self.samples[first:stop]
        for offset in range(0, len(samples), _BLOCK):
            block = samples[offset : offset + _BLOCK]
            yield block.reshape(len(block), -1)


@dataclass(frozen=True)
class Span:
    """A labelled stretch, in seconds from the recording's first sample; untimed is all of it.

    A box has frequencies too. An `absent` span says only that its class is not there.
    """

    label: str
    start_s: float | None = None
    end_s: float | None = None
    low_hz: float | None = None
    high_hz: float | None = None
    absent: bool = False


@dataclass(frozen=True)
class Example:
    """A recording with its labels. Examples of one `group` never straddle a split."""

    name: str
    source: Audio | Readings
    spans: tuple[Span, ...]
    group: str
    fold: str | None = None
