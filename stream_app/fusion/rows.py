"""Arithmetic on rows, in which no row's result depends on the rest of the batch."""

import numpy as np

from features.arrays import Floats, Ints
from features.kernels.loader import run_kernel


def dot_rows(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix.T`, without BLAS, whose rounding changes with the shape of the batch.

    It is quickest for rows that are mostly zero, as a k-NN's are, and a Fortran-ordered matrix.
    """
    rows, columns = np.ascontiguousarray(rows, float), np.ascontiguousarray(matrix.T, float)
    if rows.shape[1] != len(columns):
        raise ValueError(f"expected {len(columns)} columns, got {rows.shape[1]}")
    products = np.zeros((len(rows), len(matrix)))
    run_kernel("multiply", rows, *rows.shape, columns, len(matrix), products)
    return products


def flatten(profiles: Floats) -> Floats:
    """One row per profile."""
    return profiles.reshape(len(profiles), profiles.shape[1] * profiles.shape[2])


def weighted_sum(profiles: Floats, weights: Floats) -> Floats:
    """Add up the classifiers' rows, given (classifiers,) or (inputs, classifiers) weights."""
    total = np.zeros((len(profiles), profiles.shape[2]))
    for classifier in range(profiles.shape[1]):
        total += profiles[:, classifier] * weights[..., classifier, None]
    return total


def one_hot(labels: Ints, n_classes: int) -> Floats:
    return np.where(labels[:, None] == np.arange(n_classes), 1.0, 0.0)


def normalise(supports: Floats) -> Floats:
    """Scale non-negative rows to sum to 1. A row of zeros supports all classes alike."""
    supports = np.ascontiguousarray(supports, float)
    totals = supports.sum(axis=-1, keepdims=True)
    shares = np.full(supports.shape, 1 / supports.shape[-1])
    np.divide(supports, totals, out=shares, where=totals > 0)
    return shares


def softmax(logits: Floats) -> Floats:
    highest = logits.max(axis=-1, keepdims=True)
    return normalise(np.exp(logits - np.where(np.isneginf(highest), 0, highest)))


def onto_simplex(values: Floats) -> Floats:
    """The nearest non-negative rows that sum to 1."""
    values = values - values.max(axis=-1, keepdims=True)
    falling = np.sort(values, axis=-1)[..., ::-1]
    shifts = (falling.cumsum(axis=-1) - 1) / np.arange(1, values.shape[-1] + 1)
    return normalise(np.maximum(values - shifts.max(axis=-1, keepdims=True), 0))
