"""Exact nearest neighbours, with the same answer for a query in any batch."""

import numpy as np

from features.arrays import Floats, Ints
from features.kernels import LANES
from features.kernels.loader import aligned_empty, run_kernel

_BLOCK = 4 * LANES


class NeighbourIndex:
    """References, (count, dimensions), laid out for the search."""

    def __init__(self, references: Floats) -> None:
        self.count, self.dimensions = references.shape
        padded = np.full((-(-self.count // _BLOCK) * _BLOCK, self.dimensions), np.inf, np.float32)
        padded[: self.count] = references
        self._room = len(padded) + _BLOCK
        self._blocks = aligned_empty(padded.size)
        self._blocks[:] = padded.reshape(-1, _BLOCK, self.dimensions).transpose(0, 2, 1).ravel()

    def search(self, queries: Floats, k: int) -> tuple[Ints, Floats]:
        """Return indices and squared distances, nearest first, each (queries, min(k, count))."""
        queries = np.ascontiguousarray(queries, np.float32)
        if queries.shape[1:] != (self.dimensions,):
            raise ValueError(f"expected {self.dimensions} columns, got shape {queries.shape}")
        k = min(k, self.count)
        indices = np.zeros((len(queries), k), np.int64)
        distances = np.full((len(queries), k), np.inf, np.float32)
        run_kernel(
            "nearest",
            *(queries, len(queries), self._blocks, self.count, self.dimensions, k),
            *(aligned_empty(self._room), indices, distances),
        )
        return indices, distances


def nearest(references: Floats, queries: Floats, k: int) -> tuple[Ints, Floats]:
    """One search, without keeping the index."""
    return NeighbourIndex(references).search(queries, k)
