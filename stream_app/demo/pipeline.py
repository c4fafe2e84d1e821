"""Kafka, the worker, the stations and the page, started and stopped together."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from stream_app.dashboard.watching import watch_kafka
from stream_app.demo.score import Score, Station
from stream_app.demo.stations import Programme, playing
from stream_app.demo.worker import worker_process
from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection
from stream_app.kafka.consumer import ResultReader
from stream_app.kafka.embedded import add_topic
from stream_app.kafka.scratch import scratch_topics
from stream_app.kafka.topics import Topic
from stream_app.model.results import Result
from stream_app.model.store import save_model

SILENCE_S = 90.0


class Pipeline:
    """A worker runs one model, so each programme has its own worker and its own chunks topic."""

    def __init__(self, stack: ExitStack, connection: Connection, port: int) -> None:
        self._stack, self._connection = stack, connection
        self._folder = Path(stack.enter_context(TemporaryDirectory(prefix="stridula-demo-")))
        self._programmes: dict[str, Programme] = {}
        self._checks: list[Callable[[], None]] = []
        self._reader = stack.enter_context(ResultReader(connection))
        self.page = stack.enter_context(
            watch_kafka(connection, self._folder / "page", port=port)
        ).address

    def new_inlet(self, is_mock: bool) -> Connection:
        """With a chunks topic of its own, under a name by which the page finds it."""
        inlet = replace(self._connection, prefix=f"{self._connection.prefix}.more")
        if not is_mock:
            return self._stack.enter_context(scratch_topics(inlet, "chunks"))
        add_topic(inlet, Topic.CHUNKS)
        return inlet

    def play(self, programme: Programme, inlet: Connection) -> None:
        save_model(programme.model, path := self._folder / f"{len(self._checks)}.model")
        worker = worker_process(path, inlet, self._connection.prefix)
        self._checks.append(self._stack.enter_context(worker))
        self._programmes |= dict.fromkeys(programme.stations, programme)
        self._stack.enter_context(playing(inlet, programme))

    def follow(self, score: Score, seconds: float) -> Iterator[list[Station]]:
        """Score results until `seconds` after every worker's first; yield the stations heard."""
        score.stations = {name: Station(name) for name in self._programmes}
        heard_at, deadline = dict.fromkeys(self._programmes.values(), time.monotonic()), math.inf
        awaited = set(heard_at)
        while time.monotonic() < deadline:
            for check in self._checks:
                check()
            heard = []
            for record in self._reader.poll(0.1):
                programme = self._programmes[record.stream or ""]
                if isinstance(record, Result):
                    heard.append(score.add(record, programme.truth(record)))
                    heard_at[programme] = time.monotonic()
                    awaited.discard(programme)
                else:
                    score.detections[record.label] += not record.continues
            if not awaited:
                deadline = min(deadline, time.monotonic() + seconds)
            for programme, moment in heard_at.items():
                if (lull_s := time.monotonic() - moment) > SILENCE_S + 4 * programme.model.window_s:
                    raise StridulaError(f"no result came from the worker for {lull_s:.0f} s")
            yield heard
