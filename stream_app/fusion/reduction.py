"""Class set reduction: few candidates, the true class among them (Ho, Hull and Srihari, 1994).

Classifier j proposes its top `thresholds[j]` classes; tied classes take their last rank. One bad
example can make the paper's thresholds useless, so `coverage` may let the worst examples go.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from features.arrays import Bools, Floats, Ints
from stream_app.errors import InputError
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.rows import normalise
from stream_app.fusion.ties import true_rank_range, within_top


@dataclass(frozen=True)
class Reduction(ABC):
    thresholds: Ints

    @classmethod
    def fit(cls, held_out: HeldOut, *, coverage: float = 1.0) -> Self:
        """Keep the true class for at least the share `coverage` of these examples."""
        if not 0 < coverage <= 1:
            raise InputError(f"coverage must be above 0 and at most 1, not {coverage}")
        _, ranks = true_rank_range(held_out.profiles, held_out.labels)
        return cls(cls._thresholds(ranks, held_out.weights, 1 - coverage))

    @staticmethod
    @abstractmethod
    def _thresholds(ranks: Ints, weights: Floats, loss: float) -> Ints: ...

    @abstractmethod
    def candidates(self, profiles: Floats) -> Bools:
        """(inputs, classes): whether each class survives."""

    def fuse(self, profiles: Floats) -> Floats:
        """Equal memberships for the candidates, or for all classes if there is none."""
        return normalise(self.candidates(profiles).astype(float))

    def _proposals(self, profiles: Floats) -> Bools:
        return np.stack([within_top(profiles[:, j], top) for j, top in enumerate(self.thresholds)])


class Intersection(Reduction):
    """The classes that all classifiers propose. A threshold is the true class's worst rank."""

    @staticmethod
    def _thresholds(ranks: Ints, weights: Floats, loss: float) -> Ints:
        return np.array([_worst(column, weights, loss / ranks.shape[1]) for column in ranks.T])

    def candidates(self, profiles: Floats) -> Bools:
        return np.asarray(self._proposals(profiles).all(axis=0))

    def redundant(self, n_classes: int) -> Bools:
        """The classifiers that rule nothing out."""
        return self.thresholds >= n_classes


class Union(Reduction):
    """The classes that any classifier proposes.

    A classifier's threshold is the true class's worst rank over the examples where no other
    classifier did better.
    """

    @staticmethod
    def _thresholds(ranks: Ints, weights: Floats, loss: float) -> Ints:
        best = ranks.min(axis=1)
        answerable = (ranks == best[:, None]) & (ranks <= _worst(best, weights, loss))
        thresholds: Ints = np.where(answerable, ranks, 0).max(axis=0)
        return thresholds

    def candidates(self, profiles: Floats) -> Bools:
        return np.asarray(self._proposals(profiles).any(axis=0))

    def redundant(self) -> Bools:
        """The classifiers that propose nothing."""
        return self.thresholds < 1


def _worst(ranks: Ints, weights: Floats, loss: float) -> int:
    """The worst rank that remains when the share `loss` of the examples may be let go."""
    at_or_past = np.bincount(ranks, weights)[::-1].cumsum()[::-1]
    return int(np.flatnonzero(at_or_past > loss * at_or_past[0])[-1])
