"""Decision templates (Kuncheva, Bezdek and Duin, 2001), as in Schwenker, Dietrich and Palm (2004).

A class's template is the mean decision profile of its held-out examples, and its membership is
the similarity of a profile to that template.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from features.arrays import Floats
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.rows import dot_rows, flatten

_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class DecisionTemplates:
    """Similarity is one minus the mean squared difference. `templates` is (classes, I, L)."""

    templates: Floats

    @classmethod
    def fit(cls, held_out: HeldOut, *, prior_groups: float = 4.0) -> Self:
        """Each template is drawn towards the crisp one, as if by `prior_groups` perfect groups.

        The mean of a few held-out groups is mostly noise; 0 gives the paper's plain mean.
        """
        _, n_classifiers, n_classes = held_out.profiles.shape
        templates = np.repeat(np.eye(n_classes, dtype=np.float32)[:, None], n_classifiers, axis=1)
        for label in np.unique(held_out.labels[held_out.weights > 0]):
            rows = (held_out.labels == label) & (held_out.weights > 0)
            mean = np.average(held_out.profiles[rows], axis=0, weights=held_out.weights[rows])
            groups = len(np.unique(held_out.groups[rows]))
            templates[label] += (mean - templates[label]) * groups / (groups + prior_groups)
        return cls(templates)

    def fuse(self, profiles: Floats) -> Floats:
        similarity = np.maximum(self.similarity(profiles), 1e-12)
        memberships: Floats = similarity / similarity.sum(axis=1, keepdims=True)
        return memberships

    def similarity(self, profiles: Floats) -> Floats:
        """Return (inputs, templates), from 0 to 1."""
        flat = np.ascontiguousarray(flatten(profiles), float)
        products = dot_rows(flat, self._flat)
        squared = np.square(flat).sum(axis=1, keepdims=True) - 2 * products + self._norms
        similarity: Floats = 1 - squared / flat.shape[1]
        return similarity

    @cached_property
    def _flat(self) -> Floats:
        return self.templates.reshape(len(self.templates), -1).astype(np.float64, order="F")

    @cached_property
    def _norms(self) -> Floats:
        norms: Floats = np.square(self._flat).sum(axis=1)
        return norms


@dataclass(frozen=True)
class RatioTemplates(DecisionTemplates):
    """Similarity is the fuzzy ratio Σ min / Σ max."""

    def similarity(self, profiles: Floats) -> Floats:
        flat = np.ascontiguousarray(flatten(profiles), float)
        shared = np.empty((len(flat), len(self._flat)))
        step = max(1, _CELLS_AT_ONCE // self._flat.size)
        for first in range(0, len(flat), step):
            rows = slice(first, first + step)
            shared[rows] = np.minimum(flat[rows, None], self._flat, order="C").sum(axis=2)
        either = flat.sum(axis=1, keepdims=True) + self._flat.sum(axis=1) - shared
        similarity: Floats = shared / np.maximum(either, 1e-12)
        return similarity
