"""Picking a bounded number of short excerpts from a recording of any length."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from features.arrays import Array, Bools, Floats
from features.audio.channels import one_channel
from features.extractor import Extractor
from features.sensors.extractor import SensorExtractor
from stream_app.engine.grid import Grid
from stream_app.engine.samples import as_float, check_rate, joined, prepared, prepared_readings
from stream_app.model.inputs import Audio, Example, Readings, Span, is_background

UNMARKED_TIME = ""
_LEAST_UNMARKED = 6


class Excerpt(NamedTuple):
    """Samples that begin `start_s` after the recording's first. Beyond its `own` is padding."""

    samples: Array
    rate: float
    start_s: float
    own: slice = slice(None)


class Timeline:
    """A recording's spans as arrays. An untimed span lasts for ever."""

    def __init__(self, spans: tuple[Span, ...]) -> None:
        self.spans = spans
        self.timed: Bools = np.array([span.start_s is not None for span in spans], bool)
        self.starts: Floats = np.array([-np.inf if s.start_s is None else s.start_s for s in spans])
        self.ends: Floats = np.array([np.inf if s.end_s is None else s.end_s for s in spans])

    def overlapping(self, start_s: float, end_s: float) -> list[int]:
        found: list[int] = np.flatnonzero((self.starts < end_s) & (self.ends >= start_s)).tolist()
        return found


def windows_per_excerpt(extractor: Extractor) -> int:
    return 10 * extractor.window_steps // extractor.hop_steps


def pick_excerpts(
    extractor: Extractor, example: Example, quotas: dict[str, int], random: np.random.Generator
) -> list[Excerpt]:
    """Up to `quotas[label]` for each label: at random, but the loudest of an untimed animal."""
    timeline = Timeline(example.spans)
    kept: dict[str, list[tuple[float, float, Excerpt]]] = defaultdict(list)
    for excerpt in _all_excerpts(extractor, example.source):
        end_s = excerpt.start_s + len(excerpt.samples) / excerpt.rate
        spans = [example.spans[i] for i in timeline.overlapping(excerpt.start_s, end_s)]
        labels = {span.label: span.start_s is not None for span in spans}
        if not (labels or isinstance(example.source, Readings)):
            labels = {UNMARKED_TIME: True}
        for label, timed in labels.items():
            by_chance = timed or is_background(label) or isinstance(example.source, Readings)
            merit = random.random() if by_chance else _peak_brightness(excerpt.samples)
            heapq.heappush(kept[label], (merit, excerpt.start_s, excerpt))
            if len(kept[label]) > quotas[label]:
                heapq.heappop(kept[label])
    # Calls that the user did not mark must not outnumber those that are marked.
    marked = sum(len(heap) for label, heap in kept.items() if label != UNMARKED_TIME)
    kept[UNMARKED_TIME] = heapq.nlargest(marked + _LEAST_UNMARKED, kept[UNMARKED_TIME])
    chosen = {start_s: excerpt for heap in kept.values() for _, start_s, excerpt in heap}
    return [chosen[start_s] for start_s in sorted(chosen)]


def _peak_brightness(samples: Array) -> float:
    """The power of the loudest twentieth, of differences so that wind counts for little."""
    changes = np.diff(as_float(samples))
    parts = changes[: len(changes) // 20 * 20].reshape(20, -1)
    return float(np.vecdot(parts, parts).max() / max(parts.shape[1], 1))


def _all_excerpts(extractor: Extractor, source: Audio | Readings) -> Iterator[Excerpt]:
    if not isinstance(source, Readings):
        check_rate(extractor, source.rate)
        blocks = (prepared(extractor, block) for block in source.blocks())
        for excerpt in _cut(extractor, blocks, source.rate, 0):
            yield excerpt._replace(samples=one_channel(excerpt.samples))
        return
    assert isinstance(extractor, SensorExtractor)
    grid = Grid(extractor)
    grid.add(*prepared_readings(extractor, source))
    pieces = grid.take(final=True)
    for offset, samples in pieces:
        if len(samples) >= extractor.window_steps or len(pieces) == 1:
            start_s = offset / extractor.rate - source.times[0]
            yield from _cut(extractor, iter([samples]), extractor.rate, start_s)


def _cut(
    extractor: Extractor, blocks: Iterator[Array], rate: float, start_s: float
) -> Iterator[Excerpt]:
    """Excerpts overlap so that each window of the recording lies in one of them."""
    windows = windows_per_excerpt(extractor)
    stride, length = extractor.window_start(windows, rate), extractor.window_stop(windows - 1, rate)
    pieces: list[Array] = []
    offset = 0
    for block in blocks:
        pieces.append(block)
        while sum(map(len, pieces)) >= length:
            samples = joined(pieces)
            yield Excerpt(samples[:length].copy(), rate, start_s + offset / rate)
            pieces, offset = [samples[stride:]], offset + stride
    left = sum(map(len, pieces))
    if left >= extractor.window_stop(0, rate):
        yield Excerpt(joined(pieces), rate, start_s + offset / rate)
    elif left and not offset:
        samples = extractor.padded(joined(pieces), rate)
        before = (len(samples) - left) // 2
        yield Excerpt(samples, rate, start_s - before / rate, slice(before, before + left))
