"""Schürmann's polynomial mapping: Aᵀx(v), where x(v) lists monomials of v.

A comes from regularised least squares against one-hot labels. The monomials are taken along the
principal axes of v, so that when their number must be bounded the weakest axes are the ones to go.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb
from typing import Self

import numpy as np

from features.arrays import Floats, Ints
from stream_app.errors import InputError
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.examples import with_every_class
from stream_app.fusion.rows import dot_rows, flatten, one_hot, onto_simplex

DEGREE = 2
MAX_TERMS = 600
BLOCK = 2048  # inputs expanded at a time


@dataclass(frozen=True)
class PolynomialMap:
    """Each row of `factors` is a monomial: the places of its factors in (1, axis 1, axis 2...)."""

    centre: Floats
    axes: Floats
    factors: Ints
    coefficients: Floats

    @classmethod
    def fit(
        cls,
        vectors: Floats,
        targets: Floats,
        weights: Floats,
        *,
        degree: int,
        max_terms: int,
        ridge: float,
    ) -> Self:
        if degree < 1 or max_terms < 2 or not ridge > 0:
            raise InputError("a polynomial needs degree >= 1, max_terms >= 2 and ridge > 0")
        weights = weights / weights.mean()
        centre = np.average(vectors, axis=0, weights=weights)
        axes = _principal_axes(vectors - centre, weights)[: max_terms // min(degree, 2) - 1 or 1]
        factors = _monomials(len(axes), degree, max_terms)
        gram = np.diag(ridge * factors.any(axis=1).astype(float))  # the constant goes unpenalised
        moments = np.zeros((len(factors), targets.shape[1]))
        for start in range(0, len(vectors), BLOCK):
            rows = slice(start, start + BLOCK)
            root = np.sqrt(weights[rows, None])
            terms = root * _expand((vectors[rows] - centre) @ axes.T, factors)
            gram += terms.T @ terms
            moments += terms.T @ (root * targets[rows])
        return cls(centre, axes, factors, np.linalg.solve(gram, moments).T.copy())

    def memberships(self, vectors: Floats) -> Floats:
        along_axes = dot_rows(vectors - self.centre, self.axes)
        blocks = np.split(along_axes, range(BLOCK, len(vectors), BLOCK))
        values = [dot_rows(_expand(block, self.factors), self.coefficients) for block in blocks]
        return onto_simplex(np.concatenate(values))


@dataclass(frozen=True)
class PolynomialFusion:
    """A polynomial of the whole decision profile."""

    mapping: PolynomialMap

    @classmethod
    def fit(
        cls,
        held_out: HeldOut,
        *,
        degree: int = DEGREE,
        max_terms: int = MAX_TERMS,
        ridge: float = 1.0,
    ) -> Self:
        held_out = with_every_class(held_out)
        mapping = PolynomialMap.fit(
            flatten(held_out.profiles),
            one_hot(held_out.labels, held_out.profiles.shape[2]),
            held_out.weights,
            degree=degree,
            max_terms=max_terms,
            ridge=ridge,
        )
        return cls(mapping)

    def fuse(self, profiles: Floats) -> Floats:
        return self.mapping.memberships(flatten(profiles))


def _principal_axes(centred: Floats, weights: Floats) -> Floats:
    """Rows by falling variance, scaled so that the average input has length 1."""
    rooted = centred * np.sqrt(weights / weights.sum())[:, None]
    variances, axes = np.linalg.eigh(rooted.T @ rooted)
    varies = variances > max(1e-10 * variances[-1], 1e-24)
    scaled: Floats = axes.T[varies][::-1] / np.sqrt(variances[varies].sum())
    return scaled


def _monomials(n_axes: int, degree: int, max_terms: int) -> Ints:
    """Every axis alone, and all products of as many leading axes as the bound allows."""
    mixed = n_axes
    while comb(mixed + degree, degree) + n_axes - mixed > max_terms:
        mixed -= 1
    products = combinations_with_replacement(range(mixed + 1), degree)
    singles = ((0,) * (degree - 1) + (axis,) for axis in range(mixed + 1, n_axes + 1))
    return np.array([*products, *singles])


def _expand(along_axes: Floats, factors: Ints) -> Floats:
    padded = np.column_stack([np.ones(len(along_axes)), along_axes])
    terms: Floats = padded.take(factors[:, 0], axis=1)
    for factor in factors.T[1:]:
        terms *= padded.take(factor, axis=1)
    return terms
