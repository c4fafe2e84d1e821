"""Logistic regression of "this is the true class" on the rank scores that a class received."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from features.arrays import Bools, Floats, Ints
from stream_app.errors import InputError
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.examples import counts
from stream_app.fusion.ties import rank_scores

MAX_STEPS = 50
FLAT = 1e-11  # curvature, relative to the greatest, below which the likelihood has no peak


@dataclass(frozen=True)
class Observations:
    """One row per input and class: a 1 for the intercept, then each classifier's rank score."""

    design: Floats
    is_true: Bools
    counts: Floats
    inputs: Ints

    @classmethod
    def of(cls, held_out: HeldOut, depth: int) -> Self:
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
        return cls(
            np.column_stack([np.ones(len(inputs)), scores[inputs, :, classes]]),
            classes == held_out.labels[inputs],
            repeats[inputs, classes] * counts(held_out)[inputs],
            inputs,
        )

    def of_inputs(self, chosen: Bools) -> Self:
        rows = chosen[self.inputs]
        return type(self)(
            self.design[rows], self.is_true[rows], self.counts[rows], self.inputs[rows]
        )

    def loss(self, coefficients: Floats) -> float:
        """Minus the log-likelihood."""
        logits = self.design @ coefficients
        against = np.where(self.is_true, -logits, logits)
        return float(self.counts @ (np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))))

    def derivatives(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Each row's weighted residual, and the information matrix."""
        logits = self.design @ coefficients
        odds = np.exp(-np.abs(logits))
        lesser = odds / (1 + odds)  # of the two outcomes' chances; keeps its precision near 0
        miss = np.where(self.is_true == (logits > 0), lesser, 1 - lesser)
        rooted = self.design * np.sqrt(self.counts * lesser * (1 - lesser))[:, None]
        return self.counts * np.where(self.is_true, miss, -miss), rooted.T @ rooted


def maximise_likelihood(seen: Observations, prior: Floats, ridge: float) -> tuple[Floats, bool]:
    """Newton's method from `prior`, with the penalty ridge × |β − prior|² / 2.

    Also says whether it found a peak; without a penalty, separable data has none.
    """

    def cost(coefficients: Floats) -> float:
        return seen.loss(coefficients) + ridge / 2 * float(np.sum((coefficients - prior) ** 2))

    coefficients, lowest = prior, cost(prior)
    for _ in range(MAX_STEPS):
        residuals, information = seen.derivatives(coefficients)
        information += ridge * np.eye(len(prior))
        curvatures = np.linalg.eigvalsh(information)
        if not ridge and curvatures[0] <= FLAT * curvatures[-1]:
            break
        slope = residuals @ seen.design - ridge * (coefficients - prior)
        step = np.linalg.solve(information, slope)
        if np.abs(step).max() < 1e-6:
            return coefficients + step, True
        while (reached := cost(coefficients + step)) > lowest * (1 + 1e-12):
            step /= 2
        coefficients, lowest = coefficients + step, reached
    return coefficients, False
