"""Directions that tell the classes apart: linear discriminants with shrinkage."""

import numpy as np

from features.arrays import Floats, Ints

DIMENSIONS = 32
_SHRINKAGE = 0.1
_SPARE_WEIGHT = 0.5


class Scatter:
    """How standardised vectors vary between and within the classes."""

    def __init__(self, standard: Floats, labels: Ints, weights: Floats) -> None:
        labels = np.unique(labels, return_inverse=True)[1]
        shares = (weights / weights.sum()).astype(np.float32)
        class_shares = np.bincount(labels, shares)
        sums = np.stack(
            [shares[labels == c] @ standard[labels == c] for c in range(labels.max() + 1)]
        )
        self._between = sums / np.sqrt(class_shares)[:, None]
        weighted = standard * np.sqrt(shares)[:, None]
        self._total = (weighted.T @ weighted).astype(float)
        self._within = self._total - self._between.T @ self._between

    def discriminants(self, columns: slice) -> Floats:
        """Return (columns, directions), scaled so that a class spreads alike along each.

        Few classes give few discriminants; the ways in which a class itself varies fill the rest.
        """
        between, within = self._between[:, columns], self._within[columns, columns]
        size = len(within)
        typical = max(np.trace(within) / size, 1e-3)
        shrunk = (1 - _SHRINKAGE) * within + _SHRINKAGE * typical * np.eye(size)
        solved = np.linalg.solve(shrunk, between.T)
        strengths, mixes = np.linalg.eigh(between @ solved)
        best = np.argsort(-strengths)[: min(DIMENSIONS, len(between) - 1, size)]
        best = best[strengths[best] > 1e-6]
        directions = solved @ mixes[:, best] / np.sqrt(strengths[best])

        spare = _leading(within, min(DIMENSIONS, size) - len(best))
        spare -= directions @ (directions.T @ shrunk @ spare)
        spare *= _SPARE_WEIGHT / np.sqrt((spare * (shrunk @ spare)).sum(axis=0) + 1e-9)
        return np.hstack([directions, spare]).astype(np.float32)

    def components(self) -> Floats:
        """Orthonormal directions that span most of all the variation."""
        return _leading(self._total, min(DIMENSIONS, len(self._total) // 3)).astype(np.float32)


def _leading(scatter: Floats, count: int) -> Floats:
    """Close to the leading eigenvectors, at a small part of the cost of finding them all."""
    basis: Floats = np.random.default_rng(0).standard_normal((len(scatter), count))
    for _ in range(6):
        basis = np.linalg.qr(scatter @ basis)[0]
    return basis
