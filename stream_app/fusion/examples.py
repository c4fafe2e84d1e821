"""Making and reshaping the held-out examples that combiners learn from."""

import numpy as np
from numpy.typing import ArrayLike

from features.arrays import Array, Floats
from stream_app.errors import InputError
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.rows import one_hot


def make_held_out(
    profiles: ArrayLike,
    labels: ArrayLike,
    groups: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> HeldOut:
    """Check the arrays. By default the inputs are independent and count alike."""
    profiles, labels = np.asarray(profiles, float), np.asarray(labels)
    if profiles.ndim != 3 or profiles.size == 0:
        raise InputError(f"profiles must be (inputs, classifiers, classes), not {profiles.shape}")
    n_inputs, _, n_classes = profiles.shape
    groups = np.arange(n_inputs) if groups is None else np.asarray(groups)
    weights = np.ones(n_inputs) if weights is None else np.asarray(weights, float)
    if not labels.shape == groups.shape == weights.shape == (n_inputs,):
        raise InputError(f"labels, groups and weights need one value for each of {n_inputs} inputs")
    if labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() >= n_classes:
        raise InputError(f"labels must be class indices from 0 to {n_classes - 1}")
    if not profiles.max() < np.inf:
        raise InputError("profiles hold NaN or infinite scores")
    if not np.all((weights > 0) & np.isfinite(weights)):
        raise InputError("weights must be positive; leave out the inputs that should not count")
    return HeldOut(profiles, labels, np.unique(groups, return_inverse=True)[1], weights)


def select(held_out: HeldOut, rows: Array) -> HeldOut:
    return HeldOut(
        held_out.profiles[rows],
        held_out.labels[rows],
        held_out.groups[rows],
        held_out.weights[rows],
    )


def counts(held_out: HeldOut) -> Floats:
    """The weights on a scale where the average input counts once, to set against a prior."""
    return held_out.weights / float(held_out.weights.mean())


def with_every_class(held_out: HeldOut) -> HeldOut:
    """Give each absent class one example on which all classifiers are sure, so it can still win."""
    _, n_classifiers, n_classes = held_out.profiles.shape
    absent = np.setdiff1d(np.arange(n_classes), held_out.labels[held_out.weights > 0])
    ideal = np.repeat(one_hot(absent, n_classes)[:, None], n_classifiers, axis=1)
    return HeldOut(
        np.concatenate([held_out.profiles, ideal]),
        np.concatenate([held_out.labels, absent]),
        np.concatenate([held_out.groups, held_out.groups.max() + 1 + np.arange(len(absent))]),
        np.concatenate([held_out.weights, np.full(len(absent), held_out.weights.mean())]),
    )
