"""From examples, and a sample of the recordings to be searched, to a query."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import median, median_low
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from features.arrays import Floats
from features.audio.channels import one_channel
from features.audio.encoder import Encoder
from features.audio.extractor import AudioExtractor
from stream_app.batch.clip_cutting import ForwardReader
from stream_app.engine.samples import as_float, check_rate, prepared
from stream_app.errors import InputError, StridulaError
from stream_app.model.inputs import Example, Span, is_background
from stream_app.recordings.audio import AudioFile
from stream_app.recordings.options import ReadOptions
from stream_app.recordings.sources import open_recording
from stream_app.search.aspects import AT_SUMMITS, Aspects, Ear
from stream_app.search.query import Query, Whitener, unit, with_neighbours

MOST_EXAMPLES = 20  # of a class, taken evenly from those given
LONGEST_EXAMPLE = 60  # windows
_HIT_WINDOWS = 1 / 16, 3  # a summit is not timed finely enough for a shorter hit
_WINDOW_SAMPLES = 48_000  # so that short ultrasonic calls get short windows
_CALLS_IN_A_WINDOW = 8
_SAMPLED_PIECES = 150, 50  # without an encoder, and with one
_PIECE_HOPS = 11
_FRAME = 256
_TONE_BINS = 12  # a peak narrower than this is the call, however steady
_AGAINST = 0.5  # what examples of `-name` count, beside those of `name`


class _Lesson(NamedTuple):
    """What one example adds to its class's directions, and its band."""

    directions: dict[str, Floats]
    band_hz: Floats


def ask(
    examples: Sequence[Example],
    recordings: Sequence[Path],
    reading: ReadOptions,
    top: int,
    encoder: Encoder | None,
    skip: Callable[[str], None],
) -> Query:
    chosen = _chosen(examples)
    pieces = _SAMPLED_PIECES[encoder is not None]
    sources = list(_opened(_evenly(recordings, pieces), reading))
    wanted = [one for (_, absent), some in chosen.items() if not absent for one in some]
    rate = median_low(audio.rate for audio, _ in wanted)
    rate = min(rate, median_low([audio.rate for audio in sources] or [rate]))
    window_s = max(
        _CALLS_IN_A_WINDOW * median(_length_s(*one) for one in wanted), _WINDOW_SAMPLES / rate
    )
    ear = Ear(AudioExtractor.design(rate, min(round(window_s, 2), 1.0)).with_encoder(encoder))
    sampled = list(_sample(ear, sources, pieces))
    if not sampled:  # the run will name what is wrong with each recording
        hiss = np.random.default_rng(0).standard_normal(round(20 * window_s * rate), np.float32)
        sampled = [ear.whole(hiss, rate)]
    whiteners = {
        name: Whitener.fit(np.concatenate([one.values[name][one.levels > 0, 0] for one in sampled]))
        for name in sampled[0].values
    }
    lessons = defaultdict(list)
    for kind, some in chosen.items():
        for audio, span in some:
            try:
                lesson = _lesson(*_heard(ear, audio, span), whiteners)
                lessons[kind].append(lesson)
            except InputError as error:
                skip(str(error) if str(audio.path) in str(error) else f"{audio.path}: {error}")
    if not (classes := sorted(label for label, absent in lessons if not absent)):
        raise StridulaError("none of the examples can be used")

    def mean(label: str, absent: bool, name: str) -> Floats:
        rows = [lesson.directions[name] for lesson in lessons[label, absent]]
        return unit(np.sum([0 * whiteners[name].centre, *rows], axis=0))

    directions = {
        name: unit(
            np.array([mean(c, False, name) - _AGAINST * mean(c, True, name) for c in classes])
        )
        for name in whiteners
    }
    lengths_s = np.array([median(_length_s(*one) for one in chosen[c, False]) for c in classes])
    query = Query(
        ear.extractor,
        top,
        tuple(classes),
        whiteners,
        directions,
        lengths_s.clip(*np.multiply(_HIT_WINDOWS, ear.extractor.window_s)),
        np.array([np.median([one.band_hz for one in lessons[c, False]], axis=0) for c in classes]),
        np.zeros(0),
        np.zeros(0),
    )
    scores = np.concatenate(
        [with_neighbours(s.whole) + s.summit for s in map(query.scores, sampled)]
    )
    scores = scores[np.isfinite(scores[:, 0])]
    return replace(query, usual=scores.mean(axis=0), spreads=scores.std(axis=0).clip(0.1))


def _chosen(examples: Sequence[Example]) -> dict[tuple[str, bool], list[tuple[AudioFile, Span]]]:
    found = defaultdict(list)
    for example in examples:
        if not isinstance(example.source, AudioFile):
            raise StridulaError(f"{example.name}: is a sensor table, and find searches sound")
        for span in example.spans:
            if not is_background(span.label):
                found[span.label, span.absent].append((example.source, span))
    if all(absent for _, absent in found):
        raise StridulaError("there is nothing to find: give an example besides background")
    return {kind: _evenly(some, MOST_EXAMPLES) for kind, some in found.items()}


def _evenly[T](items: Sequence[T], most: int) -> list[T]:
    count = min(most, len(items))
    return [items[(2 * place + 1) * len(items) // (2 * count)] for place in range(count)]


def _length_s(audio: AudioFile, span: Span) -> float:
    return (span.end_s or audio.frames / audio.rate) - (span.start_s or 0)


def _opened(paths: Sequence[Path], reading: ReadOptions) -> Iterator[AudioFile]:
    for path in paths:
        with suppress(InputError):
            if isinstance(audio := open_recording(path, reading), AudioFile):
                yield from audio.by_channel() if reading.channel == "each" else [audio]


def _sample(ear: Ear, sources: list[AudioFile], pieces: int) -> Iterator[Aspects]:
    """About so many pieces, spread over the recordings."""
    for audio in _evenly(sources, pieces):
        length, reader = ear.extractor.window_start(_PIECE_HOPS, audio.rate), ForwardReader(audio)
        with suppress(InputError):
            check_rate(ear.extractor, audio.rate)
            firsts = range(0, max(audio.frames - length, 0) + 1, length)
            for first in _evenly(firsts, max(pieces // len(sources), 1)):
                samples = prepared(ear.extractor, reader.read(first, first + length))
                if len(samples) and (aspects := ear.whole(samples, audio.rate)).levels.any():
                    yield aspects


def _heard(ear: Ear, audio: AudioFile, span: Span) -> tuple[Aspects, Span]:
    """An example with a window on either side, and its span there."""
    extractor, rate = ear.extractor, audio.rate
    check_rate(extractor, rate)
    start_s = span.start_s or 0
    length_s = min(_length_s(audio, span), LONGEST_EXAMPLE * extractor.window_s)
    first = max(
        round((start_s + min(length_s, extractor.hop_s) / 2 - extractor.window_s) * rate), 0
    )
    stop = round((start_s + length_s + extractor.window_s) * rate)
    samples = one_channel(prepared(extractor, ForwardReader(audio).read(first, stop)))
    if not len(samples) or not np.ptp(as_float(samples)):
        raise InputError("the example is silent")
    start_s -= first / rate
    if len(samples) < extractor.window_stop(0, rate):
        clip = as_float(samples) - as_float(samples).mean()
        samples = _noise_like(clip, extractor.window_stop(2, rate))
        at = (len(samples) - len(clip)) // 2
        samples[at : at + len(clip)], start_s = clip, start_s + at / rate
    return ear.whole(samples, rate), replace(span, start_s=start_s, end_s=start_s + length_s)


def _noise_like(clip: Floats, length: int) -> Floats:
    """The noise that a short clip was cut from: what is steady in it, and broad in frequency."""
    taper = np.hanning(_FRAME)
    frames = sliding_window_view(np.resize(clip, max(len(clip), _FRAME)), _FRAME)[:: _FRAME // 4]
    power = np.abs(np.fft.rfft(frames * taper)) ** 2 / (taper @ taper)
    # In noise a bin's power is exponential, so its first quartile is this share of its mean.
    steady = np.quantile(power, 0.25, axis=0) / np.log(4 / 3)
    broad = np.median(
        sliding_window_view(np.pad(steady, _TONE_BINS, "edge"), 2 * _TONE_BINS + 1), 1
    )
    white = np.fft.rfft(np.random.default_rng(0).standard_normal(length))
    floor = np.interp(np.fft.rfftfreq(length), np.fft.rfftfreq(_FRAME), np.minimum(steady, broad))
    return np.fft.irfft(white * np.sqrt(floor), length).astype(np.float32)


def _lesson(aspects: Aspects, span: Span, whiteners: dict[str, Whitener]) -> _Lesson:
    """The highest summits inside the span speak for it, and so do their windows."""
    assert span.start_s is not None and span.end_s is not None
    times_s, (lows, highs) = aspects.times_s, aspects.extents_hz.transpose(2, 0, 1)
    outside = np.maximum(span.start_s - times_s, times_s - span.end_s).clip(0)
    inside = outside == outside.min()
    in_band = inside & (highs > (span.low_hz or 0)) & (lows < (span.high_hz or np.inf))
    weights = (aspects.heights + 1e-3) ** 4 * (in_band if in_band.any() else inside)
    weights /= weights.sum()
    by_window = with_neighbours(weights.max(axis=1, keepdims=True) ** 0.5)
    directions = {
        name: unit(
            np.einsum(
                "wp,wps->s",
                weights if name in AT_SUMMITS else by_window,
                whiten(aspects.values[name]),
            )
        )
        for name, whiten in whiteners.items()
    }
    band = np.einsum("wp,wpe->e", weights, aspects.extents_hz)
    return _Lesson(directions, np.array([span.low_hz or 0, span.high_hz]) if span.high_hz else band)
