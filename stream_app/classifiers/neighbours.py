"""Exact nearest neighbours, with the same answer for a query in any batch."""

import numpy as np

from features.arrays import Floats, Ints
from features.kernels import LANES, QUERIES_AT_ONCE
from features.kernels.loader import Pinned, run_kernel

_BLOCK = 4 * LANES


class NeighbourIndex:
    """References, (count, dimensions), laid out for the search."""

    def __init__(self, references: Floats) -> None:
        self.count, self.dimensions = references.shape
        padded = np.full((-(-self.count // _BLOCK) * _BLOCK, self.dimensions), np.inf, np.float32)
        padded[: self.count] = references
        self._room = len(padded) + _BLOCK
        room = np.empty(padded.size + LANES, np.float32)
        skip = -room.ctypes.data // room.itemsize % LANES  # to start on a cache line
        blocks = room[skip : skip + padded.size]
        blocks[:] = padded.reshape(-1, _BLOCK, self.dimensions).transpose(0, 2, 1).ravel()
        self._blocks = Pinned(blocks)

    def search(self, queries: Floats, k: int) -> tuple[Ints, Floats]:
        """Return indices and squared distances, nearest first, each (queries, min(k, count))."""
        queries = np.ascontiguousarray(queries, np.float32)
        if queries.shape[1:] != (self.dimensions,):
            raise ValueError(f"expected {self.dimensions} columns, got shape {queries.shape}")
        k = min(int(k), self.count)
        indices = np.zeros((len(queries), k), np.int64)
        distances = np.zeros((len(queries), k), np.float32)
        work = np.empty(self._room * min(len(queries), QUERIES_AT_ONCE) + LANES, np.float32)
        run_kernel(
            "nearest",
            *(queries, len(queries), self._blocks, self.count, self.dimensions, k),
            *(work, indices, distances),
        )
        return indices, distances


def nearest(references: Floats, queries: Floats, k: int) -> tuple[Ints, Floats]:
    """One search, without keeping the index."""
    return NeighbourIndex(references).search(queries, k)
