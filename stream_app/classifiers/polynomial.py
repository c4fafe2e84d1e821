"""Schürmann's polynomial classifier, on standardised columns. The method is in `fusion`."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from features.arrays import Floats, Ints
from stream_app.fusion.polynomial import DEGREE, MAX_TERMS, PolynomialMap
from stream_app.fusion.rows import one_hot

RIDGE = 0.1


@dataclass(frozen=True)
class Polynomial:
    spreads: Floats
    mapping: PolynomialMap

    @classmethod
    def fit(
        cls,
        vectors: Floats,
        labels: Ints,
        n_classes: int,
        weights: Floats,
        *,
        degree: int = DEGREE,
        max_terms: int = MAX_TERMS,
        ridge: float = RIDGE,
    ) -> Self:
        varies = np.ptp(vectors, axis=0) > 0
        spreads = np.where(varies, vectors.std(axis=0, dtype=float), np.inf)
        mapping = PolynomialMap.fit(
            vectors / spreads,
            one_hot(labels, n_classes),
            weights,
            degree=degree,
            max_terms=max_terms,
            ridge=ridge,
        )
        return cls(spreads, mapping)

    def memberships(self, vectors: Floats) -> Floats:
        return self.mapping.memberships(vectors / self.spreads)
