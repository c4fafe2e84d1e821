"""One run over many recordings: results are gathered as they come and written in order."""

import operator
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path

from stream_app.batch import schedule
from stream_app.batch.analysis import OTHER_RATE, file_result
from stream_app.batch.formats import FORMATS
from stream_app.batch.hourly import HourlySummary
from stream_app.batch.journal import Journal
from stream_app.batch.orders import Heard, Judge, Rows, Settings, printable, whole_events
from stream_app.batch.outputs import Output
from stream_app.batch.tasks import UNUSED, Analyst, Done, Progress, Task
from stream_app.errors import InputError
from stream_app.recordings.remarks import Remarks
from stream_app.recordings.start_times import NO_START, NO_ZONE

# These hold for every file of a recorder, so they are counted and not repeated.
COMMON_NOTES = (OTHER_RATE, NO_ZONE, NO_START, UNUSED)


@dataclass(frozen=True)
class Listener:
    """Hears how a run is going. `progress` is given the share of the work done."""

    progress: Callable[[float], None] = lambda _share: None
    skipped: Callable[[str], None] = lambda _message: None
    note: Callable[[str], None] = lambda _message: None


@dataclass
class Report:
    """`recordings` counts those classified, including the `resumed` ones of an earlier attempt."""

    recordings: int = 0
    resumed: int = 0
    seconds: float = 0
    results: int = 0
    skipped: list[str] = field(default_factory=list)


@dataclass
class _Recording:
    path: Path
    stamp: str
    weight: int
    number: int | None  # in the journal
    resumed: bool
    settled: bool
    failed: bool = False
    parts: int = 1
    done: list[Done] = field(default_factory=list)


class Run:
    def __init__(
        self, model: Judge, settings: Settings, journal: Journal, output: Output, listener: Listener
    ) -> None:
        self._model, self._settings, self._journal = model, settings, journal
        self._output, self._listener = output, listener
        self.report, self.hourly = Report(), HourlySummary(model.classes)
        self._waiting: deque[_Recording] = deque()
        self._active: dict[int, _Recording] = {}
        self._written: list[int] = []
        self._common_notes = Remarks()
        self._weight = self._weight_done = 0.0

    def classify(self, paths: Sequence[Path], jobs: int | None) -> None:
        self._waiting.extend(map(self._look_up, paths))
        to_do = [recording for recording in self._waiting if not recording.resumed]
        if resumed := len(paths) - len(to_do):
            self._listener.note(f"resuming with {resumed:,} of {len(paths):,} recordings finished")
        self._weight = sum(recording.weight for recording in to_do)
        self._write_settled()
        analyst = Analyst(self._model, self._settings)
        if (processes := schedule.count_processes(self._weight, jobs)) == 1:
            for task in self._tasks(to_do, split=False):
                analyst(task, self._receive)
        else:
            from stream_app.batch.pool import run_in_processes

            batches = schedule.in_batches(self._tasks(to_do, split=True))
            run_in_processes(analyst, batches, processes, self._receive, self._crashed)
        self._output.close(self._journal, self._written)
        for note in self._common_notes:
            self._listener.note(note)

    def _look_up(self, path: Path) -> _Recording:
        try:
            status = path.stat()
            size, stamp = status.st_size, f"{status.st_size} {status.st_mtime_ns}"
        except OSError:  # its task will name the cause
            size, stamp = 0, ""
        number = self._journal.finished(path, stamp)
        resumed = number is not None
        return _Recording(path, stamp, schedule.weigh(path, size), number, resumed, resumed)

    def _tasks(self, recordings: list[_Recording], split: bool) -> Iterator[Task]:
        for recording in recordings:
            recording.number = self._journal.begin(recording.path, recording.stamp)
            self._active[recording.number] = recording
            whole = Task(recording.number, recording.path, recording.weight)
            tasks = schedule.split(self._model, whole, self._settings.reading) if split else [whole]
            recording.parts = len(tasks)
            yield from tasks

    def _crashed(self, task: Task) -> None:
        problem = "the process reading it was stopped, by damage in the file or a lack of memory"
        self._receive(
            Done(
                task.recording, task.number, task.weight, error=f"{printable(task.path)}: {problem}"
            )
        )

    def _receive(self, message: Rows | Progress | Done) -> None:
        if isinstance(message, Rows):
            self._journal.add(message)
            return
        self._weight_done += message.weight
        self._listener.progress(min(1, self._weight_done / self._weight))
        if isinstance(message, Done):
            recording = self._active[message.recording]
            recording.done.append(message)
            if len(recording.done) == recording.parts:
                self._settle(message.recording, self._active.pop(message.recording))
                self._write_settled()

    def _settle(self, number: int, recording: _Recording) -> None:
        parts = sorted(recording.done, key=lambda done: done.part)
        recording.done, recording.settled = [], True
        try:
            self._finish(number, parts)
        except InputError as error:
            recording.failed = True
            self.report.skipped.append(str(error))
            self._listener.skipped(str(error))

    def _finish(self, number: int, parts: list[Done]) -> None:
        if errors := [part.error for part in parts if part.error]:
            raise InputError(errors[0])
        heard = Heard.of_parts([part.heard for part in parts if part.heard])
        if self._settings.per == "file":
            results = [
                file_result(self._model, reduce(operator.add, tallies), heard, channel)
                for channel in parts[0].tallies
                for tallies in [[part.tallies[channel] for part in parts]]
            ]
            text = FORMATS[self._settings.format](self._model, self._settings).records(results)
            self._journal.add(Rows(number, 0, text, [], len(results)))
        self._journal.finish(number, heard)

    def _write_settled(self) -> None:
        while self._waiting and self._waiting[0].settled:
            recording = self._waiting.popleft()
            if recording.number is not None and not recording.failed:
                self._account(recording.number, recording.resumed)
                self._output.add(self._journal, recording.number, recording.path, recording.resumed)
                self._written.append(recording.number)

    def _account(self, number: int, resumed: bool) -> None:
        heard, report = self._journal.heard(number), self.report
        report.recordings += 1
        report.resumed += resumed
        report.seconds += heard.seconds
        events = whole_events(self._journal.events(number))
        of_events = FORMATS[self._settings.format].of_events
        report.results += len(events) if of_events else self._journal.count(number)
        if self._settings.summary:
            self.hourly.add(heard, events)
        for note in heard.notes:
            if note.startswith(COMMON_NOTES):
                self._common_notes(heard.path, note)
            else:
                self._listener.note(f"{heard.path}: {note}")
