"""From the messages of one assignment of partitions to the messages that answer them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

import msgspec

from stream_app.capture.sink import MAX_NAME_BYTES
from stream_app.engine.engine import Engine
from stream_app.errors import InputError
from stream_app.kafka.copies import Copies, Origin, origin_of
from stream_app.kafka.messages import Headers, Rejection, decode, encode
from stream_app.kafka.topics import Topic
from stream_app.model.inputs import Outcome, Position
from stream_app.model.model import Model
from stream_app.model.results import MESSAGE_VERSION, Record, Status
from stream_app.worker.acks import Ledger
from stream_app.worker.idle import IdleRuns, end_marker
from stream_app.worker.metrics import IGNORED, REJECTED, Metrics
from stream_app.worker.reports import Reports
from stream_app.worker.settings import WorkerSettings

_MESSAGES_AT_ONCE = 250  # however short, each may complete a window, which takes memory
_to_json = msgspec.json.Encoder().encode


class Incoming(Protocol):
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    headers: Headers


class Outgoing(NamedTuple):
    topic: str
    value: bytes
    key: bytes | None
    partition: int = -1  # by the key
    headers: Headers = ()


class Processor:
    """A thin loop around the engine. It knows no Kafka client: output goes to `send`."""

    def __init__(
        self,
        model: Model,
        source: str,
        settings: WorkerSettings,
        metrics: Metrics,
        send: Callable[[Outgoing], None],
        ledger: Ledger | None = None,
    ) -> None:
        self._engine = Engine(model, topic=source)
        self._ledger = ledger or Ledger()
        self._idle = IdleRuns(settings.idle_timeout, settings.max_streams)
        self._source = source
        self._settings = settings
        self._metrics = metrics
        self._send = send
        self._copies, self._reports = Copies(), Reports(metrics)

    def process(self, messages: Sequence[Incoming]) -> None:
        """Classify a batch, in which each partition's messages are in order."""
        outcomes: Counter[str] = Counter()
        for first in range(0, len(messages), _MESSAGES_AT_ONCE):
            outcomes.update(map(self._push, messages[first : first + _MESSAGES_AT_ONCE]))
            self._drain()
            self._enforce_limit()
        for outcome, count in outcomes.items():
            self._metrics.messages.labels(outcome).inc(count)

    def checkpoint(self, elapsed_s: float) -> dict[int, int]:
        """Mark idle runs; give the offsets to commit once all that was sent is delivered.

        `elapsed_s` is the time since the last call in which a chunk could have arrived.
        """
        runs = list(self._engine.open_runs())
        for run, cause in self._idle.due(runs, elapsed_s):
            # Through the log, so that a worker that reads this stretch again does the same.
            key, value, headers = encode(end_marker(run))
            self._send(Outgoing(self._source, value, key, run.partition, headers))
            self._metrics.closings.labels(cause).inc()
        offsets = self._ledger.ackable(runs)
        self._metrics.open_streams.set(len(runs))
        held = sum(self._ledger.next_offsets.values()) - sum(offsets.values())
        self._metrics.held_messages.set(held)
        statuses = self._engine.statuses(elapsed_s)
        self._publish(Topic.STATUS, statuses)
        self._reports.update(statuses, elapsed_s)
        return offsets

    def forget(self, partition: int) -> None:
        """Drop the runs of a partition whose offsets have begun again."""
        for run in list(self._engine.open_runs()):
            if run.partition == partition:
                self._engine.forget(run.stream, run.run, partition)

    def _push(self, message: Incoming) -> str:
        position = Position(message.partition, message.offset)
        self._ledger.note_read(*position)
        origin = origin_of(message.headers) if self._settings.topic else None
        if origin and self._copies.is_repeat(message.partition, origin):
            return Outcome.REPEAT
        try:
            if origin and origin.problem:
                raise InputError(origin.problem)
            item = decode(message.key, message.value, message.headers, position)
        except InputError as error:
            stream = self._reject(message, origin, str(error))
            self._engine.vigil.rejected(stream or self._source, str(error))
            return REJECTED
        is_open = self._engine.is_open(item.stream, item.run, message.partition)
        try:
            outcome = self._engine.push(self._ledger.marked(item, is_open))  # type: ignore[type-var]
        except InputError as error:
            if origin:
                return IGNORED  # a user's topic holds other things too; a status tells of them
            self._reject(message, origin, str(error))
            return REJECTED
        self._idle.note(item, message.partition)
        return outcome

    def _reject(self, message: Incoming, origin: Origin | None, reason: str) -> str | None:
        """Give the stream's name, if the message has one."""
        key = message.key and message.key[:MAX_NAME_BYTES]
        topic, place = (origin.topic, origin) if origin else (self._source, message)
        rejection = Rejection(
            version=MESSAGE_VERSION,
            id=f"{topic}/{place.partition}/{place.offset}",
            reason=reason[:1000],
            stream=key.decode(errors="replace") if key else None,
            topic=topic,
            partition=place.partition,
            offset=place.offset,
        )
        rejected = Topic.REJECTED.under(self._settings.output_prefix)
        self._send(Outgoing(rejected, _to_json(rejection), key))
        self._reports.rejected(rejection)
        return rejection.stream

    def _drain(self) -> None:
        output = self._engine.drain()
        self._publish(Topic.MEMBERSHIPS, output.results)
        self._publish(Topic.DETECTIONS, output.detections)
        self._metrics.windows.inc(len(output.results))
        self._metrics.detections.inc(len(output.detections))

    def _publish(self, topic: Topic, records: Iterable[Record | Status]) -> None:
        name = topic.under(self._settings.output_prefix)
        for record in records:
            self._send(Outgoing(name, _to_json(record), (record.stream or "").encode()))

    def _enforce_limit(self) -> None:
        """End markers queue behind a backlog, and memory cannot wait for them."""
        excess = self._engine.n_open - 2 * self._settings.max_streams
        if excess > 0:
            for run in list(islice(self._engine.open_runs(), excess)):
                self._engine.push(end_marker(run))
            self._metrics.closings.labels("forced").inc(excess)
            self._drain()
