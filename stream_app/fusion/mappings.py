"""Trained mappings with one L × L matrix per classifier (Schwenker, Dietrich and Palm, 2004).

C_i holds classifier i's held-out outputs, (inputs, L), and Y the one-hot labels. Matrices are
stored as (output class, classifier, input class).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from features.arrays import Floats
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.examples import counts, with_every_class
from stream_app.fusion.rows import dot_rows, flatten, normalise, onto_simplex, softmax
from stream_app.fusion.ties import votes


@dataclass(frozen=True)
class AssociativeMemory:
    """The sum over classifiers of the output times C_iᵀY."""

    matrices: Floats

    @classmethod
    def fit(cls, held_out: HeldOut) -> Self:
        held_out = with_every_class(held_out)
        return cls(_class_sums(held_out.profiles, held_out))

    def fuse(self, profiles: Floats) -> Floats:
        return normalise(dot_rows(flatten(profiles), flatten(self.matrices)))


@dataclass(frozen=True)
class PseudoInverse:
    """The mean over classifiers of the output times C_i⁺Y, mapped onto the simplex."""

    matrices: Floats

    @classmethod
    def fit(cls, held_out: HeldOut) -> Self:
        held_out = with_every_class(held_out)
        outputs = held_out.profiles.transpose(1, 0, 2).astype(float)
        gram = outputs.transpose(0, 2, 1) @ (outputs * counts(held_out)[:, None])
        sums = _class_sums(held_out.profiles, held_out).transpose(1, 0, 2)
        matrices = sums @ np.linalg.pinv(gram, rcond=1e-8, hermitian=True)
        return cls(np.ascontiguousarray(matrices.transpose(1, 0, 2)))

    def fuse(self, profiles: Floats) -> Floats:
        return onto_simplex(dot_rows(flatten(profiles), flatten(self.matrices)) / profiles.shape[1])


@dataclass(frozen=True)
class NaiveBayes:
    """P(class) Π_i P(classifier i's choice | class), from confusion matrices.

    Most cells of a confusion matrix hold few examples. Each row is therefore smoothed with L more,
    which are right as often as the classifier is overall and otherwise spread evenly.
    """

    priors: Floats
    matrices: Floats

    @classmethod
    def fit(cls, held_out: HeldOut) -> Self:
        confusions = _class_sums(votes(held_out.profiles), held_out)
        n_classes, sizes = len(confusions), confusions[:, 0].sum(axis=1)
        accuracy = (np.einsum("lil->i", confusions)[:, None] + 1) / (sizes.sum() + 2)
        is_right = np.eye(n_classes, dtype=bool)[:, None]
        typical = np.where(is_right, accuracy, (1 - accuracy) / max(n_classes - 1, 1))
        return cls(normalise(sizes + 1), normalise(confusions + n_classes * typical))

    def fuse(self, profiles: Floats) -> Floats:
        logits = np.log(self.priors)
        for i in range(profiles.shape[1]):
            logits = logits + np.log(dot_rows(votes(profiles[:, i]), self.matrices[:, i]))
        return softmax(logits)


def _class_sums(profiles: Floats, held_out: HeldOut) -> Floats:
    """YᵀC_i for every i: the weighted sum of each class's profiles."""
    count = counts(held_out)
    members = (held_out.labels == label for label in range(profiles.shape[2]))
    return np.stack([np.tensordot(count[rows], profiles[rows], axes=1) for rows in members])
