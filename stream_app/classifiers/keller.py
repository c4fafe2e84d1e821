"""Fuzzy k-NN with Keller's softened training labels, as a classifier that can be chosen by name."""

from typing import Any, Self

from features.arrays import Floats, Ints
from stream_app.classifiers.fuzzy_knn import FuzzyKnn


class KellerKnn(FuzzyKnn):
    @classmethod
    def fit(
        cls, vectors: Floats, labels: Ints, n_classes: int, weights: Floats, **options: Any
    ) -> Self:
        return super().fit(vectors, labels, n_classes, weights, keller=True, **options)
