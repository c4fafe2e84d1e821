"""Takes and their mixtures, described once, and drawn from in batches."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from features.arrays import Array, Bools, Floats, Ints
from features.audio.encoder import ENCODER
from features.audio.extractor import AudioExtractor
from features.extractor import Extractor
from stream_app.classifiers.network import Bags
from stream_app.model.detector import WHOLE_WINDOW
from stream_app.training.marks import bagged
from stream_app.training.mixing import Mixer, Take

_MOST_MIXTURES = 2400, 1000  # with a moment to a window, and with many
_MIXTURES_PER_WINDOW = 1.5
_DECOY_SHARE = 0.12
_ENCODED_MIXTURES = 200  # less one for ten recorded windows; a window takes BirdNET 35 ms
_PLACES_IN_A_BAG = 64
_VALUES_IN_A_BATCH = 180_000
_UNIT = np.float32(1 / 1024)  # no feature reaches ±32, and none needs more than three places
_MOST_BAGS_IN_A_BATCH = 256
_POSITIVE_SHARE = 0.55
# Recorded scenes against synthetic ones. Among many classes, mixing blurs which lives where.
_CLASS_COUNTS, _RECORDED_ODDS = (1, 64), (0.3, 1.0)
_EVENING = 0.6  # 1 would draw every class as often as any other, however few its examples


class Lessons(NamedTuple):
    """Bags of consecutive windows or moments, and the scene that each is from."""

    firsts: Ints
    sizes: Ints
    targets: Array
    scenes: Ints

    def drawing(
        self, values: Array, chosen: Bools, recorded: int, share: float
    ) -> Callable[[], Bags]:
        """A function that gives a new batch of the `chosen` scenes' bags at each call.

        The first scenes, so many as were `recorded`, make up a fixed share of what is drawn.
        A batch has this `share` of its full size.
        """
        random = np.random.default_rng(0)
        bags = np.flatnonzero(chosen[self.scenes] & (self.targets >= 0).any(axis=1))
        sizes, positive = self.sizes[bags], self.targets[bags] > 0
        rarity = (np.maximum(positive.sum(axis=0), 1) ** -_EVENING).astype(np.float32)
        wanted = np.where(positive, rarity, 0).max(axis=1).astype(float)
        chances = _POSITIVE_SHARE * wanted / (wanted.sum() or 1)
        chances += (1 - _POSITIVE_SHARE) / len(bags)
        real = self.scenes[bags] < recorded
        odds = np.interp(self.targets.shape[1], _CLASS_COUNTS, _RECORDED_ODDS)
        chances[real] *= odds * chances[~real].sum() / chances[real].sum() or 1
        # Single cells and long bags go in batches of their own, which need no padding.
        kinds = [rows for rows in map(np.flatnonzero, (sizes == 1, sizes > 1)) if len(rows)]
        totals = [np.cumsum(chances[rows]) for rows in kinds]
        cells = [
            min(int(np.median(sizes[rows])), _PLACES_IN_A_BAG // values.shape[1]) for rows in kinds
        ]
        room = share * _VALUES_IN_A_BATCH / values[0].size
        counts = [int(np.clip(room / n, 12, share * _MOST_BAGS_IN_A_BATCH)) for n in cells]
        turns = np.cumsum([total[-1] / n for total, n in zip(totals, counts, strict=True)])

        def draw() -> Bags:
            kind = int(np.searchsorted(turns, random.random() * turns[-1]))
            total, count, taken = totals[kind], counts[kind], cells[kind]
            batch = bags[kinds[kind][np.searchsorted(total, random.random(count) * total[-1])]]
            places = (np.arange(taken) + random.random((count, taken))) / taken
            rows = self.firsts[batch, None] + (places * self.sizes[batch, None]).astype(int)
            return Bags(
                unpacked(values[rows]).reshape(count, -1, values.shape[2]), self.targets[batch]
            )

        return draw


@dataclass(frozen=True)
class Scenes:
    """The takes as recorded, and then synthetic ones. `windows` and `moments` count each scene's.

    `values` has each view's rows, packed, and `owners` the window of each moment. An encoder has
    `heard` only some scenes, and its rows are zero in the others.
    """

    takes: Sequence[Take]
    folds: Ints
    windows: Ints
    moments: Ints
    owners: Ints
    levels: Floats
    values: dict[str, Array]
    by_window: Lessons
    by_moment: Lessons
    heard: Bools

    def lessons(self, view: str) -> Lessons:
        return self.by_moment if len(self.values[view]) == len(self.owners) else self.by_window

    def owning(self, view: str) -> Ints:
        """The scene of each of a view's rows."""
        counts = self.moments if self.lessons(view) is self.by_moment else self.windows
        return np.repeat(np.arange(len(counts)), counts)


def stage(
    extractor: AudioExtractor, takes: Sequence[Take], folds: Ints, n_classes: int, pool: Executor
) -> Scenes:
    """Mixtures are made within a fold, so that no recording is on both sides of a split."""
    mixer = Mixer(extractor, np.random.default_rng(0))
    hops = sum(len(take.samples) / take.rate / extractor.hop_s for take in takes)
    count = min(int(hops * _MIXTURES_PER_WINDOW) + 60, _MOST_MIXTURES[extractor.moments > 1])
    mates = {
        fold: [takes[i] for i in np.flatnonzero(folds == fold).tolist()]
        for fold in set(folds.tolist())
    }
    firsts = np.r_[np.arange(len(takes)), _evenly_by_class(takes, count)]
    heard = np.arange(len(firsts)) < (len(takes) if extractor.encoder else len(firsts))
    heard[
        np.linspace(
            len(takes), len(firsts) - 1, max(_ENCODED_MIXTURES - int(hops) // 10, 0), dtype=int
        )
    ] = True
    variants = extractor.with_encoder(None), extractor

    def scene(number: int) -> tuple[dict[str, Array], Ints, Floats, list[tuple[Ints, Array]]]:
        take, random = takes[firsts[number]], np.random.default_rng(number)
        if number >= len(takes):
            others = mates[folds[firsts[number]]]
            decoy = random.random() < _DECOY_SHARE
            take = mixer.decoy(others, random) if decoy else mixer.mixture(take, others, random)
        return _described(variants[int(heard[number])], take, n_classes)

    views, counts, levels, bags = zip(*pool.map(scene, range(len(firsts))), strict=True)
    for number in np.flatnonzero(~heard):
        views[number][ENCODER] = np.zeros((len(counts[number]), *views[0][ENCODER].shape[1:]), "i2")
    values = {name: np.concatenate([one.pop(name) for one in views]) for name in list(views[0])}
    by_window, by_moment = (_lessons(kind) for kind in zip(*bags, strict=True))
    windows, moments = np.array([(len(one), one.sum()) for one in counts]).T
    owners = np.repeat(np.arange(windows.sum()), np.concatenate(counts))
    return Scenes(
        takes,
        folds[firsts],
        windows,
        moments,
        owners,
        np.concatenate(levels),
        values,
        by_window,
        by_moment,
        heard,
    )


def _evenly_by_class(takes: Sequence[Take], count: int) -> Ints:
    sizes = np.bincount([label for take in takes for label in take.labels])
    weights = np.cumsum(
        [min(sizes[list(take.labels)], default=2 * sizes.max()) ** -0.5 for take in takes]
    )
    chosen: Ints = np.searchsorted(weights, (np.arange(count) + 0.5) / count * weights[-1])
    return chosen


def _described(
    extractor: Extractor, take: Take, n_classes: int
) -> tuple[dict[str, Array], Ints, Floats, list[tuple[Ints, Array]]]:
    stretch = extractor.stretch_of(take.samples, take.rate)
    vectors, levels, counts, views = extractor.describe([stretch])
    values = {WHOLE_WINDOW: vectors[:, None]} | {name: view.values for name, view in views.items()}
    centres_s = np.arange(stretch.windows) * extractor.hop_s + extractor.window_s / 2
    if extractor.moments == 1 and len(take.samples) < len(stretch.samples):
        centres_s[:] = len(take.samples) / take.rate / 2  # a short clip is padded on both sides
    bags = [bagged(take.marks, take.complete, centres_s, extractor.window_s / 2, n_classes)] * 2
    if extractor.moments > 1:
        centres_s = (np.arange(counts.sum()) + 0.5) * extractor.hop_s / extractor.moments
        bags[1] = bagged(take.marks, take.complete, centres_s, 0, n_classes)
    return (
        {name: _packed(rows) for name, rows in values.items()},
        counts,
        levels,
        list(bags),
    )


def _packed(values: Floats) -> Array:
    return np.rint(values / _UNIT).clip(-32767, 32767).astype(np.int16)


def unpacked(values: Array) -> Floats:
    floats: Floats = values.astype(np.float32)
    floats *= _UNIT
    return floats


def _lessons(scenes: Sequence[tuple[Ints, Array]]) -> Lessons:
    sizes, targets = map(np.concatenate, zip(*scenes, strict=True))
    numbers = np.repeat(np.arange(len(scenes)), [len(sizes) for sizes, _ in scenes])
    return Lessons(np.cumsum(sizes) - sizes, sizes, targets, numbers)
