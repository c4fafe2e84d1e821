"""Recordings through the engine, whole or in parts that can run side by side."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain, pairwise
from typing import Literal, Protocol, Self, runtime_checkable

import numpy as np
from msgspec.structs import replace

from features.arrays import Floats
from features.extractor import Extractor, Stretch
from stream_app.engine.coverage import Coverage
from stream_app.engine.engine import Engine
from stream_app.engine.recorder import Recorder, utc_time
from stream_app.engine.segment import cutting
from stream_app.engine.streams import Streams
from stream_app.engine.verdicts import Verdicts
from stream_app.errors import InputError
from stream_app.model.inputs import Audio, Chunk, Readings
from stream_app.model.model import Model
from stream_app.model.results import Detection, Result

_WINDOWS_AT_ONCE = 192
_SAMPLES_AT_ONCE = 1 << 22


@runtime_checkable
class Series(Protocol):
    """A sensor recording that may be too long to hold."""

    def batches(self) -> Iterator[Readings]: ...


type Source = Audio | Readings | Series


@dataclass(frozen=True)
class Part:
    """The windows from `first` up to `stop`, and the events that begin in them."""

    first: int = 0
    stop: int | None = None


@dataclass(frozen=True)
class Tally:
    """The evidence of a stretch's windows, and its first and last second."""

    evidence: Floats
    start_s: float = math.inf
    end_s: float = -math.inf

    def __add__(self, other: Self) -> Self:
        start_s, end_s = min(self.start_s, other.start_s), max(self.end_s, other.end_s)
        return type(self)(self.evidence + other.evidence, start_s, end_s)


WHOLE = Part()


def plan_parts(extractor: Extractor, source: Audio | Readings, seconds: float = 600) -> list[Part]:
    if isinstance(source, Readings):
        return [WHOLE]
    size = max(round(seconds / extractor.hop_s), 1)
    windows = extractor.windows_before(source.frames, source.rate)
    firsts = list(range(0, max(windows - size // 2, 1), size))
    return [Part(first, stop) for first, stop in zip(firsts, [*firsts[1:], None], strict=True)]


def replay(
    model: Model,
    source: Source,
    path: str,
    per: Literal["window", "event"] = "window",
    part: Part = WHOLE,
    coverage: Coverage | None = None,
) -> Iterator[Result | Detection]:
    """The records of all parts, one after another, are those of the whole recording.

    A `coverage` learns which stretches of a sensor recording had results.
    """
    coverage = None if model.is_audio else coverage
    engine = Engine(
        model, None, results=per == "window" or bool(coverage), detections=per == "event"
    )
    before, after = model.span, 0
    boundary_s = Recorder(model, None).boundary_s

    def begins_s(window: int) -> float:
        return (
            boundary_s(window * model.extractor.moments) if per == "event" else window * model.hop_s
        )

    if per == "event":
        every, lasted = cutting(model)
        before, after = before + lasted + 1, every + lasted + 2 * model.span
    low = begins_s(part.first) - 1e-5 if part.first else -math.inf
    high = math.inf if part.stop is None else begins_s(part.stop) - 1e-5
    read = Part(max(part.first - before, 0), None if part.stop is None else part.stop + after)
    # Where classes overlap, a detection may be complete before one that began earlier.
    wait_s = 2 * (after * model.hop_s + model.window_s) if model.is_audio else -math.inf
    waiting: list[Detection] = []
    for _ in feed(engine, source, path, read, coverage):
        results, detections = engine.drain()
        if coverage:
            for result in results:
                coverage.covered(result.start_s, result.end_s)
        if per == "window":
            yield from (result for result in results if low <= result.start_s < high)
        waiting += (one for one in detections if low <= one.start_s < high)
        if model.is_audio:
            waiting.sort(key=lambda one: (one.start_s, one.label))
        due_s = max((one.end_s for one in waiting), default=0) - wait_s
        yield from (one for one in waiting if one.start_s < due_s)
        waiting = [one for one in waiting if one.start_s >= due_s]
    yield from waiting


def tally(
    model: Model, source: Source, part: Part = WHOLE, coverage: Coverage | None = None
) -> Tally:
    streams, total = Streams(model), Tally(np.zeros(1))
    for _ in feed(streams, source, "", part, coverage):
        taken = streams.take()
        stretches: list[Stretch] = [stretch for _, stretch in taken if stretch]
        if stretches:
            evidence = model.whole_evidence(model.assess(model.extractor.describe(stretches)))
            total += Tally(evidence.sum(axis=0))
        for segment, stretch in taken:
            if coverage and stretch:
                last_s = (stretch.first + stretch.windows - 1) * model.hop_s
                start_s = (
                    segment.first / segment.rate if segment.padded else stretch.first * model.hop_s
                )
                coverage.covered(start_s, max(last_s, start_s) + model.window_s)
            total += Tally(
                0 * total.evidence, segment.first / segment.rate, segment.stop / segment.rate
            )
            segment.release()
    return total


def summarise(model: Model, tally: Tally, path: str, start: datetime | None) -> Result:
    """The T-step over a whole recording, whose first sample was taken at `start`."""
    if not tally.evidence[-1]:
        raise InputError(f"{path} has no unbroken stretch of {model.window_s:g} s to classify")
    verdicts = Verdicts(model, model.decide_whole(tally.evidence[None]))
    length_s = tally.end_s - tally.start_s
    return verdicts.result(
        0,
        path=path,
        start_s=round(tally.start_s, 6),
        end_s=round(tally.end_s, 6),
        start=start and utc_time(start.timestamp()),
        end=start and utc_time(start.timestamp() + length_s),
    )


def feed(
    streams: Streams, source: Source, path: str, part: Part, coverage: Coverage | None
) -> Iterator[None]:
    """Push the samples of `part`'s windows, pausing whenever there is a batch to drain."""
    if isinstance(source, Readings | Series):
        batches = iter([source]) if isinstance(source, Readings) else source.batches()
        yield from _feed_readings(streams, batches, path, coverage)
        return
    model, rate = streams.model, source.rate
    if not model.is_audio:
        raise InputError("this is sound, and the model was trained on sensor tables")
    offset = drained = model.extractor.window_start(part.first, rate)
    stop = None if part.stop is None else model.extractor.window_stop(part.stop - 1, rate)
    batch = model.extractor.window_start(_WINDOWS_AT_ONCE, rate)
    for block in source.blocks(offset, None if stop is None else stop + 1):
        samples = block[: None if stop is None else max(stop - offset, 0)]
        samples.flags.writeable = False  # so the engine need not copy it
        time = source.start and source.start + timedelta(seconds=offset / rate)
        streams.push(Chunk(stream=path, samples=samples, rate=rate, offset=offset, time=time))
        offset += len(block)
        if offset - drained >= min(batch, _SAMPLES_AT_ONCE // math.prod(block.shape[1:])):
            drained = offset
            yield
    if stop is None or offset <= stop:
        streams.push(Chunk(stream=path, samples=np.zeros(0), rate=rate, offset=offset, end=True))
    yield


def _feed_readings(
    streams: Streams, batches: Iterator[Readings], path: str, coverage: Coverage | None
) -> Iterator[None]:
    size = max(streams.model.extractor.hop_steps * _WINDOWS_AT_ONCE, 4096)
    pieces = (
        replace(batch, stream=path, times=batch.times[rows], values=batch.values[rows])
        for batch in batches
        for first in range(0, len(batch.times), size)
        for rows in [slice(first, first + size)]
    )
    for piece, following in pairwise(chain(pieces, [None])):
        assert piece
        if coverage:
            coverage.read(piece)
        streams.push(replace(piece, end=following is None))
        yield
        if coverage:
            coverage.told(streams.statuses(math.inf))
