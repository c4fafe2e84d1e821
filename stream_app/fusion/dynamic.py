"""Dynamic selection: a logistic model for each grade of agreement (Ho, Hull, Srihari, 1994).

An input's grade is the largest set of two or more classifiers that share a top choice, or the
empty set if all differ: 12 grades for four classifiers. Between sets of one size, as in two against
two, the greater sum of static weights decides. A classifier with a tied top agrees with none.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from features.arrays import Bools, Floats
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.logistic import DEPTH, RIDGE, rank_observations
from stream_app.fusion.regression import Observations
from stream_app.fusion.rows import softmax, weighted_sum
from stream_app.fusion.ties import rank_scores, top_choices

GRADE_RIDGE = 1.0  # draws each grade's model towards the static one


@dataclass(frozen=True)
class DynamicSelection:
    """`grades` and `weights` are (grades, classifiers). Other grades use `static_weights`."""

    depth: int
    static_weights: Floats
    grades: Bools
    weights: Floats

    @classmethod
    def fit(cls, held_out: HeldOut, *, depth: int = DEPTH, min_examples: int = 50) -> Self:
        seen, inputs = rank_observations(held_out, depth)
        static = seen.fit(RIDGE).coefficients
        graded = agreement_grades(held_out.profiles, static[1:])
        grades, sizes = np.unique(graded, axis=0, return_counts=True)
        grades = grades[sizes >= min_examples]
        weights = np.empty(grades.shape)
        for index, grade in enumerate(grades):
            rows = np.all(graded == grade, axis=1)[inputs]
            of_grade = Observations(seen.design[rows], seen.outcomes[rows], seen.weights[rows])
            weights[index] = of_grade.fit(GRADE_RIDGE, static).coefficients[1:]
        return cls(depth, static[1:], grades, weights)

    def fuse(self, profiles: Floats) -> Floats:
        graded = agreement_grades(profiles, self.static_weights)
        chosen = np.tile(self.static_weights, (len(profiles), 1))
        for grade, weights in zip(self.grades, self.weights, strict=True):
            chosen[np.all(graded == grade, axis=1)] = weights
        return softmax(weighted_sum(rank_scores(profiles, self.depth), chosen))


def agreement_grades(profiles: Floats, trust: Floats) -> Bools:
    """(inputs, classifiers): the members of each input's grade."""
    choices = top_choices(profiles)
    agree = (choices[:, :, None] == choices[:, None, :]) & (choices[:, :, None] >= 0)
    sizes = agree.sum(axis=2)
    largest = sizes.max(axis=1, keepdims=True)
    trusted = np.where(sizes == largest, weighted_sum(agree.astype(float), trust), -np.inf)
    grades: Bools = agree[np.arange(len(agree)), trusted.argmax(axis=1)] & (largest > 1)
    return grades
