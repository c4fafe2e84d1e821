"""Averages with one weight per classifier (Felföldi and Kocsor, 2004).

The memberships are Σ_j w_j f_j(x). The simple average is `rules.MeanRule`.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Self
from zlib import crc32

import numpy as np

from features.arrays import Floats
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.examples import counts
from stream_app.fusion.rows import normalise, onto_simplex, weighted_sum
from stream_app.fusion.ties import top_n_hits, true_scores


@dataclass(frozen=True)
class WeightedAverage:
    """w_j is proportional to 1 / E_j, where E_j is classifier j's error rate."""

    weights: Floats

    @classmethod
    def fit(cls, held_out: HeldOut) -> Self:
        return cls(normalise(1 / _smoothed(_mistakes(held_out) @ counts(held_out))))

    def fuse(self, profiles: Floats) -> Floats:
        return normalise(weighted_sum(profiles, self.weights))


@dataclass(frozen=True)
class LeastSquaresAverage:
    """The weights, of either sign, that bring the average nearest to the one-hot labels."""

    weights: Floats

    @classmethod
    def fit(cls, held_out: HeldOut) -> Self:
        profiles = np.asarray(held_out.profiles, float)
        gram = np.tensordot(held_out.weights, profiles @ profiles.transpose(0, 2, 1), axes=1)
        target = held_out.weights @ true_scores(profiles, held_out.labels)[..., 0]
        return cls(np.linalg.lstsq(gram, target, rcond=1e-10)[0])

    def fuse(self, profiles: Floats) -> Floats:
        return onto_simplex(weighted_sum(profiles, self.weights))


@dataclass(frozen=True)
class AhpAverage(WeightedAverage):
    """Weights by the Analytic Hierarchy Process, from the comparisons a_ij = E_j / E_i."""

    consistency_index: float

    @classmethod
    def fit(cls, held_out: HeldOut, *, sample_size: int | None = 200, seed: int = 0) -> Self:
        """Compare each pair on its own bootstrap sample, or with no size on all the inputs."""
        mistakes, count = _mistakes(held_out), counts(held_out)
        comparisons = np.ones((len(mistakes), len(mistakes)))
        for i, j in combinations(range(len(mistakes)), 2):
            pair = mistakes[[i, j]]
            drawn = count if sample_size is None else _draw(pair, count, sample_size, seed)
            errors_i, errors_j = _smoothed(pair @ drawn)
            comparisons[i, j], comparisons[j, i] = errors_j / errors_i, errors_i / errors_j
        return cls(*ahp_priorities(comparisons))


def ahp_priorities(comparisons: Floats) -> tuple[Floats, float]:
    """The principal eigenvector, summing to 1, and the consistency index (λ − n) / (n − 1)."""
    values, vectors = np.linalg.eig(comparisons)
    principal, n = values.real.argmax(), len(comparisons)
    index = (float(values.real[principal]) - n) / max(n - 1, 1)
    return normalise(np.abs(vectors[:, principal])), max(index, 0.0)


def _mistakes(held_out: HeldOut) -> Floats:
    """(classifiers, inputs): 1 for a wrong top choice, a fraction for a tie with the true class."""
    return 1 - top_n_hits(held_out.profiles, held_out.labels, (1,))[..., 0].T


def _smoothed(n_errors: Floats) -> Floats:
    """Half an error is added, because a small sample often has none."""
    return n_errors + 0.5


def _draw(pair: Floats, count: Floats, size: int, seed: int) -> Floats:
    """How often each input falls in the pair's bootstrap sample."""
    # Seeded by what the two classifiers did, not by their places, so their order cannot matter.
    rng = np.random.default_rng([seed, *sorted(crc32(row.tobytes()) for row in pair)])
    return rng.multinomial(size, normalise(count)).astype(float)
