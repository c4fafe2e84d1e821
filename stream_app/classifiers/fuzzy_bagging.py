"""FuzzyBagging (Nanni and Lumini, 2006).

Fuzzy c-means makes one cluster per member. A member trains on the 63.2% of each class with the
highest membership in its cluster, and members combine by the maximum rule.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np

from features.arrays import Floats, Ints
from stream_app.classifiers.classifier import Classifier
from stream_app.classifiers.fuzzy_knn import FuzzyKnn
from stream_app.errors import InputError
from stream_app.fusion.rows import normalise, softmax

N_MEMBERS = 10
SHARE = 0.632  # of the distinct examples in a bootstrap sample
# At the customary 2, centres tend to merge in a dozen dimensions, and members repeat each other.
FUZZIFIER = 1.25
MAX_ROUNDS = 100
TIE_BREAK = 1e-6


@dataclass(frozen=True)
class FuzzyBagging:
    members: tuple[Classifier, ...]

    @classmethod
    def fit(
        cls,
        vectors: Floats,
        labels: Ints,
        n_classes: int,
        weights: Floats,
        *,
        base: type[Classifier] = FuzzyKnn,
        n_members: int = N_MEMBERS,
        share: float = SHARE,
        fuzzifier: float = FUZZIFIER,
        seed: int = 0,
    ) -> Self:
        vectors, labels, weights = vectors[weights > 0], labels[weights > 0], weights[weights > 0]
        sets = training_sets(vectors, labels, n_members, share, fuzzifier, seed)
        return cls(tuple(base.fit(vectors[s], labels[s], n_classes, weights[s]) for s in sets))

    def memberships(self, vectors: Floats) -> Floats:
        return maximum_rule(member.memberships(vectors) for member in self.members)


def training_sets(
    vectors: Floats, labels: Ints, n_members: int, share: float, fuzzifier: float, seed: int
) -> list[Ints]:
    """The rows that each member trains on. Every class keeps at least one."""
    if not (n_members >= 1 and 0 < share <= 1 and fuzzifier > 1):
        raise InputError("FuzzyBagging needs n_members >= 1, 0 < share <= 1 and fuzzifier > 1")
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    sets = []
    for belonging in fuzzy_c_means(vectors, n_members, fuzzifier, seed).T:
        ordered = (rows[np.argsort(-belonging[rows], kind="stable")] for rows in classes)
        sets.append(np.sort(np.concatenate([rows[: ceil(share * len(rows))] for rows in ordered])))
    return sets


def maximum_rule(memberships: Iterable[Floats]) -> Floats:
    """The mean settles equal maxima, which crisp members give whenever they disagree."""
    stacked = np.stack(list(memberships))
    return normalise(stacked.max(axis=0) + TIE_BREAK * stacked.cumsum(axis=0)[-1] / len(stacked))


def fuzzy_c_means(vectors: Floats, n_clusters: int, fuzzifier: float, seed: int) -> Floats:
    """(inputs, clusters) memberships, by Bezdek's alternation from randomly chosen inputs."""
    centred = vectors - vectors.mean(axis=0, dtype=float)
    lengths = np.square(centred).sum(axis=1, keepdims=True)
    floor = max(1e-12 * lengths.mean(), 1e-300)
    centres = centred[np.resize(np.random.default_rng(seed).permutation(len(centred)), n_clusters)]
    memberships: Floats = np.zeros((len(centred), n_clusters))
    for _ in range(MAX_ROUNDS):
        squared = lengths - 2 * centred @ centres.T + np.square(centres).sum(axis=1)
        before = memberships
        memberships = softmax(-np.log(np.maximum(squared, floor)) / (fuzzifier - 1))
        if np.abs(memberships - before).max() < 1e-4:
            break
        centres = normalise(memberships.T**fuzzifier) @ centred
    return memberships
