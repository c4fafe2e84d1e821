"""Fuzzy k-nearest neighbours (Keller, Gray and Givens, 1985).

A class's membership is the mean of the k neighbours' memberships in it, weighted by
distance^(-2 / (m - 1)) for the fuzzifier m. Neighbours at distance zero share all the weight.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from features.arrays import Floats, Ints
from stream_app.classifiers.neighbours import NeighbourIndex, nearest

_KELLER_SHARE = 0.49


@dataclass(frozen=True)
class FuzzyKnn:
    """Reference r gives `votes[r, j]` to the class `vote_classes[r, j]`."""

    centre: Floats
    references: Floats
    vote_classes: Ints
    votes: Floats
    n_classes: int
    k: int
    fuzzifier: float

    @classmethod
    def fit(
        cls,
        vectors: Floats,
        labels: Ints,
        n_classes: int,
        weights: Floats,
        *,
        k: int = 15,
        fuzzifier: float = 2.0,
        keller: bool = False,
    ) -> Self:
        """With `keller`, a reference gives 0.49 of its vote to its own neighbours' classes."""
        if k < 1 or fuzzifier <= 1:
            raise ValueError("k must be at least 1 and the fuzzifier above 1")
        vectors, labels, weights = vectors[weights > 0], labels[weights > 0], weights[weights > 0]
        # Distances are float32, which would lose the detail of values far from zero.
        centre = vectors[len(vectors) // 2]
        references = (vectors - centre).astype(np.float32)
        classes, shares = labels[:, None], np.ones(1)
        if keller and len(labels) > 1:
            others = labels[_other_neighbours(references, k)]
            classes = np.hstack([classes, others])
            shares = np.r_[1 - _KELLER_SHARE, [_KELLER_SHARE / others.shape[1]] * others.shape[1]]
        votes = weights[:, None] * shares
        return cls(centre, references, classes.astype(np.int32), votes, n_classes, k, fuzzifier)

    @cached_property
    def _index(self) -> NeighbourIndex:
        return NeighbourIndex(self.references)

    def memberships(self, vectors: Floats) -> Floats:
        indices, squared = self._index.search(vectors - self.centre, self.k)
        with np.errstate(invalid="ignore"):  # 0 / 0, which fmin turns into a full pull
            pull = np.fmin(squared[:, :1] / squared, 1)
        if self.fuzzifier != 2:
            pull **= 1 / (self.fuzzifier - 1)
        cells = len(vectors) * self.n_classes
        places = self.vote_classes.take(indices, axis=0)
        if len(vectors) > 1:
            places = places + np.arange(0, cells, self.n_classes)[:, None, None]
        votes = self.votes.take(indices, axis=0) * pull[:, :, None]
        totals = np.bincount(places.ravel(), votes.ravel(), cells).reshape(-1, self.n_classes)
        memberships: Floats = totals / totals.sum(axis=1, keepdims=True)
        return memberships


def _other_neighbours(references: Floats, k: int) -> Ints:
    indices, _ = nearest(references, references, k + 1)
    itself = indices == np.arange(len(indices))[:, None]
    itself[~itself.any(axis=1), -1] = True  # it was crowded out by its own duplicates
    others: Ints = indices[~itself].reshape(len(indices), -1)
    return others
