"""Logistic regression on truncated rank scores (Ho, Hull and Srihari, 1994).

A class's logit is β_0 + Σ_j β_j x_j, where x_j is `depth` for classifier j's top choice and
falls to 0 past rank `depth`. Memberships are the classes' odds, normalised.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from features.arrays import Floats
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.regression import Observations, maximise_likelihood
from stream_app.fusion.rows import softmax, weighted_sum
from stream_app.fusion.ties import rank_scores

DEPTH = 10
RIDGE = 0.01  # only enough to keep the weights finite on separable data


@dataclass(frozen=True)
class LogisticRanks:
    depth: int
    intercept: float
    weights: Floats

    @classmethod
    def fit(cls, held_out: HeldOut, *, depth: int = DEPTH) -> Self:
        coefficients = static_coefficients(Observations.of(held_out, depth))
        return cls(depth, float(coefficients[0]), coefficients[1:])

    def logits(self, profiles: Floats) -> Floats:
        return self.intercept + weighted_sum(rank_scores(profiles, self.depth), self.weights)

    def fuse(self, profiles: Floats) -> Floats:
        return softmax(self.logits(profiles))


def static_coefficients(seen: Observations) -> Floats:
    """The intercept, then one weight per classifier."""
    return maximise_likelihood(seen, np.zeros(seen.design.shape[1]), RIDGE)[0]
