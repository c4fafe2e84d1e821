"""Recordings through the engine, whole or in parts that can run side by side."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, Self

import numpy as np
from msgspec.structs import replace

from features.arrays import Floats
from features.extractor import Stretch
from stream_app.engine.engine import Engine
from stream_app.engine.grid import channel_columns, missing_channels
from stream_app.engine.recorder import Recorder, Verdicts, utc_time
from stream_app.engine.segment import cutting
from stream_app.engine.streams import Streams
from stream_app.errors import InputError
from stream_app.model.inputs import Audio, Chunk, Readings
from stream_app.model.model import Model
from stream_app.model.results import Detection, Result

_WINDOWS_AT_ONCE = 192
_SAMPLES_AT_ONCE = 1 << 22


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


def plan_parts(model: Model, source: Audio | Readings, seconds: float = 600) -> list[Part]:
    if isinstance(source, Readings):
        return [WHOLE]
    size = max(round(seconds / model.hop_s), 1)
    windows = model.extractor.windows_before(source.frames, source.rate)
    firsts = list(range(0, max(windows - size // 2, 1), size))
    return [Part(first, stop) for first, stop in zip(firsts, [*firsts[1:], None], strict=True)]


def replay(
    model: Model,
    source: Audio | Readings,
    path: str,
    per: Literal["window", "event"] = "window",
    part: Part = WHOLE,
) -> Iterator[Result | Detection]:
    """The records of all parts, one after another, are those of the whole recording."""
    engine = Engine(model, None, results=per == "window", detections=per == "event")
    before, after = model.span, 0
    begins_s = Recorder(model, None).boundary_s if per == "event" else lambda n: n * model.hop_s
    if per == "event":
        every, lasted = cutting(model)
        before, after = before + lasted + 1, every + lasted + model.span
    low = begins_s(part.first) - 1e-5 if part.first else -math.inf
    high = math.inf if part.stop is None else begins_s(part.stop) - 1e-5
    read = Part(max(part.first - before, 0), None if part.stop is None else part.stop + after)
    for _ in _feed(engine, source, path, read):
        results, detections = engine.drain()
        records: list[Result | Detection] = [*results, *detections]
        yield from (record for record in records if low <= record.start_s < high)


def tally(model: Model, source: Audio | Readings, part: Part = WHOLE) -> Tally:
    streams, total = Streams(model), Tally(np.zeros(1))
    for _ in _feed(streams, source, "", part):
        taken = streams.take()
        stretches: list[Stretch] = [stretch for _, stretch in taken if stretch]
        if stretches:
            evidence = model.assess(*model.extractor.describe(stretches)).evidence
            total += Tally(evidence.sum(axis=0))
        for segment, _stretch in taken:
            total += Tally(
                0 * total.evidence, segment.first / segment.rate, segment.stop / segment.rate
            )
            segment.release()
    return total


def summarise(model: Model, tally: Tally, path: str, start: datetime | None) -> Result:
    """The T-step over a whole recording, whose first sample was taken at `start`."""
    if not tally.evidence[-1]:
        raise InputError(f"{path} has no unbroken stretch of {model.window_s:g} s to classify")
    verdicts = Verdicts(model, model.decide(tally.evidence[None], model.file_calibration))
    length_s = tally.end_s - tally.start_s
    return verdicts.result(
        0,
        path=path,
        start_s=round(tally.start_s, 6),
        end_s=round(tally.end_s, 6),
        start=start and utc_time(start.timestamp()),
        end=start and utc_time(start.timestamp() + length_s),
    )


def _feed(streams: Streams, source: Audio | Readings, path: str, part: Part) -> Iterator[None]:
    """Push the samples of `part`'s windows, pausing whenever there is a batch to drain."""
    if isinstance(source, Readings):
        yield from _feed_readings(streams, replace(source, stream=path))
        return
    model, rate = streams.model, source.rate
    if not model.is_audio:
        raise InputError("this is sound, and the model was trained on sensor tables")
    offset = drained = model.extractor.window_start(part.first, rate)
    stop = None if part.stop is None else model.extractor.window_stop(part.stop - 1, rate)
    batch = min(model.extractor.window_start(_WINDOWS_AT_ONCE, rate), _SAMPLES_AT_ONCE)
    for block in source.blocks(offset, None if stop is None else stop + 1):
        samples = block[: None if stop is None else max(stop - offset, 0)]
        samples.flags.writeable = False  # so the engine need not copy it
        time = source.start and source.start + timedelta(seconds=offset / rate)
        streams.push(Chunk(stream=path, samples=samples, rate=rate, offset=offset, time=time))
        offset += len(block)
        if offset - drained >= batch:
            drained = offset
            yield
    if stop is None or offset <= stop:
        streams.push(Chunk(stream=path, samples=np.zeros(0), rate=rate, offset=offset, end=True))
    yield


def _feed_readings(streams: Streams, readings: Readings) -> Iterator[None]:
    model = streams.model
    if None in channel_columns(model.channels, readings.names):
        raise missing_channels(model.channels, readings.names)
    batch = max(model.extractor.hop_steps * _WINDOWS_AT_ONCE, 4096)
    for first in range(0, len(readings.times), batch):
        rows = slice(first, first + batch)
        end = first + batch >= len(readings.times)
        streams.push(
            replace(readings, times=readings.times[rows], values=readings.values[rows], end=end)
        )
        yield
