"""What every extractor does: cut stretches of samples into windows and describe each."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from typing import ClassVar, NamedTuple, Self

import numpy as np

from features.arrays import Array, Floats, Ints

# By frames to a step: a window's number, and the frames that it shares with the one before.
Overlaps = dict[int, tuple[int, Floats]]


class Stretch(NamedTuple):
    """A number of `windows` from number `first`, and their samples from sample `offset`.

    Stretches of the same samples may share `overlaps`, which saves work and changes no result.
    The window `opening` also has the moments before its middle hop, and `closing` those after it,
    up to moment `stop_moment`.
    """

    samples: Array
    rate: float
    offset: int
    first: int
    windows: int
    heard_rate: float = math.inf  # training imitates recorders with a lower rate
    overlaps: Overlaps | None = None
    opening: int = -1
    closing: int = -1
    stop_moment: int = 0


class View(NamedTuple):
    """`values` is (rows, places, size), and `extents_hz` has each place's lowest and highest.

    There is a row for each window, or one for each moment.
    """

    values: Floats
    extents_hz: Floats | None = None


class Description(NamedTuple):
    """For each window: all features side by side, how much signal there is (0 is none), and how
    many moments it has."""

    vectors: Floats
    levels: Floats
    counts: Ints
    views: dict[str, View]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        views = {}
        for name in parts[0].views:
            values, extents = zip(*(part.views[name] for part in parts), strict=True)
            known = extents[0] is not None
            views[name] = View(np.concatenate(values), np.concatenate(extents) if known else None)
        vectors, levels, counts, _ = zip(*parts, strict=True)
        return cls(np.concatenate(vectors), np.concatenate(levels), np.concatenate(counts), views)


@dataclass(frozen=True)
class Extractor(ABC):
    """Windows of `window_steps` steps, one every `hop_steps`, on a grid counted from sample 0.

    A window stands for the hop in its middle, which is cut into `moments`: the grain of events.
    """

    BATCH: ClassVar[int]

    rate: float
    step_s: float
    window_steps: int
    hop_steps: int
    features: tuple[str, ...]
    moments: int = field(default=1, kw_only=True)

    @property
    def window_s(self) -> float:
        return round(self.window_steps * self.step_s, 9)

    @property
    def hop_s(self) -> float:
        return round(self.hop_steps * self.step_s, 9)

    @property
    @abstractmethod
    def lowest_rate(self) -> float:
        """Below this sample rate a step has too few samples."""

    @abstractmethod
    def _describe(self, stretches: Sequence[Stretch]) -> tuple[list[Floats], Floats]:
        """Each feature's (windows, size) array, and the levels."""

    def moment_start_s(self, moment: float) -> float:
        """Moment 0 opens the middle hop of window 0."""
        return round(moment * self.hop_s / self.moments + (self.window_s - self.hop_s) / 2, 6)

    def moments_before(self, sample: int, rate: float) -> int:
        """The number of the first moment whose middle is not before `sample`."""
        return round((sample / rate - self.moment_start_s(0)) / self.hop_s * self.moments)

    def moments_of(self, stretch: Stretch) -> range:
        first, stop = stretch.first * self.moments, (stretch.first + stretch.windows) * self.moments
        if stretch.first == stretch.opening:
            first -= self.moments // 2
        if stretch.first + stretch.windows - 1 == stretch.closing and self.moments > 1:
            stop = max(stretch.stop_moment, first + 1)
        return range(first, stop)

    def window_start(self, window: int, rate: float) -> int:
        samples, steps = samples_per_step(rate, self.step_s)
        return window * self.hop_steps * samples // steps

    def window_stop(self, window: int, rate: float) -> int:
        samples, steps = samples_per_step(rate, self.step_s)
        return (window * self.hop_steps + self.window_steps) * samples // steps

    def first_window_from(self, sample: int, rate: float) -> int:
        samples, steps = samples_per_step(rate, self.step_s)
        return -(-sample * steps // (self.hop_steps * samples))

    def windows_before(self, sample: int, rate: float) -> int:
        """The number of the first window that stops after `sample`."""
        samples, steps = samples_per_step(rate, self.step_s)
        last_step = ((sample + 1) * steps - 1) // samples
        return (last_step - self.window_steps) // self.hop_steps + 1

    def stretch_of(self, samples: Array, rate: float) -> Stretch:
        """The windows of a recording in memory, as the engine would cut it."""
        windows, stop = (
            self.windows_before(len(samples), rate),
            self.moments_before(len(samples), rate),
        )
        if windows < 1 or self.moments > 1:  # the last moments need a window to be the middle of
            samples, windows = self.completed(samples, rate, max(windows, 0)), max(windows, 0) + 1
        return Stretch(
            samples, rate, 0, 0, windows, opening=0, closing=windows - 1, stop_moment=stop
        )

    def completed(self, samples: Array, rate: float, window: int, offset: int = 0) -> Array:
        """A run's last samples, from sample `offset`, padded to the end of `window`."""
        missing = self.window_stop(window, rate) - offset - len(samples)
        if self.moments == 1:
            return self.padded(samples, rate)
        # Moments keep their times, and find a noise floor beyond the end.
        return np.pad(samples, [(0, missing)] + [(0, 0)] * (samples.ndim - 1), "reflect")

    def describe(self, stretches: Sequence[Stretch]) -> Description:
        """A window's row is the same in any company, and in any stretch that holds it."""
        return Description.join([self._description(b) for b in _batches(stretches, self.BATCH)])

    def _description(self, stretches: Sequence[Stretch]) -> Description:
        parts, levels = self._describe(stretches)
        vectors = np.concatenate(parts, axis=1, dtype=np.float32)
        return Description(vectors, levels, np.ones(len(levels), np.int64), {})

    def sizes(self) -> list[int]:
        """How many columns each feature has."""
        silence = self.padded(self.no_samples(), self.rate)
        parts, _ = self._describe([Stretch(silence, self.rate, 0, 0, 1)])
        return [part.shape[1] for part in parts]

    @abstractmethod
    def no_samples(self) -> Array:
        """An empty array of the shape that stretches have."""

    @abstractmethod
    def padded(self, samples: Array, rate: float) -> Array:
        """A recording that is shorter than a window, made as long as one."""


@lru_cache(maxsize=1024)
def samples_per_step(rate: float, step_s: float) -> tuple[int, int]:
    """As a ratio of integers, so that the grid is exact however long a run lasts."""
    return Fraction(rate * step_s).limit_denominator(1_000_000).as_integer_ratio()


def on_grid(
    stretch: Stretch, first: int, count: int, samples: int, steps: int
) -> tuple[Array, Ints]:
    """The samples from step number `first` on, and where in them each of `count` steps begins."""
    whole, remainder = divmod(first * samples, steps)
    if whole < stretch.offset:
        raise ValueError("a window begins before its samples")
    return stretch.samples[whole - stretch.offset :], _positions(remainder, count, samples, steps)


@lru_cache(maxsize=32)
def _positions(remainder: int, count: int, samples: int, steps: int) -> Ints:
    return np.arange(remainder, remainder + count * samples, samples) // steps


def _batches(stretches: Sequence[Stretch], size: int) -> Iterator[list[Stretch]]:
    """Regroup into batches of `size` windows, small enough to stay in the processor's cache."""
    batch, room = [], size
    for stretch in stretches:
        first, count = stretch.first, stretch.windows
        while count:
            taken = min(count, room)
            batch.append(stretch._replace(first=first, windows=taken))
            first, count, room = first + taken, count - taken, room - taken
            if not room:
                yield batch
                batch, room = [], size
    if batch:
        yield batch
