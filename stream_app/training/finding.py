"""Fitting a detector's finders: once without each fold, and then on everything."""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np

from features.arrays import Bools, Floats, Ints
from features.audio.encoder import ENCODER
from stream_app.classifiers.network import Network, best_of
from stream_app.training.scenes import Scenes, unpacked

_MOST_UPDATES = 1400
_LEAST_UPDATES = 120
_ENOUGH_WINDOWS = 2500
_MANY_CLASSES = 32
_ROWS_AT_ONCE = 2048


def fit_network(scenes: Scenes, view: str, chosen: Bools) -> Network:
    """More classes get more units; more sound and more classes get more and larger batches."""
    recorded, classes = len(scenes.takes), scenes.by_window.targets.shape[1]
    effort = min(scenes.windows[:recorded].sum() / _ENOUGH_WINDOWS, 1) ** 0.5
    effort *= (1 + min(classes / _MANY_CLASSES, 1)) / 2
    units = 64 if classes < 16 else 128 if classes < 64 else 192
    chosen = chosen & scenes.heard if view == ENCODER else chosen
    draw = scenes.lessons(view).drawing(
        scenes.values[view], chosen, recorded, min(0.1 + 2 * effort, 1)
    )
    return Network.fit(draw, units, max(round(_MOST_UPDATES * effort), _LEAST_UPDATES))


def held_out_rows(
    scenes: Scenes, numbers: Ints, pool: Executor, done: Callable[[], None]
) -> dict[str, Floats]:
    """Each view's log odds in these scenes, from networks that knew nothing of their folds."""
    n_classes, jobs = scenes.by_window.targets.shape[1], []
    rows: dict[str, Floats] = {}

    def fill(view: str, fold: int, cells: Ints, places: Ints) -> None:
        network = fit_network(scenes, view, scenes.folds != fold)
        for part in np.array_split(places, len(places) // _ROWS_AT_ONCE + 1):
            rows[view][part] = best_of(network.log_odds(unpacked(scenes.values[view][cells[part]])))
        done()

    for view in scenes.values:
        owners = scenes.owning(view)
        cells = np.flatnonzero(np.isin(owners, numbers))
        rows[view], folds = (
            np.zeros((len(cells), n_classes), np.float32),
            scenes.folds[owners[cells]],
        )
        for fold in np.unique(folds):
            jobs.append(pool.submit(fill, view, fold, cells, np.flatnonzero(folds == fold)))
    for job in jobs:
        job.result()
    return rows
