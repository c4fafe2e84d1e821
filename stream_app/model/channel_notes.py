"""What is known of each sensor channel, as columns that the T-step adds up before the evidence."""

from typing import Any, NamedTuple, Self

import numpy as np

from features.arrays import Bools, Floats

# Departures are averaged as high powers, so that a fault in part of a stretch is not lost.
_POWER = 16
_STEEPNESS = 4  # of the confidence as departure passes 1
_LARGEST_DEPARTURE = 1e6
_MOST_NAMED = 3


def note_columns(missing: Bools, departures: Floats) -> Floats:
    powers = np.minimum(departures, _LARGEST_DEPARTURE) ** _POWER
    return np.column_stack([np.ones(len(missing)), missing, powers])


class ChannelNotes(NamedTuple):
    """Both are (stretches, channels). `missing` is the share of windows without the channel."""

    missing: Floats
    departures: Floats

    @classmethod
    def from_sums(cls, evidence: Floats, channels: int) -> Self:
        means = evidence[:, 1 : 1 + 2 * channels] / evidence[:, :1]
        return cls(means[:, :channels], means[:, channels:] ** (1 / _POWER))

    def normality(self) -> Floats:
        """The confidence that all is well: a half at a departure of 1, and 0 with no channel."""
        confidence: Floats = 1 / (1 + self.departures.max(axis=1) ** _STEEPNESS)
        return np.where((self.missing == 1).all(axis=1), 0, confidence)

    def fields(self, row: int, names: tuple[str, ...], *, departs: bool) -> dict[str, Any]:
        """As records have them. Departure is told only by a model that knows normal."""
        missing = tuple(names[channel] for channel in np.flatnonzero(self.missing[row]))
        if not departs:
            return {"missing": missing}
        departures = self.departures[row]
        worst = np.argsort(-departures, kind="stable")[:_MOST_NAMED]
        departing = tuple(names[channel] for channel in worst if departures[channel] > 1)
        departure = round(float(departures.max()), 3)
        return {"missing": missing, "departure": departure, "departing": departing}
