"""From memberships to how far they can be trusted."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from features.arrays import Bools, Floats, Ints
from stream_app.model.channel_notes import ChannelNotes

REASONS = "unsure", "unfamiliar", "background", "silent"
_GATE_SLOPE = 4.0


@dataclass(frozen=True)
class Familiarity:
    """How strange the held-out windows of each class were: their centres, and a common spread."""

    centres: Floats
    spread: float

    def excess(self, strangeness: Floats, memberships: Floats) -> Floats:
        """Spreads above what is usual for the classes that `memberships` point to."""
        usual = (memberships * self.centres).sum(axis=1)
        excess: Floats = (strangeness - usual) / self.spread
        return excess


@dataclass(frozen=True)
class Calibration:
    """A logistic curve for the chance that a class is right, shut off past `limit` of excess."""

    intercept: float
    membership_slope: float
    excess_slope: float
    limit: float

    def confidences(self, memberships: Floats, excess: Floats) -> Floats:
        offset = self.intercept + self.excess_slope * excess
        chances = sigmoid(self.membership_slope * logit(memberships) + offset[:, None])
        confidences: Floats = chances * gate(excess, self.limit)[:, None]
        return confidences


class Decisions(NamedTuple):
    """One row per T-step result. `present` marks reported classes that reach their thresholds.

    `reasons` says, as a place in `REASONS`, why the top class would not be present.
    """

    memberships: Floats
    confidences: Floats
    top: Ints
    present: Bools
    reasons: Ints
    notes: ChannelNotes | None = None

    @property
    def confidence(self) -> Floats:
        return self.confidences[np.arange(len(self.top)), self.top]

    @property
    def labels(self) -> Ints:
        """The top class, or -1 for unknown."""
        return np.where(self.present[np.arange(len(self.top)), self.top], self.top, -1)


def gate(excess: Floats, limit: float) -> Floats:
    return sigmoid(_GATE_SLOPE * (limit - excess))


def sigmoid(values: Floats) -> Floats:
    chances: Floats = 1 / (1 + np.exp(np.minimum(-values, 60)))
    return chances


def logit(chances: Floats) -> Floats:
    odds: Floats = np.log((chances + 1e-3) / (1 - chances + 1e-3))
    return odds
