"""Fitting the C-step, and its profiles of groups that it has not seen."""

import math
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from features.arrays import Floats, Ints
from features.extractor import Extractor
from features.products import product
from stream_app.classifiers.classifier import Classifier
from stream_app.model.members import Ensemble, Member, project
from stream_app.training.folds import deal_folds
from stream_app.training.projection import Scatter
from stream_app.training.table import WindowTable

JOINT = "all features"
FOLDS = 4
_MOST_ROWS = 24_000
_MOST_CELLS = 40_000_000  # of out-of-fold profiles, which grow with windows × classes
_ROWS_AT_ONCE = 512
_REFERENCES = 2560
_REFERENCES_PER_CLASS = 48


class OutOfFold(NamedTuple):
    """Windows, each assessed by an ensemble that knew its class but nothing of its group.

    `folds` has each group's fold, and `ensembles` the one that was fitted without each fold.
    """

    table: WindowTable
    profiles: Floats
    strangeness: Floats
    folds: dict[int, int]
    ensembles: dict[int, Ensemble]


def balanced_weights(table: WindowTable) -> Floats:
    """Long clips and large classes count for more, but only by the root of their size."""
    clips = table.clips()
    weights = 1 / np.sqrt(np.bincount(clips)[clips])
    balanced: Floats = weights / np.sqrt(np.bincount(table.labels, weights)[table.labels])
    return balanced


def fit_ensemble(
    extractor: Extractor,
    table: WindowTable,
    rows: Ints,
    n_classes: int,
    classifier: type[Classifier],
) -> Ensemble:
    """Learn from the learnable ones among `rows`."""
    rows = rows[table.learnable[rows]]
    chosen, weights = _thinned(balanced_weights(table.without_vectors()[rows]), _MOST_ROWS)
    standard, labels = table.vectors[rows[chosen]], table.labels[rows[chosen]]
    shares = (weights / weights.sum()).astype(np.float32)
    centre = shares @ standard
    standard -= centre
    scale = np.sqrt(np.einsum("n,nd,nd->d", shares, standard, standard)) + np.float32(0.01)
    standard /= scale
    scatter = Scatter(standard, labels, weights)

    chosen, weights = _thinned(weights, max(_REFERENCES, _REFERENCES_PER_CLASS * n_classes))
    standard, labels = standard[chosen], labels[chosen]
    bounds: list[int] = np.cumsum([0, *extractor.sizes()]).tolist()
    columns = dict(zip(extractor.features, starmap(slice, pairwise(bounds)), strict=True))
    members = []
    for name, part in (columns | {JOINT: slice(0, bounds[-1])}).items():
        directions = scatter.discriminants(part)
        points = project(standard, part.start, directions)
        fitted = classifier.fit(points, labels, n_classes + 1, weights)
        members.append(Member(name, part.start, directions, fitted))
    known, components = labels < n_classes, scatter.components()
    principal = product(standard[known], components)
    return Ensemble(centre, scale, tuple(members), components, points[known], principal)


def out_of_fold(
    extractor: Extractor, table: WindowTable, n_classes: int, classifier: type[Classifier]
) -> OutOfFold:
    folds = deal_folds(table.labels, table.groups, FOLDS)
    shape = len(extractor.features) + 1, n_classes + 1
    sampled = np.arange(len(table)) % math.ceil(len(table) * math.prod(shape) / _MOST_CELLS) == 0
    order, profiles = [np.zeros(0, int)], [np.zeros((0, *shape), np.float32)]
    strangeness: list[Floats] = [np.zeros(0)]
    ensembles = {}
    for fold in np.unique(folds).tolist():
        learned = np.unique(table.labels[(folds != fold) & table.learnable])
        held = np.flatnonzero(sampled & (folds == fold) & np.isin(table.labels, learned))
        if len(held) and learned.min() < n_classes:
            rest = np.flatnonzero(folds != fold)
            ensemble = ensembles[fold] = fit_ensemble(extractor, table, rest, n_classes, classifier)
            for rows in np.array_split(held, len(held) // _ROWS_AT_ONCE + 1):
                assessed = ensemble.assess(table.vectors[rows])
                order.append(rows)
                profiles.append(assessed[0].astype(np.float32))
                strangeness.append(assessed[1])
    return OutOfFold(
        table.without_vectors()[np.concatenate(order)],
        np.concatenate(profiles),
        np.concatenate(strangeness),
        dict(zip(table.groups.tolist(), folds.tolist(), strict=True)),
        ensembles,
    )


def _thinned(weights: Floats, most: int) -> tuple[Ints, Floats]:
    """About `most` rows, evenly spaced by weight, and the weight that each then stands for."""
    if len(weights) <= most:
        return np.arange(len(weights)), weights
    step = weights.sum() / most
    chosen = np.unique(np.searchsorted(np.cumsum(weights), (np.arange(most) + 0.5) * step))
    return chosen, np.maximum(weights[chosen], step)
