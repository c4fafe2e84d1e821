"""Judging rankings: top-N accuracy, the oracle, and which classifiers add nothing.

A tie earns what breaking it at random would earn on average.
"""

from dataclasses import dataclass

import numpy as np

from features.arrays import Bools, Floats, Ints
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.rank_rules import BordaCount, HighestRank
from stream_app.fusion.reduction import Intersection, Union
from stream_app.fusion.ties import top_n_hits
from stream_app.fusion.wald import NoWaldTestError, WaldTest, wald_test

TOPS = (1, 2, 3, 5, 10)


def top_n_accuracy(
    scores: Floats, labels: Ints, tops: tuple[int, ...] = TOPS, weights: Floats | None = None
) -> Floats:
    """The share of inputs whose true class is in the top N, for each N.

    Given whole profiles instead of (inputs, classes), the result is (classifiers, tops).
    """
    accuracy: Floats = np.average(top_n_hits(scores, labels, tops), axis=0, weights=weights)
    return accuracy


def oracle_accuracy(
    profiles: Floats, labels: Ints, tops: tuple[int, ...] = TOPS, weights: Floats | None = None
) -> Floats:
    """Top-N accuracy if the best classifier could be picked for each input."""
    best = top_n_hits(profiles, labels, tops).max(axis=1)
    accuracy: Floats = np.average(best, axis=0, weights=weights)
    return accuracy


@dataclass(frozen=True)
class Redundancy:
    """Each finding holds for one classifier at a time, given all the others.

    `by_method` maps a method to the indices of the classifiers it can do without. If there are no
    Wald statistics, `wald` is None, `note` says why, and "logistic" is left out.
    """

    by_method: dict[str, tuple[int, ...]]
    wald: WaldTest | None
    note: str


def find_redundancy(held_out: HeldOut) -> Redundancy:
    """Apply each rank method's own test."""
    found: dict[str, Bools] = {
        "intersection": Intersection.fit(held_out).redundant(held_out.profiles.shape[2]),
        "union": Union.fit(held_out).redundant(),
        "highest-rank": HighestRank.redundant(held_out),
        "borda": BordaCount.redundant(held_out),
    }
    try:
        wald, note = wald_test(held_out), ""
        found["logistic"] = wald.redundant()
    except NoWaldTestError as reason:
        wald, note = None, str(reason)
    by_method = {name: tuple(np.flatnonzero(mask).tolist()) for name, mask in found.items()}
    return Redundancy(by_method, wald, note)
