"""One channel's readings, put in order, and its value between them. Times are in steps."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from features.arrays import Floats, Ints

_JITTER = 1.5  # in a longer interval a reading is missing
_MOST_REPEATS = 4  # more equal values at one time are a steady channel under a coarse clock
_MOST_AT_ONE_TIME = 10_000


class Limits(NamedTuple):
    """All but the `rate` are numbers of steps."""

    rate: float
    hole: int  # a straight line bridges this much
    holds: Ints  # each channel's last value stands this long
    bridge: int  # a longer silence of all channels is a gap
    reorder: int  # a reading may come this long after later ones of its channel
    lateness: int  # and this long after those of other channels; beyond it the clock was set back


@dataclass
class Lane:
    """Several channels may share a lane while each reading has them all and is the latest.

    Whether a late reading is used depends only on those that came before it, never on how many
    samples were taken by then: it must lie where those that came in order left one out.
    """

    limits: Limits
    holds: Ints

    def __post_init__(self) -> None:
        self._stamps: Floats = np.zeros(0)
        self._values: Floats = np.zeros((0, len(self.holds)))
        self._in_order: Floats = np.array([-np.inf])

    def is_continued_by(self, steps: Floats) -> bool:
        return bool(len(steps) and steps[0] > self._in_order[-1] and (np.diff(steps) > 0).all())

    def split(self) -> list[Lane]:
        lanes = [Lane(self.limits, hold) for hold in self.holds[:, None]]
        for column, lane in enumerate(lanes):
            lane.add(self._stamps, self._values[:, column, None])
        return lanes

    def add(self, steps: Floats, values: Floats) -> None:
        reached = np.maximum.accumulate(np.append(self._in_order[-1], steps))[:-1]
        latest = steps > reached
        self._in_order = np.append(self._in_order, steps[latest])
        stamps, values = np.append(self._stamps, steps), np.concatenate([self._values, values])
        if not latest.all():
            room = np.diff(self._in_order, append=np.inf)
            has_room = room[np.searchsorted(self._in_order, steps, "right") - 1] > _JITTER
            used = (steps >= reached) | has_room & (steps >= reached - self.limits.reorder)
            rows = np.flatnonzero(np.append(np.ones(len(self._stamps), bool), used))
            rows = rows[np.argsort(stamps[rows], kind="stable")]
            ranks = np.arange(len(rows)) - np.searchsorted(stamps[rows], stamps[rows])
            rows = rows[ranks < _MOST_AT_ONE_TIME]
            stamps, values = stamps[rows], values[rows]
        self._stamps, self._values = stamps, values

    def settled(self, newest: float) -> float:
        """Up to where no reading that may still come can change a value."""
        limits, in_order = self.limits, self._in_order
        oldest = max(newest - limits.lateness, in_order[-1] - limits.reorder)
        recent = in_order[max(np.searchsorted(in_order, oldest, "right") - 1, 0) :]
        coming = max(oldest, recent[np.append(np.diff(recent) > _JITTER, True).argmax()])
        if count := np.searchsorted(self._stamps, coming, "right"):
            last = self._stamps[count - 1]
            is_shared = count > 1 and self._stamps[count - 2] == last
            if coming - last <= limits.hole + is_shared * limits.lateness:
                return float(last)
        return math.nextafter(coming, -math.inf)

    def series(self) -> tuple[Floats, Floats]:
        """Times and values. Readings that share a time are repeats, or are spread to the next."""
        stamps, values, limits = self._stamps, self._values, self.limits
        if (stamps[1:] > stamps[:-1]).all():
            return stamps, values
        firsts = np.flatnonzero(np.diff(stamps, prepend=-np.inf))
        counts, room = np.diff(firsts, append=len(stamps)), np.diff(stamps[firsts], append=np.inf)
        alike = np.maximum.reduceat(values, firsts) == np.minimum.reduceat(values, firsts)
        repeats = alike[:, 0] & (counts <= _MOST_REPEATS)
        fill = room <= np.minimum(np.maximum(limits.rate, _JITTER * counts), limits.lateness)
        frozen = ~fill & (counts > limits.lateness)
        ranks = np.arange(len(stamps)) - np.repeat(firsts, counts)
        times = stamps + ranks * np.repeat(np.where(fill, room / counts, 1), counts)
        used = (ranks == 0) | np.repeat(~(repeats | frozen), counts)
        return times[used], values[used]

    def at(self, points: Floats, times: Floats, values: Floats) -> Floats:
        """A straight line over a short hole; otherwise the last value, and after its hold NaN."""
        if not len(times):
            return np.full((len(points), len(self.holds)), np.nan)
        before = np.maximum(np.searchsorted(times, points, "right") - 1, 0)
        after = np.minimum(before + 1, len(times) - 1)
        age, width = (points - times[before])[:, None], (times[after] - times[before])[:, None]
        # A channel that is held for long stays as it is until it says otherwise.
        bridged = width <= np.where(self.holds > self.limits.hole, _JITTER, self.limits.hole)
        slopes = (values[after] - values[before]) / np.where(bridged & (width > 0), width, np.inf)
        return np.where((age >= 0) & (age <= self.holds), slopes * age + values[before], np.nan)

    def forget_before(self, step: float) -> None:
        """Keep the readings of the last time before it, whose value may still be held."""
        if count := np.searchsorted(self._stamps, step):
            first = np.searchsorted(self._stamps, self._stamps[count - 1])
            self._stamps, self._values = self._stamps[first:], self._values[first:]
            self._in_order = self._in_order[max(np.searchsorted(self._in_order, step) - 1, 0) :]
