"""Ranks along the last axis, in which a tie favours no class. Rank 1 is the highest score."""

import numpy as np

from features.arrays import Bools, Floats, Ints

BLOCK = 1 << 16  # scores ranked at a time, so that the scratch arrays stay in cache


def rank_range(scores: Floats) -> tuple[Ints, Ints]:
    """The first and last of the ranks that each class shares with its equals."""
    n_classes = scores.shape[-1]
    rows = scores.reshape(-1, n_classes)
    first, last = np.empty((2, rows.size), np.int32)
    step = max(1, BLOCK // n_classes)
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        row_starts = np.arange(0, block.size, n_classes)
        order = (np.argsort(-block, axis=1) + row_starts[:, None]).ravel()
        falling = block.ravel()[order]
        opens_tie = np.append(True, falling[1:] != falling[:-1])
        opens_tie[row_starts] = True
        openings = np.flatnonzero(opens_tie)
        sizes = np.diff(openings, append=block.size)
        above = openings % n_classes
        order += start * n_classes
        first[order] = np.repeat(above + 1, sizes)
        last[order] = np.repeat(above + sizes, sizes)
    return first.reshape(scores.shape), last.reshape(scores.shape)


def rank_scores(scores: Floats, depth: int) -> Floats:
    """`depth` for rank 1, falling to 1 for rank `depth`, then 0. Equals share their ranks' sum."""
    depth = min(depth, scores.shape[-1])
    leaders = np.argpartition(scores, -depth, axis=-1)[..., -depth:]
    leading = np.take_along_axis(scores, leaders, axis=-1)
    first, last = rank_range(leading)
    points = depth + 1 - (first + last) / 2
    # The lowest leader may have equals past the cut; they all share the points that are left.
    lowest = leading.min(axis=-1, keepdims=True)
    at_cut = scores == lowest
    left = np.where(leading == lowest, points, 0).sum(axis=-1, keepdims=True)
    share = left / at_cut.sum(axis=-1, keepdims=True)
    result: Floats = at_cut * share
    np.put_along_axis(result, leaders, np.where(leading == lowest, share, points), axis=-1)
    return result


def within_top(scores: Floats, depth: int) -> Bools:
    """The classes that are among the top `depth` however the ties are broken."""
    if depth >= scores.shape[-1]:
        return np.ones(scores.shape, bool)
    within: Bools = scores > np.partition(scores, -depth - 1, axis=-1)[..., -depth - 1, None]
    return within


def votes(scores: Floats) -> Floats:
    """One vote for the top class, split evenly if several are level."""
    top = scores == scores.max(axis=-1, keepdims=True)
    shares: Floats = top / top.sum(axis=-1, keepdims=True)
    return shares


def top_choices(scores: Floats) -> Ints:
    """The index of the top class, or -1 if several are level."""
    top = scores == scores.max(axis=-1, keepdims=True)
    return np.where(top.sum(axis=-1) == 1, top.argmax(axis=-1), -1)


def true_scores(scores: Floats, labels: Ints) -> Floats:
    """The score of each input's true class, shaped to compare with `scores`."""
    return scores[np.arange(len(labels)), ..., labels][..., None]


def true_rank_range(scores: Floats, labels: Ints) -> tuple[Ints, Ints]:
    """`rank_range` of the true class alone, for (inputs, classes) scores or whole profiles."""
    truth = true_scores(scores, labels)
    return (scores > truth).sum(axis=-1) + 1, (scores >= truth).sum(axis=-1)


def top_n_hits(scores: Floats, labels: Ints, tops: tuple[int, ...]) -> Floats:
    """The chance that the true class is in the top N if ties are broken at random; N comes last."""
    first, last = (ranks[..., None] for ranks in true_rank_range(scores, labels))
    chances: Floats = np.clip((np.array(tops) + 1 - first) / (last + 1 - first), 0, 1)
    return chances
