"""Several decision templates per class, from k-means on its profiles. The nearest one counts."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from features.arrays import Floats, Ints
from stream_app.errors import InputError
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.examples import select
from stream_app.fusion.rows import flatten, normalise
from stream_app.fusion.templates import DecisionTemplates


@dataclass(frozen=True)
class MultipleTemplates:
    """`nearest` holds the same number of templates for every class, class by class."""

    nearest: DecisionTemplates

    @classmethod
    def fit(cls, held_out: HeldOut, *, per_class: int = 3, prior_groups: float = 4.0) -> Self:
        """A cluster of few groups stays near its class's template; 0 gives plain cluster means."""
        if per_class < 1:
            raise InputError(f"per_class must be at least 1, not {per_class}")
        single = DecisionTemplates.fit(held_out, prior_groups=prior_groups).templates
        templates = np.repeat(single[:, None], per_class, axis=1)
        counted = held_out.weights > 0
        for label in np.unique(held_out.labels[counted]):
            members = select(held_out, counted & (held_out.labels == label))
            clusters = _cluster(members, per_class)
            # With fewer clusters than places, the clusters repeat.
            for place, cluster in enumerate(np.resize(np.unique(clusters), per_class)):
                part = select(members, clusters == cluster)
                groups = len(np.unique(part.groups))
                share = groups / (groups + prior_groups)
                templates[label, place] += share * (_mean(part) - _mean(members))
        return cls(DecisionTemplates(np.concatenate(list(templates))))

    def fuse(self, profiles: Floats) -> Floats:
        n_inputs, _, n_classes = profiles.shape
        per_class = len(self.nearest.templates) // n_classes
        similarity = self.nearest.similarity(profiles).reshape(n_inputs, n_classes, per_class)
        return normalise(np.maximum(similarity.max(axis=2), 0))


def _mean(examples: HeldOut) -> Floats:
    mean: Floats = np.average(examples.profiles, axis=0, weights=examples.weights)
    return mean


def _cluster(members: HeldOut, n_clusters: int) -> Ints:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    kmeans = KMeans(min(n_clusters, len(members.labels)), n_init=1, random_state=0)
    # It warns when repeated profiles leave a cluster empty, which does no harm here.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        clusters: Ints = kmeans.fit_predict(flatten(members.profiles), None, members.weights)
    return clusters
