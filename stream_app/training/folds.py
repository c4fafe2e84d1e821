"""Splitting for cross-validation."""

from collections import Counter

import numpy as np

from features.arrays import Ints


def deal_folds(labels: Ints, groups: Ints, n_folds: int) -> Ints:
    """A fold for each row: groups stay whole, and each class's groups are dealt out in turn."""
    groups = np.unique(groups, return_inverse=True)[1]
    pairs = set(zip(groups.tolist(), labels.tolist(), strict=True))
    spread = Counter(label for _, label in pairs)
    rarest: dict[int, int] = {}
    for group, label in sorted(pairs, key=lambda pair: (spread[pair[1]], pair[1], pair[0])):
        rarest.setdefault(group, label)
    turns = np.empty(len(rarest), int)
    turns[list(rarest)] = np.arange(len(rarest)) % n_folds
    return turns[groups]
