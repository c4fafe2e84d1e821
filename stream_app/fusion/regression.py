"""Weighted logistic regression, drawn towards a prior, by Newton's method."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from features.arrays import Bools, Floats

_MOST_STEPS = 50
_SETTLED = 1e-6  # Newton's next step would be about the square of this
_FLAT = 1e-11  # curvature, relative to the greatest, below which the likelihood has no peak


class Fit(NamedTuple):
    """Without a ridge, separable data has no peak, and the coefficients mean nothing."""

    coefficients: Floats
    has_peak: bool


@dataclass(frozen=True)
class Observations:
    """A row of `design` for each outcome. For an intercept, give it a column of ones."""

    design: Floats
    outcomes: Bools
    weights: Floats

    def fit(self, ridge: Floats | float, prior: Floats | float = 0.0) -> Fit:
        """Minimise Σ weight × log-loss + Σ ridge × (β − prior)² / 2.

        `ridge` and `prior` are one number, or one for each column.
        """
        zeros = np.zeros(self.design.shape[1])

        def cost(coefficients: Floats) -> float:
            penalty = np.sum(ridge * (coefficients - prior) ** 2) / 2
            return self._loss(coefficients) + float(penalty)

        coefficients = zeros + prior
        lowest = cost(coefficients)
        for _ in range(_MOST_STEPS):
            residuals, information = self.derivatives(coefficients)
            information += np.diag(zeros + ridge)
            if not np.all(ridge) and np.linalg.cond(information) * _FLAT >= 1:
                break
            slope = residuals @ self.design - ridge * (coefficients - prior)
            step = np.linalg.solve(information, slope)
            if np.abs(step).max() < _SETTLED:
                return Fit(coefficients + step, True)
            while (reached := cost(coefficients + step)) > lowest * (1 + 1e-12):
                step /= 2
            coefficients, lowest = coefficients + step, reached
        return Fit(coefficients, False)

    def derivatives(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Each row's weighted residual, and the information matrix."""
        logits = self.design @ coefficients
        odds = np.exp(-np.abs(logits))
        lesser = odds / (1 + odds)  # of the two outcomes' chances; keeps its precision near 0
        miss = np.where(self.outcomes == (logits > 0), lesser, 1 - lesser)
        rooted = self.design * np.sqrt(self.weights * lesser * (1 - lesser))[:, None]
        return self.weights * np.where(self.outcomes, miss, -miss), rooted.T @ rooted

    def _loss(self, coefficients: Floats) -> float:
        logits = self.design @ coefficients
        against = np.where(self.outcomes, -logits, logits)
        return float(self.weights @ (np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))))
