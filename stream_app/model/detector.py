"""For each class apart: is it here, whatever else is?

C-step: a finder for each view gives log odds at each of its places, and the best place speaks. The
fused k-NNs give one more row. D-step: each class has a profile of these rows, which is compared
with two templates, of present and of absent. With weighted squared distances that comes to
Σ weight × (row − the templates' midpoint). Where a window has many moments, the rows of whole
windows can only speak against a class, or they would blur the edges of its calls.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from features.arrays import Floats, Ints
from features.extractor import Description, View
from stream_app.classifiers.network import Network, best_of

WHOLE_WINDOW = "whole window"
NEIGHBOURS = "nearest neighbours"
NEVER = -20.0  # log odds
_USUAL_EXCESS = 1.0  # in spreads; only sounds stranger than this are held against a class
_PAST_LIMIT = 2.0  # log odds a spread
_RIVAL_PLACE = 1.5  # places whose log odds come this near the best one's belong to the same call


@dataclass(frozen=True)
class Finder:
    view: str
    network: Network


class Findings(NamedTuple):
    """`odds` is (moments, classes), and `owners` has each moment's window.

    Each of `rows` has a row for each window or for each moment. `places` has the log odds and the
    extents of the view that says where in frequency a sound is. Each window's odds were multiplied
    by its `familiarity`.
    """

    odds: Floats
    owners: Ints
    rows: list[Floats]
    places: View
    familiarity: Floats

    def cells(self, values: Floats, moments: Ints) -> Ints:
        return moments if len(values) == len(self.owners) else self.owners[moments]

    def profiles(self, moments: Ints, labels: Ints) -> Floats:
        """Return (cells, rows), as log odds."""
        return np.column_stack([row[self.cells(row, moments), labels] for row in self.rows])

    def extents_hz(self, moments: Ints, labels: Ints) -> Floats:
        """Return (cells, 2): the lowest and highest frequency of the places that hold each."""
        assert self.places.extents_hz is not None
        cells = self.cells(self.places.values, moments)
        odds, extents = self.places.values[cells, :, labels], self.places.extents_hz[cells]
        near = odds >= odds.max(axis=1, keepdims=True) - _RIVAL_PLACE
        lows, highs = np.where(near, extents[:, :, 0], np.inf), near * extents[:, :, 1]
        return np.column_stack([lows.min(axis=1), highs.max(axis=1)])


@dataclass(frozen=True)
class Detector:
    """`weights`, `present` and `absent` have an entry for each finder, and then one for the k-NNs.

    Log odds fall by `wariness` for each spread that a window is stranger than usual, and faster
    past `limit`. The T-step is the median of the last `span` moments. An event must reach its
    threshold, and lasts while its log odds stay within `slack` of that.
    """

    finders: tuple[Finder, ...]
    weights: Floats
    present: Floats
    absent: Floats
    bias: float
    wariness: float
    span: int
    slack: float
    limit: float = np.inf

    @cached_property
    def rows(self) -> tuple[str, ...]:
        return (*(finder.view for finder in self.finders), NEIGHBOURS)

    def find(self, description: Description, named: Floats, excess: Floats) -> Findings:
        """`named` has the k-NNs' log odds, and `excess` how strange each window is to them."""
        views = description.views | {WHOLE_WINDOW: View(description.vectors[:, None])}
        heard = [
            View(finder.network.log_odds(views[finder.view].values), views[finder.view].extents_hz)
            for finder in self.finders
        ]
        rows = [*(best_of(view.values) for view in heard), named]
        owners = np.repeat(np.arange(len(excess)), description.counts)
        odds = self.fuse(rows, owners, excess)
        odds[description.levels[owners] == 0] = NEVER
        located = [place for place, view in enumerate(heard) if view.extents_hz is not None]
        sharpest = max(located, key=lambda place: (len(rows[place]), self.weights[place]))
        return Findings(odds, owners, rows, heard[sharpest], np.exp(-self._doubt(excess)))

    def fuse(self, rows: list[Floats], owners: Ints, excess: Floats) -> Floats:
        offset = self.bias - float(self.weights @ (self.present + self.absent)) / 2
        by_window = (offset - self._doubt(excess))[:, None]
        by_moment: Floats | float = 0.0
        for row, weight in zip(rows, self.weights.tolist(), strict=True):
            if len(row) == len(excess):
                by_window = by_window + weight * counted(row, owners)
            else:
                by_moment = by_moment + weight * row
        odds: Floats = by_window.astype(np.float32)[owners] + by_moment
        return odds

    def _doubt(self, excess: Floats) -> Floats:
        doubt: Floats = self.wariness * unusual(excess) + _PAST_LIMIT * np.maximum(
            excess - self.limit, 0
        )
        return doubt


def counted(row: Floats, owners: Ints) -> Floats:
    return row if len(row) == len(owners) else np.minimum(row, 0)


def unusual(excess: Floats) -> Floats:
    beyond: Floats = np.maximum(excess - _USUAL_EXCESS, 0)
    return beyond
