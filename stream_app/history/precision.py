"""Each class's precision at a threshold, estimated from the hits that were reviewed.

People review the best hits first, so a plain share of the reviews would flatter. Instead each
review stands for the hits nearest to it in confidence. The interval is Clopper and Pearson's, on
Kish's effective number of reviews, (Σw)² / Σw²: it stays wide while much of the range is unheard.
"""

from sqlite3 import Connection

import numpy as np
from msgspec import Struct

from features.arrays import Bools

LEVEL = 0.95
FEWEST_REVIEWS = 3  # effective ones; with fewer, one verdict would be the estimate


class Precision(Struct):
    label: str
    threshold: float
    hits: int
    reviewed: int
    right: int
    estimate: float | None
    low: float
    high: float


def precisions(db: Connection, least: float | None = None) -> list[Precision]:
    """By default a class's threshold is the confidence of the least sure hit that was reviewed."""
    found = []
    for (label,) in db.execute("SELECT DISTINCT predicted FROM sounds").fetchall():
        rows = db.execute(
            "SELECT confidence, reviewed, label = predicted FROM sounds"
            " WHERE predicted = ? AND kind != 'earlier' ORDER BY confidence, id",
            (label,),
        )
        confidence, reviewed, right = np.array(rows.fetchall(), float).reshape(-1, 3).T
        if len(confidence):
            lowest = float(confidence[reviewed.argmax()])
            threshold = lowest if least is None else least
            above = confidence >= threshold
            found.append(estimate(label, threshold, reviewed[above] > 0, right[above] > 0))
    return found


def estimate(label: str, threshold: float, reviewed: Bools, right: Bools) -> Precision:
    """The arrays hold one value for each hit, in order of confidence."""
    from scipy.special import betaincinv

    ranks, hits = np.flatnonzero(reviewed), len(reviewed)
    if not len(ranks):
        return Precision(label, threshold, hits, 0, 0, None, 0.0, 1.0)
    weights = np.diff(np.r_[0, (ranks[1:] + ranks[:-1] + 1) / 2, hits])
    share, count = float(weights @ right[ranks] / hits), float(hits**2 / (weights @ weights))
    good, bad, tail = share * count, (1 - share) * count, (1 - LEVEL) / 2
    low = float(betaincinv(good, bad + 1, tail)) if share > 0 else 0.0
    high = float(betaincinv(good + 1, bad, 1 - tail)) if share < 1 else 1.0
    best = share if count >= FEWEST_REVIEWS or len(ranks) == hits else None
    return Precision(label, threshold, hits, len(ranks), int(right[ranks].sum()), best, low, high)
