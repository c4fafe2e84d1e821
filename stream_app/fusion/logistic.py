"""Logistic regression on truncated rank scores (Ho, Hull and Srihari, 1994).

A class's logit is β_0 + Σ_j β_j x_j, where x_j is `depth` for classifier j's top choice and
falls to 0 past rank `depth`. Memberships are the classes' odds, normalised.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from features.arrays import Floats, Ints
from stream_app.errors import InputError
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.examples import counts
from stream_app.fusion.regression import Observations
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
        coefficients = rank_observations(held_out, depth)[0].fit(RIDGE).coefficients
        return cls(depth, float(coefficients[0]), coefficients[1:])

    def logits(self, profiles: Floats) -> Floats:
        return self.intercept + weighted_sum(rank_scores(profiles, self.depth), self.weights)

    def fuse(self, profiles: Floats) -> Floats:
        return softmax(self.logits(profiles))


def rank_observations(held_out: HeldOut, depth: int) -> tuple[Observations, Ints]:
    """Whether each class is an input's true one, given a 1 and each classifier's rank score.

    Also returns the input that each row is about.
    """
    if depth < 1:
        raise InputError(f"depth must be at least 1, not {depth}")
    scores = rank_scores(held_out.profiles, depth)
    everyone = np.arange(len(scores))
    # An input's wrong classes that no classifier ranks are all alike: one row stands for them.
    unranked = np.all(scores == scores.min(axis=2, keepdims=True), axis=1)
    unranked[everyone, held_out.labels] = False
    repeats = (~unranked).astype(np.int32)
    repeats[everyone, unranked.argmax(axis=1)] += unranked.sum(axis=1)
    inputs, classes = np.nonzero(repeats)
    design = np.column_stack([np.ones(len(inputs)), scores[inputs, :, classes]])
    weights = repeats[inputs, classes] * counts(held_out)[inputs]
    return Observations(design, classes == held_out.labels[inputs], weights), inputs
