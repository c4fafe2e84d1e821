"""Wald tests of the logistic weights, to find redundant classifiers (Ho, Hull, Srihari, 1994)."""

from dataclasses import dataclass, replace

import numpy as np

from features.arrays import Bools, Floats
from stream_app.errors import InputError
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.logistic import DEPTH, rank_observations

SIGNIFICANCE = 0.05


class NoWaldTestError(InputError):
    """The data admits no Wald statistics."""


@dataclass(frozen=True)
class WaldTest:
    """One value per classifier. One that only repeats earlier ones has weight 0 and p-value 1."""

    weights: Floats
    standard_errors: Floats
    statistics: Floats
    p_values: Floats

    def redundant(self) -> Bools:
        return (self.weights <= 0) | (self.p_values > SIGNIFICANCE)


def wald_test(held_out: HeldOut, *, depth: int = DEPTH) -> WaldTest:
    """Test the unpenalised weights, with errors clustered by group, against F(1, groups − 1)."""
    from scipy.special import fdtrc

    groups = np.unique(held_out.groups, return_inverse=True)[1]
    n_groups = int(groups.max()) + 1
    if n_groups < 2:
        raise NoWaldTestError("Wald statistics need at least two independent groups")
    seen, inputs = rank_observations(held_out, depth)
    distinct = _independent_columns(seen.design)
    seen = replace(seen, design=seen.design[:, distinct])
    coefficients, has_peak = seen.fit(ridge=0)
    if not has_peak:
        raise NoWaldTestError(
            "the ranks separate the true classes perfectly, so there are no Wald statistics"
        )

    residuals, information = seen.derivatives(coefficients)
    pulls = [np.bincount(groups[inputs], residuals * column) for column in seen.design.T]
    influence = np.linalg.solve(information, np.array(pulls))
    weights, errors = np.zeros(len(distinct)), np.full(len(distinct), np.inf)
    weights[distinct] = coefficients
    errors[distinct] = np.sqrt((influence**2).sum(axis=1) * n_groups / (n_groups - 1))
    statistics = (weights / np.maximum(errors, 1e-12))[1:] ** 2
    return WaldTest(weights[1:], errors[1:], statistics, fdtrc(1, n_groups - 1, statistics))


def _independent_columns(design: Floats) -> Bools:
    """The columns that are not linear combinations of those before them."""
    gram = design.T @ design
    kept = np.zeros(len(gram), bool)
    for column in range(len(gram)):
        kept[column] = True
        kept[column] = np.linalg.matrix_rank(gram[np.ix_(kept, kept)], rtol=1e-11) == kept.sum()
    return kept
