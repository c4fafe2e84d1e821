"""Directions that tell the classes apart: linear discriminants with shrinkage."""

import numpy as np

from features.arrays import Floats, Ints

DIMENSIONS = 32
_MANY_COLUMNS = 1024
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
        # With few rows of many columns, it is far quicker to work in the space that they span.
        few = weighted.shape[1] > max(2 * len(weighted), _MANY_COLUMNS)
        self._rows: Floats | None = weighted if few else None
        self._total: Floats | None = None if few else weighted.T @ weighted

    def _span(self, columns: slice) -> tuple[Floats | None, Floats]:
        """An orthonormal basis, unless it is the columns themselves, and the scatter in it."""
        if self._rows is None:
            assert self._total is not None
            return None, self._total[columns, columns].astype(float)
        basis, rows = np.linalg.qr(self._rows[:, columns].T)
        return basis, rows.astype(float) @ rows.T

    def discriminants(self, columns: slice) -> Floats:
        """Return (columns, directions), scaled so that a class spreads alike along each.

        Few classes give few discriminants; the ways in which a class itself varies fill the rest.
        """
        basis, total = self._span(columns)
        between = self._between[:, columns] if basis is None else self._between[:, columns] @ basis
        within, size = total - between.T @ between, len(total)
        typical = max(np.trace(within) / (columns.stop - columns.start), 1e-3)
        shrunk = (1 - _SHRINKAGE) * within + _SHRINKAGE * typical * np.eye(size)
        solved = np.linalg.solve(shrunk, between.T)
        strengths, mixes = np.linalg.eigh(between @ solved)
        best = np.argsort(-strengths)[: min(DIMENSIONS, len(between) - 1, size)]
        best = best[strengths[best] > 1e-6]
        directions = solved @ mixes[:, best] / np.sqrt(strengths[best])

        spare = _leading(within, min(DIMENSIONS, size) - len(best))
        spare -= directions @ (directions.T @ shrunk @ spare)
        spare *= _SPARE_WEIGHT / np.sqrt((spare * (shrunk @ spare)).sum(axis=0) + 1e-9)
        return _in_columns(basis, np.hstack([directions, spare]))

    def components(self) -> Floats:
        """Orthonormal directions that span most of all the variation."""
        basis, total = self._span(slice(None))
        return _in_columns(basis, _leading(total, min(DIMENSIONS, len(total) // 3)))


def _in_columns(basis: Floats | None, directions: Floats) -> Floats:
    return (directions if basis is None else basis @ directions).astype(np.float32)


def _leading(scatter: Floats, count: int) -> Floats:
    """Close to the leading eigenvectors, at a small part of the cost of finding them all."""
    basis: Floats = np.random.default_rng(0).standard_normal((len(scatter), count))
    for _ in range(6):
        basis = np.linalg.qr(scatter @ basis)[0]
    return basis
