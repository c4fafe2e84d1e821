"""How like a class's examples each window is.

Each aspect is whitened by the searched recordings, so that what is usual there counts for little
(as in exemplar LDA: Hariharan, Malik and Ramanan, 2012). Likeness is a weighted sum of the
aspects' cosines with the examples' mean, in spreads above that of the recordings' usual window.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple, Self

import numpy as np

from features.arrays import Array, Floats, Ints
from features.audio.encoder import ENCODER
from features.audio.extractor import AudioExtractor
from features.extractor import Stretch
from features.products import product
from stream_app.batch.orders import Event
from stream_app.engine.recorder import utc_time
from stream_app.engine.replay import Part
from stream_app.engine.samples import check_rate, joined, prepared
from stream_app.model.decisions import sigmoid
from stream_app.model.inputs import Audio
from stream_app.model.results import MESSAGE_VERSION, Detection
from stream_app.search.aspects import AT_SUMMITS, Aspects, Ear

# Other aspects weigh 1. Summits tell the call from its setting, and say where it is.
_WEIGHTS = {"spectrum": 3.0, "call shapes": 2.0, "surroundings": 2.0, ENCODER: 12.0}
_SHRINKAGE = 0.3  # a direction in which the recordings hardly vary must not decide everything
_LEAST_SPREAD = 0.02
_NEIGHBOUR = 0.7  # animals repeat themselves, so the windows on either side have this much say
_EVEN_ODDS, _SPREADS_PER_ODDS = 4, 2  # so four spreads above the usual is a confidence of 0.5
_WINDOWS_AT_ONCE = 240


class Whitener(NamedTuple):
    centre: Floats
    matrix: Floats

    @classmethod
    def fit(cls, rows: Floats) -> Self:
        centre, spread = rows.mean(axis=0), rows.std(axis=0) + _LEAST_SPREAD
        scaled = (rows - centre) / spread
        if len(scaled) < scaled.shape[1] // 2:  # too few rows to say how columns go together
            return cls(centre, 1 / spread)
        variances, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
        matrix = axes / np.sqrt(variances.clip(0) + _SHRINKAGE) / spread[:, None]
        return cls(centre, np.ascontiguousarray(matrix, np.float32))

    def __call__(self, values: Floats) -> Floats:
        rows = (values - self.centre).reshape(-1, len(self.centre))
        white = rows * self.matrix if self.matrix.ndim == 1 else product(rows, self.matrix)
        return unit(white).reshape(values.shape)


def unit(rows: Floats) -> Floats:
    scaled: Floats = rows / (np.sqrt(np.vecdot(rows, rows))[..., None] + np.float32(1e-9))
    return scaled


def with_neighbours(rows: Floats) -> Floats:
    padded = np.concatenate([rows[:1], rows, rows[-1:]])
    mean: Floats = (rows + _NEIGHBOUR * (padded[:-2] + padded[2:])) / (1 + 2 * _NEIGHBOUR)
    return mean


class _Scores(NamedTuple):
    """(windows, classes): of the whole window, and of its best summit, with its time and band."""

    whole: Floats
    summit: Floats
    times_s: Floats
    extents_hz: Floats


@dataclass(frozen=True)
class Query:
    """`directions` are (classes, size), and the fields after them have a row for each class."""

    extractor: AudioExtractor
    top: int
    classes: tuple[str, ...]
    whiteners: dict[str, Whitener]
    directions: dict[str, Floats]
    lengths_s: Floats
    bands_hz: Floats
    usual: Floats
    spreads: Floats

    is_audio = True

    @property
    def rate(self) -> float:
        return self.extractor.rate

    @cached_property
    def hash(self) -> str:
        arrays = *self.directions.values(), self.lengths_s, self.bands_hz, self.usual
        named = ascii((self.extractor, self.top, self.classes)).encode()
        return sha256(named + b"".join(map(np.ndarray.tobytes, arrays))).hexdigest()[:16]

    def scores(self, aspects: Aspects) -> _Scores:
        whole, summits = np.float32(0), np.float32(0)
        for name, values in aspects.values.items():
            cosines = np.vecdot(self.whiteners[name](values)[:, :, None], self.directions[name])
            if name in AT_SUMMITS:
                summits = summits + _WEIGHTS.get(name, 1) * cosines
            else:
                whole = whole + _WEIGHTS.get(name, 1) * cosines[:, 0]
        best = np.arange(len(aspects.levels))[:, None], np.argmax(summits, axis=1)
        summit = np.where(aspects.levels[:, None] > 0, np.max(summits, axis=1), -np.inf)
        return _Scores(np.asarray(whole), summit, aspects.times_s[best], aspects.extents_hz[best])

    def detections(self, audio: Audio, path: str, part: Part) -> Iterator[Detection]:
        """For each class, the `top` hits among this part's windows."""
        check_rate(self.extractor, audio.rate)
        reach = int(self.lengths_s.max() / self.extractor.hop_s) + 2
        kept: list[list[tuple[float, ...]]] = [[] for _ in self.classes]
        for stretch, own, end_s in self._stretches(audio, part, reach + 1):
            batches = map(self.scores, Ear(self.extractor).batches(stretch))
            scores = _Scores(*map(np.concatenate, zip(*batches, strict=True)))
            for label, hits in enumerate(self._hits(scores, stretch, own, reach, end_s)):
                kept[label] = heapq.nsmallest(self.top, kept[label] + hits)
        for name, hits in zip(self.classes, kept, strict=True):
            for doubt, start_s, end_s, low_hz, high_hz in hits:
                event = Event(start_s, end_s, name, -doubt, band=(low_hz, high_hz))
                yield detection(self.hash, path, audio.start, event)

    def _hits(
        self, scores: _Scores, stretch: Stretch, own: Ints, reach: int, end_s: float
    ) -> Iterator[list[tuple[float, ...]]]:
        """For each class, the `own` windows whose stretch overlaps no better one's."""
        extractor, lengths_s = self.extractor, self.lengths_s
        likeness = (with_neighbours(scores.whole) + scores.summit - self.usual) / self.spreads
        centres_s = (stretch.first + np.arange(stretch.windows)) * extractor.hop_s
        centres_s = centres_s[:, None] + extractor.window_s / 2
        centres_s = np.where(lengths_s < extractor.window_s, scores.times_s, centres_s)
        starts_s = np.minimum(centres_s - lengths_s / 2, end_s - lengths_s).clip(0)
        peaks = np.isfinite(likeness)
        for shift in range(1, reach + 1):
            overlap = np.abs(starts_s[shift:] - starts_s[:-shift]) < lengths_s - 1e-6
            later = likeness[shift:] > likeness[:-shift]
            peaks[:-shift] &= ~(overlap & later)
            peaks[shift:] &= ~(overlap & ~later)
        columns = [
            -sigmoid((likeness.astype(float) - _EVEN_ODDS) / _SPREADS_PER_ODDS).round(5),
            starts_s.round(6),
            np.minimum(starts_s + lengths_s, end_s).round(6),
            np.minimum(scores.extents_hz[..., 0], self.bands_hz[:, 0]).round(),
            np.maximum(scores.extents_hz[..., 1], self.bands_hz[:, 1]).round(),
        ]
        for rows, chosen in zip(np.stack(columns).T[:, own], peaks[own].T, strict=True):
            yield list(map(tuple, rows[chosen].tolist()))

    def _stretches(
        self, audio: Audio, part: Part, margin: int
    ) -> Iterator[tuple[Stretch, Ints, float]]:
        """Each with `margin` windows around its own, and the recording's end if it is near."""
        extractor, rate, first = self.extractor, audio.rate, part.first
        last, pieces = np.inf if part.stop is None else part.stop, list[Array]()
        reached = offset = extractor.window_start(max(first - margin, 0), rate)
        for block in audio.blocks(offset):
            pieces.append(prepared(extractor, block))
            reached += len(block)
            while True:
                begin, stop = max(first - margin, 0), int(min(first + _WINDOWS_AT_ONCE, last))
                if reached <= extractor.window_stop(stop + margin, rate):
                    break
                stretch = Stretch(joined(pieces), rate, offset, begin, stop + margin - begin)
                yield stretch, np.arange(first, stop) - begin, np.inf
                if (first := stop) == last:
                    return
                skip = extractor.window_start(max(first - margin, 0), rate) - offset
                pieces, offset = [stretch.samples[skip:]], offset + skip
        if pieces:
            begin = max(first - margin, 0)
            stretch = Ear(extractor).closed(Stretch(joined(pieces), rate, offset, begin, 0))
            yield (
                stretch,
                np.arange(first - begin, int(min(last - begin, stretch.windows))),
                reached / rate,
            )


def detection(model: str, path: str, start: datetime | None, event: Event) -> Detection:
    assert event.band
    return Detection(
        version=MESSAGE_VERSION,
        model=model,
        path=path,
        channel=event.channel,
        start_s=event.start_s,
        end_s=event.end_s,
        start=start and utc_time(start.timestamp() + event.start_s),
        end=start and utc_time(start.timestamp() + event.end_s),
        label=event.label,
        confidence=event.confidence,
        continues=False,
        profile={},
        template={},
        low_hz=event.band[0],
        high_hz=event.band[1],
    )
