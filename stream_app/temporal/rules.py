"""T-step rules (Schwenker, Dietrich and Palm, 2004): several windows' memberships become one.

Each rule is a weighted mean between two mappings, so partial sums can be added in any grouping.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from features.arrays import Floats, Ints

_LEAST_WEIGHT = 0.02  # so that windows in which nothing is heard still have a mean


class Rule(NamedTuple):
    """`before` maps each window's memberships, and `after` maps their mean."""

    before: Callable[[Floats], Floats]
    after: Callable[[Floats], Floats]


def _unchanged(memberships: Floats) -> Floats:
    return memberships


def _logarithms(memberships: Floats) -> Floats:
    logs: Floats = np.log(memberships + 1e-6)  # one window may not veto a class
    return logs


def _ballots(memberships: Floats) -> Floats:
    winners = memberships == memberships.max(axis=-1, keepdims=True)
    ballots: Floats = winners / winners.sum(axis=-1, keepdims=True)
    return ballots


DEFAULT_RULE = "mean"
RULES = {
    "mean": Rule(_unchanged, _unchanged),
    "product": Rule(_logarithms, np.exp),
    "vote": Rule(_ballots, _unchanged),
}


def window_weights(interest: Floats, levels: Floats) -> Floats:
    """Loud windows of known classes count for more, so a short call outweighs the noise around."""
    weights: Floats = (interest + _LEAST_WEIGHT) * (np.sqrt(np.sqrt(levels, dtype=float)) + 1e-12)
    return weights


def evidence_of(memberships: Floats, excess: Floats, weights: Floats, rule: str) -> Floats:
    """A row to add up for each window: its weighted memberships and excess, and its weight."""
    mapped = RULES[rule].before(memberships)
    return np.column_stack([mapped, excess, np.ones(len(excess))]) * weights[:, None]


def integrated(evidence: Floats, rule: str) -> tuple[Floats, Floats]:
    """From sums of evidence to memberships and mean excess."""
    means = evidence[:, :-1] / evidence[:, -1:]
    merged = np.ascontiguousarray(RULES[rule].after(means[:, :-1]))
    return merged / merged.sum(axis=1, keepdims=True), means[:, -1]


def integrate(
    memberships: Floats, clips: Ints, weights: Floats, rule: str = DEFAULT_RULE
) -> Floats:
    """One row for each clip, numbered from 0. The last axis of `memberships` is the classes."""
    before, after = RULES[rule]
    shares = weights / np.bincount(clips, weights)[clips]
    merged = after(sum_by((before(memberships).T * shares).T, clips))
    normalised: Floats = merged / merged.sum(axis=-1, keepdims=True)
    return normalised


def sum_by(rows: Floats, clips: Ints) -> Floats:
    sums = np.zeros((clips.max(initial=-1) + 1, *rows.shape[1:]))
    np.add.at(sums, clips, rows)
    return sums


def sum_in_clips(rows: Floats, clips: Ints, span: int) -> Floats:
    """For each row, the sum of the last `span` rows of its clip."""
    ends = np.arange(len(clips))
    starts = np.maximum.accumulate(np.where(np.diff(clips, prepend=-1) != 0, ends, 0))
    return sum_last(rows, ends, ends - starts + 1, span)


def sum_last(rows: Floats, ends: Ints, lengths: Ints, span: int) -> Floats:
    """For each of `ends`, the sum of the `lengths` rows up to and including it, `span` at most."""
    sums = rows[ends]
    for back in range(1, span):
        reaches = lengths > back
        sums[reaches] += rows[ends[reaches] - back]
    return sums


def median_last(rows: Floats, ends: Ints, lengths: Ints, span: int) -> Floats:
    """The same with medians, which keep the edges of a call sharp. A first row stands for those
    that are lacking."""
    highest: list[Floats] = []
    for back in range(span):
        new = rows[ends - np.minimum(back, lengths - 1)]
        for place, high in enumerate(highest):
            highest[place], new = np.maximum(high, new), np.minimum(high, new)
        highest = [*highest, new][: span // 2 + 1]
    return highest[-1]


def median_in_clips(rows: Floats, sizes: Ints, span: int) -> Floats:
    """For each row, the median of the last `span` rows of its clip. Clips have these `sizes`."""
    ends = np.arange(len(rows))
    return median_last(rows, ends, ends - np.repeat(np.cumsum(sizes) - sizes, sizes) + 1, span)
