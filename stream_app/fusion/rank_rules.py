"""Highest rank and Borda count, which learn nothing (Ho, Hull and Srihari, 1994)."""

import numpy as np

from features.arrays import Bools, Floats
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.rules import StaticRule
from stream_app.fusion.ties import rank_range, true_rank_range, true_scores


class HighestRank(StaticRule):
    """Minus the best rank that any classifier gives. Tied classes take their last rank."""

    def fuse(self, profiles: Floats) -> Floats:
        best: Floats = rank_range(profiles)[1].min(axis=1).astype(float)
        return -best

    @staticmethod
    def redundant(held_out: HeldOut) -> Bools:
        """The classifiers that always rank the true class lower than another one does."""
        _, ranks = true_rank_range(held_out.profiles, held_out.labels)
        redundant: Bools = np.all(ranks > ranks.min(axis=1, keepdims=True), axis=0)
        return redundant


class BordaCount(StaticRule):
    """The number of classes ranked lower, summed over classifiers. An equal counts as half."""

    def fuse(self, profiles: Floats) -> Floats:
        _, n_classifiers, n_classes = profiles.shape
        first, last = rank_range(profiles)
        count: Floats = n_classifiers * n_classes - (first.sum(axis=1) + last.sum(axis=1)) / 2
        return count

    @staticmethod
    def redundant(held_out: HeldOut) -> Bools:
        """The classifiers that never put the true class above a rival that misled another one.

        Leaving one of them out cannot lower the true class.
        """
        rivals = held_out.profiles >= true_scores(held_out.profiles, held_out.labels)
        corrects = rivals.any(axis=1, keepdims=True) & ~rivals
        redundant: Bools = ~corrects.any(axis=(0, 2)) & (rivals.shape[1] > 1)
        return redundant
