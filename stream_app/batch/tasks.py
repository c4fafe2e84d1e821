"""Analysing one recording, or one part of a long one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path

from msgspec import Struct, structs

from features.arrays import Array
from stream_app.batch.analysis import Analysis
from stream_app.batch.formats import FORMATS
from stream_app.batch.orders import Event, Heard, Judge, Rows, Settings, printable
from stream_app.engine.replay import WHOLE, Part, Tally
from stream_app.errors import InputError
from stream_app.model.results import Detection, Result
from stream_app.recordings.audio import AudioFile
from stream_app.recordings.remarks import quoted
from stream_app.recordings.sources import open_recording
from stream_app.recordings.start_times import CLOCK_CHANGE, NO_START, NO_ZONE

ROWS_PER_MESSAGE = 512
BLOCKS_PER_REPORT = 32
UNUSED = "the model does not use"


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
    tallies: dict[int | None, Tally] = {}  # by channel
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

    model: Judge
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
        model, settings, path = self.model, self.settings, printable(task.path)
        source = open_recording(task.path, replace(settings.reading, expected_rate=model.rate))
        tallies: dict[int | None, Tally] = {}
        if not isinstance(source, AudioFile):
            analysis = Analysis(model, source, path)
            self._replay(analysis, task, send, tallies)
            heard, used = analysis.heard(), set(map(str.casefold, getattr(model, "channels", ())))
            if unused := [name for name in source.names if name.casefold() not in used]:
                heard.notes.append(f"{UNUSED} {quoted(unused)}")
            return Done(task.recording, task.number, task.weight, heard, tallies)
        each, weight = settings.reading.channel == "each", task.weight
        channels = source.by_channel() if each else [source]
        for audio in channels:
            meter = _Meter(audio, structs.replace(task, weight=task.weight / len(channels)), send)
            analysis = Analysis(model, meter, path, audio.channel if each else None)
            events = self._replay(analysis, task, send, tallies)
            weight -= meter.reported
            if not meter.reached:
                raise InputError(f"{task.path}: has a header but no audio")
            if settings.clips and events:
                from stream_app.batch.clip_cutting import write_clips

                write_clips(audio, events, settings.clips, settings.context_s)
        heard = Analysis(model, source, path).heard()
        if not source.start and {NO_ZONE, CLOCK_CHANGE}.isdisjoint(heard.notes):
            heard.notes.append(NO_START)
        heard = structs.replace(heard, stretches=[(0.0, meter.reached / source.rate)])
        return Done(task.recording, task.number, weight, heard, tallies)

    def _replay(
        self, analysis: Analysis, task: Task, send: Send, tallies: dict[int | None, Tally]
    ) -> list[Event]:
        """Send the rows, or add to `tallies`; and give the events."""
        settings, events = self.settings, []
        format = FORMATS[settings.format](self.model, settings)
        if settings.per == "file":
            tallies[analysis.channel] = analysis.tally(task.part)
        else:
            for records in batched(
                analysis.records(settings.per, task.part), ROWS_PER_MESSAGE, strict=False
            ):
                found = self._events(records, analysis)
                send(
                    Rows(task.recording, task.number, format.records(records), found, len(records))
                )
                events += found
        if settings.per != "event" and (settings.summary or settings.clips):
            for records in batched(
                analysis.records("event", task.part), ROWS_PER_MESSAGE, strict=False
            ):
                events += self._events(records, analysis)
            send(Rows(task.recording, task.number, b"", events, 0))
        return events

    def _events(self, records: Sequence[Result | Detection], analysis: Analysis) -> list[Event]:
        first_s = 0 if self.model.is_audio else analysis.coverage.first_s
        return [
            Event(
                round(one.start_s - first_s, 6),
                round(one.end_s - first_s, 6),
                one.label,
                one.confidence,
                one.continues,
                band=(one.low_hz or 0, one.high_hz) if one.high_hz else None,
                channel=analysis.channel,
            )
            for one in records
            if isinstance(one, Detection)
        ]
