"""Delivering chunks and readings to Kafka, in order, through outages of the broker."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import NamedTuple, Self

from confluent_kafka import KafkaError, KafkaException, Producer

from stream_app.capture.sink import SinkError, end_marker
from stream_app.errors import StridulaError
from stream_app.kafka import messages
from stream_app.kafka.connection import Connection
from stream_app.kafka.topics import (
    BROKER_TIME,
    PRODUCER_CONFIG,
    BrokerUnreachable,
    Topic,
    TopicKeeper,
    layouts,
    partition_of,
)
from stream_app.model.inputs import Chunk, Readings

FIRST_CONTACT_S = 20.0
_PURGE_S = 5.0
_PURGED = KafkaError._PURGE_QUEUE, KafkaError._PURGE_INFLIGHT
_MESSAGE_OVERHEAD = 1024  # what a queued message costs beside its value
_MOST_BYTES_FOR_SEND = 8 * 2**20
_NO_QUEUE_LIMIT = {  # Sender bounds the queue itself
    "queue.buffering.max.kbytes": 2**31 - 1,
    "queue.buffering.max.messages": 2**31 - 1,
}

log = logging.getLogger(__name__)


class _Queued(NamedTuple):
    number: int
    stream: str
    run: str
    end: bool
    message: messages.Message


class DeliveryError(SinkError):
    """Something that was handed to a `Sender` has not reached Kafka."""


class Sender:
    """Writes to the chunks topic, from any number of threads. Use it as a context manager.

    Up to `buffer_mb` of messages wait in memory for the broker. Whoever waits for room or for
    delivery gives up when Kafka has taken nothing for `patience_s`.

    A run stays in the partition where it began, or it would be cut when partitions are added.
    """

    def __init__(
        self, connection: Connection, *, buffer_mb: float = 256, patience_s: float = 120
    ) -> None:
        self.delivered = 0
        self.lost: Counter[str] = Counter()  # messages dropped or refused, by stream
        self.connection = connection
        self.topic = Topic.CHUNKS.under(connection.prefix)
        self._limit = buffer_mb * 2**20
        self._patience_s = patience_s
        self._changed = threading.Condition()  # guards everything below
        self._pending: Counter[str] = Counter()
        self._pending_bytes = 0
        self._early: list[_Queued] = []  # until connected
        self._numbers = count()
        self._n_partitions = 0
        self._partitions: dict[tuple[str, str], int] = {}  # of the open runs
        self._progress_at = time.monotonic()
        self._last_of_run: dict[tuple[str, str], Chunk | Readings] = {}
        self._trouble: str | None = None
        self._dropping: set[str] = set()
        self._fatal: DeliveryError | None = None
        self._connected = self._closing = self._closed = False
        self._producer = self._new_producer()
        threading.Thread(target=self._serve, name="deliveries", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self.close()
        else:
            with suppress(StridulaError):  # the first error is the one to tell
                self.close(patience_s=min(self._patience_s, 3))

    def send(self, piece: Chunk | Readings, *, patience_s: float | None = None) -> None:
        """Queue a piece of a recording, waiting for room: nothing is dropped."""
        message = messages.encode(piece)
        # Most of the buffer is left to live sources, which cannot wait.
        share = min(self._limit / 4, _MOST_BYTES_FOR_SEND)
        with self._changed:
            self._wait(lambda: self._pending_bytes <= share, patience_s)
            self._queue(piece, message)

    def offer(self, piece: Chunk | Readings) -> bool:
        """Queue a piece of a live stream, or drop it if the buffer is full, leaving a gap."""
        message = messages.encode(piece)
        with self._changed:
            if self._pending_bytes < self._limit:
                self._queue(piece, message)
                return True
            self.lost[piece.stream] += 1
            if piece.stream not in self._dropping:
                self._dropping.add(piece.stream)
                log.warning("%s: the buffer is full, so there will be a gap", piece.stream)
            return False

    def end(self, stream: str, run: str) -> None:
        """Mark the end of a run, if it is open, so that the worker gives its last results."""
        with self._changed:
            if (last := self._last_of_run.get((stream, run))) is not None:
                marker = end_marker(last)
                self._queue(marker, messages.encode(marker))

    def flush(self, stream: str, *, patience_s: float | None = None) -> None:
        """Wait until each message of the stream is either delivered or counted in `lost`."""
        with self._changed:
            self._wait(lambda: not self._pending[stream], patience_s)

    def check(self) -> None:
        """Raise the error, if there is one, after which nothing more can be delivered."""
        if self._fatal is not None:
            raise self._fatal

    def close(self, *, patience_s: float | None = None) -> None:
        """End all runs and wait for delivery. Raises `DeliveryError` if anything was lost."""
        with self._changed:
            try:
                for stream, run in list(self._last_of_run):
                    self.end(stream, run)
                self._closing = True
                self._wait(lambda: not self._pending_bytes, patience_s)
            finally:
                self._closed = True
                self._changed.notify_all()
        if self.lost:
            streams = ", ".join(sorted(self.lost)[:5]) + (", ..." if len(self.lost) > 5 else "")
            raise DeliveryError(f"{self.lost.total()} messages were not delivered, of {streams}")

    def _queue(self, piece: Chunk | Readings, message: messages.Message) -> None:
        self.check()
        if self._closing:
            raise DeliveryError("the sender is closed")
        if not self._pending_bytes:
            self._progress_at = time.monotonic()
        self._pending[piece.stream] += 1
        self._pending_bytes += _cost(message)
        queued = _Queued(next(self._numbers), piece.stream, piece.run, piece.end, message)
        if self._connected:
            self._produce(queued)
        else:
            self._early.append(queued)
        if piece.end:
            self._last_of_run.pop((piece.stream, piece.run), None)
        else:
            self._last_of_run[piece.stream, piece.run] = piece

    def _new_producer(self) -> Producer:
        config = self.connection.client_config(error_cb=self._on_error)
        return Producer(config | PRODUCER_CONFIG | _NO_QUEUE_LIMIT)

    def _produce(self, piece: _Queued) -> None:
        report = partial(self._on_delivery, piece)
        key, value, headers = piece.message
        partition = self._partitions.pop((piece.stream, piece.run), None)
        if partition is None or partition >= self._n_partitions:
            partition = partition_of(key, self._n_partitions)
        if not piece.end:
            self._partitions[piece.stream, piece.run] = partition
        try:
            self._producer.produce(
                self.topic, value, key, partition, on_delivery=report, headers=[*headers]
            )
        except KafkaException as failure:
            report(failure.args[0], None)

    def _wait(self, done: Callable[[], bool], patience_s: float | None) -> None:
        while not done():
            self.check()
            usual = self._patience_s if self._connected else min(self._patience_s, FIRST_CONTACT_S)
            allowed = usual if patience_s is None else patience_s
            if self._closed or time.monotonic() - self._progress_at > allowed:
                raise DeliveryError(
                    f"{self._pending.total() + self.lost.total()} messages were not delivered: no "
                    f"answer from Kafka at {self.connection.broker}; check that it is running, "
                    "and the --broker and TLS options"
                )
            self._changed.wait(0.2)

    def _serve(self) -> None:
        keeper = TopicKeeper(self.connection, layouts(self.connection, Topic.CHUNKS))
        try:
            while not self._closed and not self._connected:
                try:
                    keeper.ensure(timeout=4)
                    self._release_early(keeper.found[self.topic].partitions)
                except BrokerUnreachable:
                    self._note_outage()
            keeper.start()
            topic_id = None
            while not self._closed:
                self._producer.poll(0.1)
                found = keeper.found.get(self.topic)
                if found and topic_id not in (None, found.id):
                    self._replace_producer(found.partitions)
                elif found and found.partitions != self._n_partitions:
                    self._count_partitions()
                topic_id = found.id if found else topic_id
        except StridulaError as refusal:
            self._fatal = DeliveryError(str(refusal))
        except KafkaException as failure:
            self._fatal = DeliveryError(f"Kafka takes no more messages: {failure.args[0].str()}")
        finally:
            keeper.close()

    def _replace_producer(self, n_partitions: int) -> None:
        """For a topic that was made again: the old one may keep to the old topic's leaders."""
        with self._changed:
            self._producer.purge(in_queue=True, in_flight=True, blocking=True)
            self._producer.flush(_PURGE_S)
            self._producer = self._new_producer()
            self._release_early(n_partitions)

    def _count_partitions(self) -> None:
        """Through the producer, which refuses a partition that it has not heard of itself."""
        with suppress(KafkaException):
            topic = self._producer.list_topics(self.topic, timeout=2).topics[self.topic]
            self._n_partitions = len(topic.partitions) or self._n_partitions

    def _release_early(self, n_partitions: int) -> None:
        with self._changed:
            self._n_partitions = n_partitions
            self._connected, self._progress_at = True, time.monotonic()
            early, self._early = sorted(self._early), []
            for piece in early:
                self._produce(piece)

    def _on_delivery(self, piece: _Queued, error: KafkaError | None, _: object) -> None:
        stream, cost = piece.stream, _cost(piece.message)
        with self._changed:
            if error is not None and error.code() in _PURGED:
                self._early.append(piece)
                return
            self._pending[stream] -= 1
            if not self._pending[stream]:
                del self._pending[stream]
                self._dropping.discard(stream)
            self._pending_bytes -= cost
            self._progress_at = time.monotonic()
            if error is None:
                self.delivered += 1
                self._note_trouble(None)
            else:
                self.lost[stream] += 1
                trouble = f"Kafka refuses messages to {self.topic}: {error.str()}"
                if error.code() == KafkaError.INVALID_TIMESTAMP:
                    trouble += f"; set this computer's clock, or {'='.join(BROKER_TIME)} there"
                self._note_trouble(trouble)
            self._changed.notify_all()

    def _on_error(self, error: KafkaError) -> None:
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            self._note_outage()

    def _note_outage(self) -> None:
        self._note_trouble(f"no answer from Kafka at {self.connection.broker}; trying again")

    def _note_trouble(self, trouble: str | None) -> None:
        """Say what is wrong when it changes, rather than for every message."""
        if trouble != self._trouble:
            self._trouble = trouble
            log.warning(trouble or "Kafka is taking messages again")


def _cost(message: messages.Message) -> int:
    return len(message.value) + _MESSAGE_OVERHEAD
