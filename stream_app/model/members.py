"""The C-step of a model: one projection and one classifier per feature."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from features.arrays import Bools, Floats
from features.products import product
from stream_app.classifiers.classifier import Classifier
from stream_app.classifiers.neighbours import NeighbourIndex

_NEIGHBOURS = 5
_COMPLETING_ROUNDS = 8
_REST_WEIGHT = 0.7


@dataclass(frozen=True)
class Member:
    """Classifies the columns from `first` on, projected onto `directions` at unit length."""

    name: str
    first: int
    directions: Floats
    classifier: Classifier


@dataclass(frozen=True)
class Ensemble:
    """The last member sees all the features. Profiles have one more column than there are classes,
    for none of them.

    Memberships always sum to 1, so strangeness is measured apart: against known windows as the
    last member sees them, and along the principal `components`, which hide nothing.
    """

    centre: Floats
    scale: Floats
    members: tuple[Member, ...]
    components: Floats
    known_directions: Floats
    known_components: Floats

    def assess(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Return (windows, members, classes + 1) profiles, and each window's strangeness."""
        standard: Floats = (vectors - self.centre) / self.scale
        if (gaps := np.isnan(standard)).any():
            standard = self._completed(standard, gaps)
        rows = []
        for member in self.members:
            directions = project(standard, member.first, member.directions)
            rows.append(member.classifier.memberships(directions))
        profiles = np.stack(rows, axis=1)

        principal = product(standard, self.components)
        left_over = np.vecdot(standard, standard) - np.vecdot(principal, principal)
        distances = [
            index.search(points, _NEIGHBOURS)[1].mean(axis=1)
            for index, points in zip(self._indexes, (directions, principal), strict=True)
        ]
        strangeness = (
            _REST_WEIGHT * np.log(sum(row[:, -1] for row in rows) / len(rows) + 0.01)
            + np.log(distances[0] + 0.02)
            + np.log(distances[1] / standard.shape[1] + 0.002)
            + np.log(np.maximum(left_over, 0) / standard.shape[1] + 0.002)
        )
        return profiles, strangeness

    def _completed(self, standard: Floats, gaps: Bools) -> Floats:
        """Columns of a missing channel become what the others suggest along the components."""
        completed = np.where(gaps, np.float32(0), standard)
        for _ in range(_COMPLETING_ROUNDS):
            suggested = product(product(completed, self.components), self.components.T)
            completed = np.where(gaps, suggested, standard)
        return completed

    @cached_property
    def _indexes(self) -> tuple[NeighbourIndex, NeighbourIndex]:
        return NeighbourIndex(self.known_directions), NeighbourIndex(self.known_components)


def project(standard: Floats, first: int, directions: Floats) -> Floats:
    points = product(standard[:, first : first + len(directions)], directions)
    points /= np.sqrt(np.vecdot(points, points) + np.float32(1e-12))[:, None]
    return points
