"""Decision templates in which each classifier's row counts by how much it adds to the others.

The weights are those of the non-negative mix of held-out memberships that comes nearest to the
labels. Plain templates let several weak features outvote one strong one.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from features.arrays import Floats
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.templates import DecisionTemplates

_RIDGE = 0.05


@dataclass(frozen=True)
class WeightedTemplates:
    """`weights` has one value per classifier, and a mean of 1."""

    templates: Floats
    weights: Floats

    @classmethod
    def fit(cls, held_out: HeldOut, *, prior_groups: float = 8.0) -> Self:
        templates = DecisionTemplates.fit(held_out, prior_groups=prior_groups).templates
        return cls(templates, _mixing_weights(held_out))

    def fuse(self, profiles: Floats) -> Floats:
        return self._scaled.fuse(profiles * np.sqrt(self.weights)[:, None])

    @cached_property
    def _scaled(self) -> DecisionTemplates:
        return DecisionTemplates(self.templates * np.sqrt(self.weights)[:, None])


def _mixing_weights(held_out: HeldOut) -> Floats:
    from scipy.optimize import nnls

    profiles, count = held_out.profiles, held_out.profiles.shape[1]
    products = np.tensordot(held_out.weights, profiles @ profiles.mT, 1)
    products += (_RIDGE * products.trace() / count + 1e-12) * np.eye(count)
    hits = held_out.weights @ profiles[np.arange(len(profiles)), :, held_out.labels]
    # With products = LLᵀ, this small problem has the same solution as the one with all the rows.
    root = np.linalg.cholesky(products.astype(float))
    weights: Floats = nnls(root.T, np.linalg.solve(root, hits))[0]
    return weights / weights.mean() if weights.any() else np.ones(count)
