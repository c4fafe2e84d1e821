"""What a search compares: each feature of a whole window, and the sound around its summits."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple

import numpy as np

from features.arrays import Array, Floats
from features.audio.catalogue import AUDIO_FEATURES
from features.audio.channels import mono_stretches
from features.audio.encoder import ENCODER
from features.audio.extractor import AudioExtractor
from features.audio.relief import Map, probes
from features.audio.views import VIEWS, Scene
from features.extractor import Stretch
from features.kernels import TICKS

AT_SUMMITS = "call shapes", "surroundings"
_SPANS = 3  # of a window's middle hop, each of which gives two summits
_HEIGHT = probes([Map.SALIENCE], [0], 3, range(1))
_WIND_BANDS = 8


class Aspects(NamedTuple):
    """`values` are (windows, places, size), with one place unless they are `AT_SUMMITS`.

    The others have a row for each window, and the last three a column for each summit.
    """

    values: dict[str, Floats]
    levels: Floats
    times_s: Floats
    heights: Floats
    extents_hz: Floats

    @staticmethod
    def join(parts: list[Aspects]) -> Aspects:
        values, *others = zip(*parts, strict=True)
        joined = {name: np.concatenate([one[name] for one in values]) for name in values[0]}
        return Aspects(joined, *map(np.concatenate, others))


@dataclass(frozen=True)
class Ear:
    extractor: AudioExtractor

    def whole(self, samples: Array, rate: float) -> Aspects:
        return Aspects.join(list(self.batches(self.closed(Stretch(samples, rate, 0, 0, 0)))))

    def closed(self, stretch: Stretch) -> Stretch:
        """The windows that remain at a recording's end, with its last samples mirrored."""
        extractor, samples, rate = self.extractor, stretch.samples, stretch.rate
        stop = stretch.offset + len(samples)
        last = max(extractor.windows_before(stop - 1, rate), stretch.first)
        missing = [(0, max(extractor.window_stop(last, rate) - stop, 0))]
        samples = np.pad(samples, missing + [(0, 0)] * (samples.ndim - 1), "reflect")
        return stretch._replace(samples=samples, windows=last + 1 - stretch.first, closing=last)

    def batches(self, stretch: Stretch) -> Iterator[Aspects]:
        for mono in mono_stretches(self.extractor, stretch):
            numbers = range(mono.first, mono.first + mono.windows)
            for some in batched(numbers, self.extractor.BATCH, strict=False):
                yield self._aspects(mono._replace(first=some[0], windows=len(some)))

    def _aspects(self, stretch: Stretch) -> Aspects:
        extractor, count = self.extractor, stretch.windows
        windows, numbers = extractor.windows([stretch]), stretch.first + np.arange(count)
        values = {name: AUDIO_FEATURES[name](windows)[:, None] for name in extractor.features}
        if extractor.encoder:
            values[ENCODER] = extractor.encoder.view(extractor, [stretch]).values
        firsts = np.where(numbers == 0, 0, TICKS // 4)
        stops = np.where(numbers == stretch.closing, TICKS, TICKS * 3 // 4)
        bounds = np.linspace(firsts, stops, _SPANS + 1, dtype=np.int64, axis=1)
        spans = [np.arange(count).repeat(_SPANS), bounds[:, :-1].ravel(), bounds[:, 1:].ravel()]
        scene = Scene(windows, np.column_stack(spans), *extractor.edges_hz)
        shapes, extents = VIEWS["call shapes"](scene)
        assert extents is not None
        scene.moments = summits = scene.relief.summits(scene.moments, shapes.shape[1]).reshape(
            -1, 5
        )
        for name, rows in zip(
            AT_SUMMITS, (shapes, VIEWS["surroundings"](scene).values), strict=True
        ):
            values[name] = rows.reshape(count, -1, rows.shape[2])
        heights = scene.relief.probe(summits, _HEIGHT, 0)[:, 0]
        heights *= np.minimum((summits[:, 2] + 1) / _WIND_BANDS, 1)
        within_s = (summits[:, 1].reshape(count, -1) + 0.5) * extractor.window_s / TICKS
        times_s = numbers[:, None] * extractor.hop_s + within_s
        return Aspects(
            values,
            windows.levels,
            times_s,
            heights.reshape(count, -1),
            extents.reshape(count, -1, 2),
        )
