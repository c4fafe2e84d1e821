"""A station's loop: from the inbox, through the engine, to the history and the outbox."""

import logging
import sqlite3
import time
from collections import deque
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from stream_app.dashboard.hub import Hub
from stream_app.engine.engine import Engine, OpenRun
from stream_app.errors import InputError
from stream_app.model.inputs import Samples
from stream_app.model.reloading import ModelFile
from stream_app.model.results import Detection
from stream_app.station.buffer import SampleBuffer
from stream_app.station.inbox import End, Inbox
from stream_app.station.outbox import Outbox
from stream_app.worker.idle import IdleRuns, end_marker

IDLE_S = 60.0  # as a worker's default
MAX_OPEN_RUNS = 1000
MAX_UNSTORED = 10_000  # detections that wait in memory while the disk is full
_CONTEXT_S = 30.0  # a detection's longest piece, with its pre-roll, and room to spare
_STORED_AT_ONCE = 200

log = logging.getLogger(__name__)


class Classifying:
    def __init__(
        self, model_file: ModelFile, hub: Hub, buffer: SampleBuffer, outbox: Outbox | None
    ) -> None:
        self._model_file, self._hub, self._buffer, self._outbox = model_file, hub, buffer, outbox
        self._engine = Engine(model_file.model)
        self._idle = IdleRuns(IDLE_S, MAX_OPEN_RUNS)
        self._unstored: deque[Detection] = deque()
        self._dropped = 0
        self._is_disk_full = False
        self._told: dict[str, str] = {}

    def run(self, inbox: Inbox) -> None:
        """Go on until the inbox is closed and empty."""
        try:
            before = time.monotonic()
            while (batch := inbox.take()) is not None:
                now = time.monotonic()
                self._step(batch, now - before)
                inbox.done(is_stored=not self._unstored)
                before = now
            self._end(list(self._engine.open_runs()))
            self._store()
            if lost := self._dropped + len(self._unstored):
                inbox.fail(f"{lost} detections were lost, as the disk was full")
        except BaseException as error:
            inbox.fail(f"classifying has stopped ({error!r})")
            raise

    def _step(self, batch: list[Samples | End], elapsed_s: float) -> None:
        if self._model_file.refresh():  # each model has its part of every open run
            self._end(list(self._engine.open_runs()))
            self._engine = Engine(self._model_file.model)
        problem = self._model_file.problem
        self._hub.report(self._model_file, problem and f"Model: {problem}.")
        ended = set()
        for item in batch:
            if isinstance(item, End):
                ended.add(item)
            else:
                self._push(item)
        self._drain()
        runs = list(self._engine.open_runs())
        self._end([run for run in runs if (run.stream, run.run) in ended])
        # A recording that waits for the disk is not idle.
        self._end([run for run, _ in self._idle.due(runs, 0 if self._unstored else elapsed_s)])
        statuses = self._engine.statuses(elapsed_s)
        self._hub.add_statuses(statuses)
        for status in statuses:
            self._tell(status.stream, status.reason)
        if self._outbox:
            self._outbox.add((), statuses)
        self._store()
        model = self._engine.model
        self._buffer.trim(_CONTEXT_S + 2 * (model.window_s + model.span * model.hop_s))

    def _push(self, piece: Samples) -> None:
        self._buffer.add(piece)
        try:
            self._engine.push(piece)
            self._idle.note(piece, 0)
        except InputError as error:
            self._tell(piece.stream, str(error))

    def _tell(self, stream: str, news: str) -> None:
        """Log what is new about a stream."""
        if self._told.get(stream) != news:
            log.warning("%s: %s", stream, news)
            if len(self._told) > MAX_OPEN_RUNS:
                self._told.clear()
            self._told[stream] = news

    def _end(self, runs: list[OpenRun]) -> None:
        for run in runs:
            self._engine.push(end_marker(run))
        self._drain()

    def _drain(self) -> None:
        results, detections = self._engine.drain()
        self._hub.add_results(results)
        if self._outbox:
            self._outbox.add(results, ())
        # No topic holds these samples.
        self._unstored.extend(replace(detection, chunks=None) for detection in detections)

    def _store(self) -> None:
        try:
            while batch := list(islice(self._unstored, _STORED_AT_ONCE)):
                numbers = self._hub.add_detections(batch)
                for _ in batch:
                    self._unstored.popleft()
                # Now, for a recording may outrun the hub, which also tells of clips that fail.
                with suppress(OSError, sqlite3.OperationalError):
                    for number in numbers:
                        self._hub.history.keep_clip(number, self._buffer)
            problem = None
        except sqlite3.OperationalError as error:
            while len(self._unstored) > MAX_UNSTORED:
                self._unstored.pop()
                self._dropped += 1
            problem = (
                f"Detections cannot be stored ({error}): free some disk space. "
                f"{len(self._unstored)} wait in memory, and {self._dropped} are lost."
            )
        self._hub.report(self, problem)
        if bool(problem) != self._is_disk_full:
            self._is_disk_full = bool(problem)
            log.warning(problem or f"Detections are stored again; {self._dropped} were lost.")
