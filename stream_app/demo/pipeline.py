"""Kafka, the worker, the stations and the page, started and stopped together."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from stream_app.dashboard.server import open_page
from stream_app.demo.score import Score, Station
from stream_app.demo.stations import Programme, playing
from stream_app.demo.worker import worker_process
from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection
from stream_app.kafka.consumer import ResultReader
from stream_app.model.inputs import Example
from stream_app.model.model import Model
from stream_app.model.results import Result
from stream_app.model.store import save_model

SILENCE_S = 90.0


@dataclass
class Pipeline:
    page: str
    window_s: float
    reader: ResultReader
    programme: Programme
    check_worker: Callable[[], None]

    def follow(self, score: Score, seconds: float) -> Iterator[list[Station]]:
        """Score results for `seconds` from the first, and keep yielding the stations heard from."""
        heard_at, deadline = time.monotonic(), math.inf
        while time.monotonic() < deadline:
            self.check_worker()
            heard = []
            for record in self.reader.poll(0.1):
                if isinstance(record, Result):
                    heard.append(score.add(record, self.programme.truth(record)))
                else:
                    score.detections += not record.continues
            if heard:
                heard_at = time.monotonic()
                deadline = min(deadline, heard_at + seconds)
            elif (silence_s := time.monotonic() - heard_at) > SILENCE_S + 4 * self.window_s:
                raise StridulaError(f"no result came from the worker for {silence_s:.0f} s")
            yield heard


@contextmanager
def open_pipeline(
    connection: Connection, model: Model, held_out: Sequence[Example], port: int
) -> Iterator[Pipeline]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="stridula-demo-")))
        save_model(model, model_path := folder / "demo.model")
        check_worker = stack.enter_context(worker_process(model_path, connection))
        page = stack.enter_context(open_page(connection, folder / "page", port=port))
        reader = stack.enter_context(ResultReader(connection))
        programme = Programme(held_out, model.window_s, (model.span - 1) * model.hop_s)
        stack.enter_context(playing(connection, programme))
        yield Pipeline(page, model.window_s, reader, programme, check_worker)
