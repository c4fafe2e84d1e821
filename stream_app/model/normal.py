"""What normal looks like, and how far a window departs from it, channel by channel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from features.arrays import Floats, Ints
from features.sensors.catalogue import Condition
from stream_app.classifiers.neighbours import nearest

NORMAL_NAMES = frozenset({"normal", "healthy", "nominal", "good", "ok"})
_NEIGHBOURS = 8


def is_normal(label: str) -> bool:
    return label.casefold() in NORMAL_NAMES


@dataclass(frozen=True)
class Normal:
    """A window's condition is compared with the mean of the nearest normal ones, so that normal
    may have several states. Arrays end in (channels, measures of the `Condition` feature).

    `usual` is each channel's mean condition. For each of the `references`, `units` has the
    differences that mean a departure of 1 there, so that a restless recording does not deafen the
    alarm for a calm one. `drifting` channels are hardly judged by their level.
    """

    label: int
    usual: Floats
    units: Floats
    references: Floats
    drifting: tuple[str, ...]

    def departures(self, vectors: Floats) -> Floats:
        """Return (windows, channels): the largest difference among each channel's measures."""
        conditions = Condition.of(vectors, len(self.usual))
        scale, references = self._scaled
        away, found = differences(comparable(conditions, self.usual) / scale, references)
        largest: Floats = (away * scale / self.units[found].mean(axis=1)).max(axis=2)
        return largest

    @cached_property
    def _scaled(self) -> tuple[Floats, Floats]:
        scale = np.median(self.units, axis=0)
        return scale, self.references / scale


def comparable(conditions: Floats, usual: Floats) -> Floats:
    """Levels count by their differences. Sizes count by their ratios, but not when tiny."""
    levels, sizes = slice(Condition.LEVELS), slice(Condition.LEVELS, None)
    ratios = np.log1p(conditions[..., sizes] / usual[:, sizes])
    return np.concatenate([conditions[..., levels] - usual[:, levels], ratios], axis=-1)


def differences(points: Floats, references: Floats) -> tuple[Floats, Ints]:
    """How far each measure is from its mean in the nearest references, and which those are.

    NaN plays no part.
    """
    flat, known = points.reshape(len(points), -1), references.reshape(len(references), -1)
    present, away = ~np.isnan(flat), np.zeros(flat.shape)
    found = np.zeros((len(flat), min(_NEIGHBOURS, len(known))), int)
    for columns in present[:1] if present.all() else np.unique(present, axis=0):
        rows = (present == columns).all(axis=1)
        if columns.any():
            found[rows], _ = nearest(known[:, columns], flat[rows][:, columns], _NEIGHBOURS)
            away[rows] = np.where(columns, flat[rows] - known[found[rows]].mean(axis=1), 0)
    return np.abs(away).reshape(points.shape), found
