"""What the labels of a stretch of sound say about each of its windows or moments."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from features.arrays import Array, Floats, Ints

CORE = 0.7  # of a call is taught as the call, so that calls that touch still come apart
UNKNOWN = -1


class Mark(NamedTuple):
    """A label in seconds of its sound. If `loose`, the class is only somewhere in that time."""

    label: int
    start_s: float
    end_s: float
    loose: bool = False
    absent: bool = False

    def moved(self, by_s: float, speed: float = 1.0) -> Mark:
        return self._replace(
            start_s=(self.start_s + by_s) / speed, end_s=(self.end_s + by_s) / speed
        )


class Bagged(NamedTuple):
    """Runs of `sizes` cells, in order, and each run's targets: 1, 0 or `UNKNOWN` for each class."""

    sizes: Ints
    targets: Array


def bagged(
    marks: Sequence[Mark], complete: bool, centres_s: Floats, reach_s: float, n_classes: int
) -> Bagged:
    """Cells hear `reach_s` to either side of their centres. Unless the labels are `complete`,
    nothing is known of unmarked time. Cells under the same loose marks make one bag."""
    targets = np.full((len(centres_s), n_classes), 0 if complete else UNKNOWN, np.int8)
    for rows, label, target in _verdicts(marks, centres_s, reach_s):
        targets[rows, label] = target
    loose = [mark for mark in marks if mark.loose and not mark.absent]
    if not loose:
        return Bagged(np.ones(len(targets), np.int64), targets)
    under = np.array([(mark.start_s <= centres_s) & (centres_s <= mark.end_s) for mark in loose])
    for mark, rows in zip(loose, under, strict=True):
        targets[rows, mark.label] = 1
    joined = under.any(axis=0)[1:] & (under[:, 1:] == under[:, :-1]).all(axis=0)
    firsts = np.flatnonzero(np.r_[True, ~joined])
    return Bagged(np.diff(firsts, append=len(targets)), np.maximum.reduceat(targets, firsts))


def _verdicts(
    marks: Sequence[Mark], centres_s: Floats, reach_s: float
) -> Iterator[tuple[slice, int, int]]:
    """The weaker come first, so that the stronger overwrite them."""

    def between(start_s: float, end_s: float) -> slice:
        return slice(*np.searchsorted(centres_s, [start_s, end_s]))

    for mark in marks:
        if reach_s and not mark.absent:  # a call at a window's rim is neither in nor out
            yield between(mark.start_s - reach_s, mark.end_s + reach_s), mark.label, UNKNOWN
    for mark in marks:
        if mark.absent:
            yield between(mark.start_s - reach_s / 2, mark.end_s + reach_s / 2), mark.label, 0
    half_cell_s = (centres_s[1] - centres_s[0]) / 2 if len(centres_s) > 1 else 0
    for mark in marks:
        if not (mark.loose or mark.absent):
            middle_s, length_s = (mark.start_s + mark.end_s) / 2, mark.end_s - mark.start_s
            half_s = max(CORE * length_s / 2 + CORE * reach_s, half_cell_s)
            yield between(middle_s - half_s, middle_s + half_s), mark.label, 1
