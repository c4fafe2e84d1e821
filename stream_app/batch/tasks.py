"""Analysing one recording, or one part of a long one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from msgspec import Struct

from features.arrays import Array
from features.sensors.extractor import SensorExtractor
from stream_app.batch.formats import FORMATS
from stream_app.batch.orders import Event, Heard, Rows, Settings, printable
from stream_app.engine.grid import longest_hole
from stream_app.engine.replay import WHOLE, Part, Tally, replay, tally
from stream_app.errors import InputError
from stream_app.model.inputs import Audio, Readings
from stream_app.model.model import Model
from stream_app.model.results import Detection, Result
from stream_app.recordings.audio import AudioFile
from stream_app.recordings.sources import open_source

ROWS_PER_MESSAGE = 512
BLOCKS_PER_REPORT = 32
OTHER_RATE = "its sample rate is"


class Task(Struct, frozen=True):
    """Part `number` of `parts`. `weight` is its share of the run's work, in any unit."""

    recording: int
    path: Path
    weight: float
    part: Part = WHOLE
    number: int = 0
    parts: int = 1


class Progress(Struct, frozen=True):
    weight: float


class Done(Struct, frozen=True):
    """A task's last message: `heard` up to its end, or else an `error`."""

    recording: int
    part: int
    weight: float
    heard: Heard | None = None
    tally: Tally | None = None
    error: str | None = None


Send = Callable[[Rows | Progress | Done], None]


class _Meter:
    """An `Audio` that reports progress, and finds the length that a header may only estimate."""

    def __init__(self, audio: AudioFile, task: Task, send: Send) -> None:
        self.rate, self.frames, self.start = audio.rate, audio.frames, audio.start
        self.reached, self.reported = 0, 0.0
        self._audio, self._task, self._send = audio, task, send

    def blocks(self, first: int = 0, stop: int | None = None) -> Iterator[Array]:
        for count, block in enumerate(self._audio.blocks(first, stop), 1):
            first += len(block)
            self.reached = max(self.reached, first)
            if count % BLOCKS_PER_REPORT == 0 and self._task.parts == 1:
                done = self._task.weight * min(1, self.reached / max(1, self.frames))
                self._send(Progress(done - self.reported))
                self.reported = done
            yield block


@dataclass(frozen=True)
class Analyst:
    """Does tasks, in whichever process it is called."""

    model: Model
    settings: Settings

    def __call__(self, task: Task, send: Send) -> None:
        try:
            done = self._analyse(task, send)
        except InputError as error:
            named = str(error).startswith(str(task.path))
            problem = str(error) if named else f"{task.path}: {error}"
            done = Done(task.recording, task.number, task.weight, error=printable(problem))
        send(done)

    def _analyse(self, task: Task, send: Send) -> Done:
        settings = self.settings
        source = open_source(task.path, channel=settings.channel, timezone=settings.timezone)
        if isinstance(source, Readings):
            counted, _ = self._replay(source, task, send)
            return Done(
                task.recording, task.number, task.weight, self._heard_of(source, task.path), counted
            )
        meter = _Meter(source, task, send)
        counted, events = self._replay(meter, task, send)
        if not meter.reached:
            raise InputError(f"{task.path}: has a header but no audio")
        if settings.clips and events:
            from stream_app.batch.clip_cutting import write_clips

            write_clips(source, events, settings.clips, settings.context_s)
        heard = Heard(
            path=printable(task.path),
            rate=source.rate,
            start=source.start,
            stretches=[(0.0, meter.reached / source.rate)],
            notes=[*source.notes, *_rate_notes(source.rate, self.model.rate)],
        )
        return Done(task.recording, task.number, task.weight - meter.reported, heard, counted)

    def _replay(
        self, source: Audio | Readings, task: Task, send: Send
    ) -> tuple[Tally | None, list[Event]]:
        settings, path = self.settings, printable(task.path)
        format = FORMATS[settings.format](self.model, settings)
        first_s = float(source.times[0]) if isinstance(source, Readings) else 0.0
        counted, events = None, []
        if settings.per == "file":
            counted = tally(self.model, source, task.part)
        else:
            for records in _batches(replay(self.model, source, path, settings.per, task.part)):
                found = _events(records, first_s)
                text = format.records(records)
                send(Rows(task.recording, task.number, text, found, len(records)))
                events += found
        if settings.per != "event" and (settings.summary or settings.clips):
            for records in _batches(replay(self.model, source, path, "event", task.part)):
                events += _events(records, first_s)
            send(Rows(task.recording, task.number, b"", events, 0))
        return counted, events

    def _heard_of(self, readings: Readings, path: Path) -> Heard:
        times = np.sort(readings.times) - readings.times[0]
        step = 1 / self.model.rate
        assert isinstance(self.model.extractor, SensorExtractor)  # or replay would have refused
        holes = np.flatnonzero(np.diff(times) > (longest_hole(self.model.extractor) + 0.01) * step)
        starts, ends = times[np.r_[0, holes + 1]], times[np.r_[holes, -1]] + step
        if (ends - starts).max() < self.model.window_s and len(starts) > 1:
            raise InputError(
                f"{path}: has no unbroken {self.model.window_s:g} s at about {self.model.rate:g} "
                "readings a second; if its times are not seconds, name the column like time_ms"
            )
        return Heard(
            path=printable(path),
            rate=self.model.rate,
            start=readings.first_time,
            stretches=list(zip(starts.tolist(), ends.tolist(), strict=True)),
            notes=[],
        )


def _rate_notes(rate: float, model_rate: float) -> list[str]:
    if rate == model_rate:
        return []
    limit = f"above {min(rate, model_rate) / 2:,g} Hz"
    loss = f"the model does not hear {limit}" if rate > model_rate else f"has no sound {limit}"
    return [
        f"{OTHER_RATE} {rate:,g} Hz and the model's is {model_rate:,g} Hz; "
        f"it is analysed at its own rate, without resampling, and {loss}"
    ]


def _batches(records: Iterator[Result | Detection]) -> Iterator[list[Result | Detection]]:
    return iter(lambda: list(islice(records, ROWS_PER_MESSAGE)), [])


def _events(records: list[Result | Detection], first_s: float) -> list[Event]:
    return [
        Event(
            round(record.start_s - first_s, 6),
            round(record.end_s - first_s, 6),
            record.label,
            record.confidence,
            record.continues,
        )
        for record in records
        if isinstance(record, Detection)
    ]
