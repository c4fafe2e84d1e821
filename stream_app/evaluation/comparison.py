"""Cross-validating the combiners on one set of held-out profiles."""

from collections.abc import Iterable, Iterator

import numpy as np

from features.arrays import Bools, Floats, Ints
from stream_app.errors import InputError
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.examples import select
from stream_app.fusion.ranking import TOPS
from stream_app.fusion.registry import COMBINERS
from stream_app.fusion.ties import top_n_hits


def splits(held_out: HeldOut, folds: Ints) -> Iterator[tuple[HeldOut, Bools]]:
    """For each fold, the examples outside it and a mask of those inside."""
    if len(np.unique(folds)) < 2:
        raise InputError("cross-validation needs at least two folds")
    if len(np.unique([held_out.groups, folds], axis=1).T) > len(np.unique(held_out.groups)):
        raise InputError("a group lies in more than one fold; give all its rows the same fold")
    for fold in np.unique(folds):
        yield select(held_out, folds != fold), folds == fold


def fuse_out_of_fold(
    held_out: HeldOut, folds: Ints, names: Iterable[str] = COMBINERS
) -> Iterator[tuple[str, Bools, Floats]]:
    """Yield a combiner's name, a fold's mask, and its output there when fitted on the others."""
    names = list(names)
    for training, inside in splits(held_out, folds):
        profiles = held_out.profiles[inside]
        for name in names:
            yield name, inside, COMBINERS[name].fit(training).fuse(profiles)


def compare_combiners(
    held_out: HeldOut, folds: Ints, names: Iterable[str] = COMBINERS
) -> dict[str, Floats]:
    """Each combiner's cross-validated accuracy in the top N, for each N of `TOPS`."""
    shares = held_out.weights / held_out.weights.sum()
    accuracy: dict[str, Floats] = {}
    for name, inside, scores in fuse_out_of_fold(held_out, folds, names):
        hits = top_n_hits(scores, held_out.labels[inside], TOPS)
        accuracy[name] = accuracy.get(name, 0) + shares[inside] @ hits
    return accuracy
