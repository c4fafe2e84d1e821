"""Which windows of a recording hold its labelled sounds, and which surely hold none."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from features.arrays import Bools, Floats, Ints
from features.audio.extractor import AudioExtractor
from features.extractor import Extractor
from stream_app.model.inputs import is_background
from stream_app.training.excerpts import Timeline

UNMARKED = -1
_WIDEST_RANGE_DB = 26
_STEADY_RANGE_DB = 6
_MOST_LOST_DB = 15


class Described(NamedTuple):
    vectors: Floats
    levels: Floats
    centres_s: Floats


class Labelled(NamedTuple):
    """`rows` of `part` belong to `spans`; a row under two spans stands twice."""

    part: Described
    rows: Ints
    spans: Ints
    learnable: Bools


def label_windows(
    extractor: Extractor, timeline: Timeline, originals: list[Described], altered: list[Described]
) -> Iterator[Labelled]:
    """One item for each part, the originals first."""
    if not originals:
        return
    times = np.concatenate([part.centres_s for part in originals])
    loudness = _decibels(np.concatenate([part.levels for part in originals]))
    floors = {
        span: _floor(timeline, span, loudness[rows])
        for span, rows in _rows_by_span(extractor, timeline, times)
    }
    for part in originals + altered:
        as_recorded = np.interp(part.centres_s, times, loudness)
        # An altered copy is useless where cutting the high bands took the song with them.
        kept = (_decibels(part.levels) > as_recorded - _MOST_LOST_DB) & (part.levels > 0)
        found = [
            (rows, np.full(len(rows), span), kept[rows] & (as_recorded[rows] >= floors[span]))
            for span, rows in _rows_by_span(extractor, timeline, part.centres_s)
            if span in floors
        ]
        rows = _unmarked(extractor, timeline, part.centres_s)
        found.append((rows, np.full(len(rows), UNMARKED), kept[rows]))
        yield Labelled(part, *map(np.concatenate, zip(*found, strict=True)))


def _rows_by_span(
    extractor: Extractor, timeline: Timeline, centres_s: Floats
) -> Iterator[tuple[int, Ints]]:
    """A window belongs to a span that holds its centre. A very short span takes the nearest, and
    so does one at a recording's rim."""
    reach_s = extractor.window_s if extractor.moments > 1 else extractor.hop_s
    for span in timeline.overlapping(centres_s[0] - reach_s, centres_s[-1] + reach_s):
        start, end = timeline.starts[span], timeline.ends[span]
        if end - start < extractor.hop_s:
            start, end = (start + end - extractor.hop_s) / 2, (start + end + extractor.hop_s) / 2
        if extractor.moments > 1:
            start, end = min(start, centres_s[-1]), max(end, centres_s[0] + 1e-9)
        rows = np.arange(*np.searchsorted(centres_s, [start, end]))
        if len(rows):
            yield span, rows


def _floor(timeline: Timeline, span: int, loudness: Floats) -> float:
    """The level under which a window of this span is taken to lack the animal."""
    if timeline.timed[span] or is_background(timeline.spans[span].label):
        return -np.inf
    loudest, quietest = float(loudness.max()), float(loudness.min())
    if loudest - quietest < _STEADY_RANGE_DB:
        return -np.inf
    return max(loudest - _WIDEST_RANGE_DB, quietest + (loudest - quietest) / 3)


def _unmarked(extractor: Extractor, timeline: Timeline, centres_s: Floats) -> Ints:
    """The windows that no label touches: the site's own sound."""
    if not isinstance(extractor, AudioExtractor):
        return np.zeros(0, int)
    near = timeline.overlapping(
        centres_s[0] - extractor.window_s, centres_s[-1] + extractor.window_s
    )
    times = centres_s[:, None]
    outside = np.maximum(timeline.starts[near] - times, times - timeline.ends[near])
    distance = outside.min(axis=1, initial=np.inf)
    return np.flatnonzero(distance > extractor.window_s / 2)


def _decibels(levels: Floats) -> Floats:
    decibels: Floats = 10 * np.log10(levels + 1e-30)
    return decibels
