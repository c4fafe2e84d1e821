"""Figures for a set of decisions."""

import numpy as np
from scipy.special import betaincinv

from features.arrays import Bools, Floats, Ints

_RESAMPLES = 1000
_BINS = 10
_FEWEST_GROUPS = 5  # fewer cannot show how much groups differ, so each counts as one decision


def interval(right: Bools, groups: Ints) -> tuple[float, float]:
    """A 95% interval for the accuracy, from a bootstrap over groups.

    Where all groups score alike that would claim certainty, so Wilson's interval is given.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    hits, sizes = np.bincount(groups, right), np.bincount(groups)
    random, count = np.random.default_rng(0), len(sizes)
    draws = (random.integers(count, size=count) for _ in range(_RESAMPLES))
    low, high = np.quantile([hits[d].sum() / sizes[d].sum() for d in draws], [0.025, 0.975])
    if low < high:
        return float(low), float(high)
    share, pseudo = right.mean(), 1.96**2 / count
    half = np.sqrt(pseudo * share * (1 - share) + pseudo**2 / 4)
    centre = share + pseudo / 2
    return float((centre - half) / (1 + pseudo)), float((centre + half) / (1 + pseudo))


def share_interval(right: Floats, wrong: Floats) -> tuple[float, float]:
    """A 95% interval for the share that is right, from each group's counts.

    It is Clopper and Pearson's, on fewer decisions where those of a group are alike (Korn and
    Graubard's effective sample size).
    """
    sizes = right + wrong
    total, groups = sizes.sum(), np.count_nonzero(sizes)
    share = right.sum() / max(total, 1)
    count = total if groups >= _FEWEST_GROUPS else groups
    if groups > 1 and (spread := np.sum((right - share * sizes) ** 2)) > 1e-9:
        count = min(count, share * (1 - share) * total**2 / spread * (groups - 1) / groups)
    good, bad = share * count, (1 - share) * count
    low = betaincinv(good, bad + 1, 0.025) if good else 0
    return float(low), float(betaincinv(good + 1, bad, 0.975) if bad else 1)


def reliability(confidence: Floats, right: Bools) -> Floats:
    """For ten bins of equal count: mean confidence, share right, and share of all decisions."""
    bins = np.array_split(np.argsort(confidence, kind="stable"), min(_BINS, len(right)))
    return np.array([[confidence[b].mean(), right[b].mean(), len(b) / len(right)] for b in bins])


def calibration_error(confidence: Floats, right: Bools) -> float:
    claimed, observed, shares = reliability(confidence, right).T
    return float(shares @ np.abs(claimed - observed))


def ranking_power(confidence: Floats, right: Bools) -> float | None:
    """The area under the ROC curve of right against wrong decisions, if there are both."""
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(right, confidence)) if 0 < right.mean() < 1 else None
