"""Static rules, which learn nothing: each class's memberships are aggregated, then normalised."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from features.arrays import Floats
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.rows import normalise, softmax, weighted_sum
from stream_app.fusion.ties import votes

VETO = 1e-12  # stands for zero in a product: if all classes are vetoed, the least vetoed wins


@dataclass(frozen=True)
class StaticRule:
    @classmethod
    def fit(cls, held_out: HeldOut) -> Self:
        return cls()


def _sum(profiles: Floats) -> Floats:
    return weighted_sum(profiles, np.ones(profiles.shape[1]))


class MeanRule(StaticRule):
    def fuse(self, profiles: Floats) -> Floats:
        return normalise(_sum(profiles))


class ProductRule(StaticRule):
    def fuse(self, profiles: Floats) -> Floats:
        return softmax(_sum(np.log(np.maximum(profiles, VETO))))


class MinimumRule(StaticRule):
    def fuse(self, profiles: Floats) -> Floats:
        return normalise(profiles.min(axis=1))


class MaximumRule(StaticRule):
    def fuse(self, profiles: Floats) -> Floats:
        return normalise(profiles.max(axis=1))


class MedianRule(StaticRule):
    def fuse(self, profiles: Floats) -> Floats:
        ordered, n = np.sort(profiles, axis=1), profiles.shape[1]
        return normalise(ordered[:, (n - 1) // 2] + ordered[:, n // 2])


class MajorityVote(StaticRule):
    def fuse(self, profiles: Floats) -> Floats:
        return normalise(_sum(votes(profiles)))
