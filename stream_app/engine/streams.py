"""The open runs of many streams, and the windows that they have completed."""

from collections.abc import Iterator
from typing import NamedTuple

from features.extractor import Stretch
from stream_app.engine.readings_run import ReadingsRun
from stream_app.engine.runs import ChunkRun
from stream_app.engine.samples import check_rate, prepared, prepared_readings
from stream_app.engine.segment import RunKey, Segment
from stream_app.engine.vigil import Vigil
from stream_app.errors import InputError
from stream_app.model.inputs import Chunk, Outcome, Position, Readings
from stream_app.model.model import Model
from stream_app.model.results import Status

_NOWHERE = Position(0, 0)


class OpenRun(NamedTuple):
    """`held_from` is the oldest log offset that this run's future results depend on."""

    stream: str
    run: str
    partition: int
    rate: float
    next_offset: int
    last_position: int
    held_from: int


class Streams:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.vigil = Vigil(model)
        self._runs: dict[RunKey, ChunkRun | ReadingsRun] = {}
        self._fed: dict[RunKey, ReadingsRun] = {}
        self._ready: dict[Segment, None] = {}

    @property
    def n_open(self) -> int:
        return len(self._runs)

    def is_open(self, stream: str, run: str, partition: int) -> bool:
        return (stream, run, partition) in self._runs

    def push(self, message: Chunk | Readings) -> Outcome:
        """Take in one message. One that this model cannot use raises and changes no result."""
        partition, position = message.position or _NOWHERE
        key = RunKey(message.stream, message.run, partition)
        before = self._progress(key)
        try:
            if isinstance(message, Chunk):
                outcome = self._push_chunk(key, message, position)
                ends = self._progress(key) == message.offset + len(message.samples)
            else:
                outcome, ends = self._push_readings(key, message, position), key in self._runs
        except InputError as error:
            self.vigil.rejected(message.stream, str(error))
            raise
        if message.end and ends:
            self._runs.pop(key).close()
        elif self._progress(key) != before:
            self._runs[key] = self._runs.pop(key)
            self._runs[key].last_position = position
        return outcome

    def statuses(self, elapsed_s: float) -> list[Status]:
        """What there is to say of streams whose results are lacking, poorer, or whole again.

        Call it after a drain, with the seconds since the last call; at a file's end, infinity.
        """
        return self.vigil.statuses(elapsed_s)

    def open_runs(self) -> Iterator[OpenRun]:
        """The longest without progress first. Offsets are right only just after a drain."""
        for key, run in list(self._runs.items()):
            yield OpenRun(*key, run.rate, run.next_offset, run.last_position, run.held_from())

    def forget(self, stream: str, run: str, partition: int) -> None:
        """Drop a run without its last results."""
        self._runs.pop(RunKey(stream, run, partition), None)

    def take(self) -> list[tuple[Segment, Stretch | None]]:
        """The segments that have new windows or have ended, in the order in which they did."""
        for key, run in self._fed.items():
            if self._runs.get(key) is run:
                run.catch_up()
        self._fed.clear()
        taken = [(segment, segment.take()) for segment in self._ready]
        self._ready.clear()
        for segment, stretch in taken:
            has_history = segment.next_window - segment.first_window >= self.model.span
            if stretch and (segment.start_known or has_history):
                self.vigil.answered(segment.key.stream, stretch.samples)
        return taken

    def _progress(self, key: RunKey) -> int | None:
        run = self._runs.get(key)
        return run.next_offset if run else None

    def _push_chunk(self, key: RunKey, chunk: Chunk, position: int) -> Outcome:
        if not len(chunk.samples):
            return Outcome.CONTINUED
        check_rate(self.model.extractor, chunk.rate)
        if chunk.offset < 0:
            raise InputError("the offset is negative")
        samples = prepared(self.model.extractor, chunk.samples, chunk.names)
        if samples.base is not None and samples.flags.writeable:
            samples = samples.copy()  # the caller may fill its buffer again before the next drain
        run = self._runs.get(key)
        if not isinstance(run, ChunkRun):
            run = self._open(ChunkRun(self.model, key, self._ready.setdefault))
        outcome = run.push(chunk, samples, position)
        self.vigil.heard_chunk(chunk, outcome)
        return outcome

    def _push_readings(self, key: RunKey, readings: Readings, position: int) -> Outcome:
        if not len(readings.times):
            return Outcome.CONTINUED
        steps, values = prepared_readings(self.model.extractor, readings)
        run = self._runs.get(key)
        if not isinstance(run, ReadingsRun):
            from_origin = readings.start or position == 0  # nothing precedes a log's first message
            run = self._open(ReadingsRun(self.model, key, self._ready.setdefault, from_origin))
        self._fed[key] = run
        outcome = run.push(steps, values, readings.utc, position)
        self.vigil.heard_readings(readings, values, outcome)
        return outcome

    def _open[R: (ChunkRun, ReadingsRun)](self, run: R) -> R:
        self._runs[run.key] = run
        return run
