"""Copying a user's topic into the worker's own, as readings keyed by their stream.

Telegraf and others send no key, so one device's readings lie in all partitions. One worker of the
group therefore reads them all, in the order of their timestamps. The copy is also where a silent
run can be closed, since the user's topic is only ever read.
"""

import logging
import math
import time
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from stream_app.capture.json_readings import parse_json
from stream_app.capture.shapes import Shapes
from stream_app.capture.sink import MAX_NAME_BYTES
from stream_app.errors import InputError, StridulaError
from stream_app.kafka.connection import Connection
from stream_app.kafka.copies import HEADER, PARTS, Origin
from stream_app.kafka.log import Log
from stream_app.kafka.messages import MAX_VALUE_BYTES, encode
from stream_app.kafka.topics import PRODUCER_CONFIG, BrokerUnreachable, Topic, ensure_topics

log = logging.getLogger(__name__)
_COMMIT_S = 0.5
_TOGETHER_S = 1.0  # what a producer sends at once reaches its partitions within this time
_MOST_QUEUED = 20_000
_TIMEOUT_S = 10
_COMPLAINT_S = 60
_FORBIDDEN = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)


class _Copy(NamedTuple):
    order: tuple[int, float]
    arrived: float
    serial: int
    key: bytes
    value: bytes = b""
    problem: str | None = None
    is_usable: bool = False


class Relay:
    """From `topic` to the chunks topic of `connection`, at least once; see `copies`.

    Nothing is committed before the first message that the model can use, so a worker that was
    started with the wrong options reads everything again.
    """

    def __init__(
        self,
        connection: Connection,
        topic: str,
        shapes: Shapes,
        avro: Callable[[bytes], Any] | None,
        session_timeout: float,
    ) -> None:
        self._connection, self._topic, self._shapes, self._avro = connection, topic, shapes, avro
        self._target = Topic.CHUNKS.under(connection.prefix)
        settings = {
            "enable.auto.commit": False,
            "auto.offset.reset": "error",
            "enable.partition.eof": True,
            "session.timeout.ms": int(session_timeout * 1000),
            "heartbeat.interval.ms": int(min(1000, session_timeout * 100)),
        }
        self._consumer = Log(connection, f"{connection.prefix}.relay", settings=settings).client
        # A copy that overtook a refused one would make that one look like a repeat.
        careful = {"enable.gapless.guarantee": True, "compression.type": "lz4"}
        self._producer = Producer({**connection.client_config(), **PRODUCER_CONFIG, **careful})
        self._queues: list[deque[_Copy]] = []
        self._caught_up: set[int] = set()
        self._paused: set[int] = set()
        self._copied: list[int] = []
        self._committed: list[int] = []
        self._epoch, self._is_proven, self._must_begin = "", False, False
        self._complained_at = -math.inf
        self._refusal: KafkaError | None = None

    def run(self, is_stopping: Callable[[], bool]) -> None:
        self._consumer.subscribe([self._topic], self._assigned, self._assigned_none)
        commit_at = 0.0
        try:
            while not is_stopping():
                try:
                    if self._must_begin:
                        self._begin()
                    self._fetch()
                    self._copy()
                    if self._is_proven and time.monotonic() >= commit_at:
                        commit_at = time.monotonic() + _COMMIT_S
                        self._commit()
                except BrokerUnreachable:
                    continue  # the worker says so, and exits if it lasts
                except KafkaException as failure:
                    self._note(failure.args[0])
                    time.sleep(_COMMIT_S)
        finally:
            self._consumer.close()

    def _assigned(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        """Whoever is given partition 0 reads them all."""
        self._must_begin = any(place.partition == 0 for place in places)
        self._queues, self._is_proven = [], False
        consumer.assign([])

    def _assigned_none(self, consumer: Consumer, _: list[TopicPartition]) -> None:
        self._must_begin, self._queues, self._is_proven = False, [], False
        consumer.unassign()

    def _begin(self) -> None:
        """Go to the committed offsets, or to the start of a topic that is new."""
        consumer, topic = self._consumer, self._topic
        self._queues, self._is_proven = [], False
        ensure_topics(self._connection, Topic.CHUNKS, timeout=2)
        count = len(consumer.list_topics(topic, _TIMEOUT_S).topics[topic].partitions)
        places = consumer.committed([TopicPartition(topic, n) for n in range(count)], _TIMEOUT_S)
        held = [consumer.get_watermark_offsets(place, _TIMEOUT_S) for place in places]
        is_new = any(place.offset > high for place, (_, high) in zip(places, held, strict=True))
        epoch = "" if is_new else "".join(place.metadata or "" for place in places[:1])
        starts = []
        for place, (low, _) in zip(places, held, strict=True):
            if 0 <= place.offset < low:
                lost = f"offsets {place.offset} to {low - 1} of {topic}/{place.partition}"
                log.error("Kafka deleted %s before they were read.", lost)
            starts.append(low if is_new else max(low, place.offset))
        everywhere = [TopicPartition(topic, *start) for start in enumerate(starts)]
        consumer.assign(everywhere)
        consumer.resume(everywhere)
        self._epoch, self._is_proven = epoch or uuid.uuid4().hex[:12], bool(epoch)
        self._copied, self._committed = [start * PARTS - 1 for start in starts], []
        self._queues, self._caught_up, self._paused = [deque() for _ in starts], set(), set()
        self._must_begin = False
        log.info("Copying the readings of %s to %s", topic, self._target)

    def _fetch(self) -> None:
        for message in self._consumer.consume(500, 0.05):
            partition, error = message.partition() or 0, message.error()
            if error and error.code() == KafkaError._PARTITION_EOF:
                self._caught_up.add(partition)
            elif error:
                self._note(error)
            elif self._queues:
                self._caught_up.discard(partition)
                self._queues[partition].extend(self._copies(message))
        full = {n for n, queue in enumerate(self._queues) if len(queue) > _MOST_QUEUED}
        empty = {n for n, queue in enumerate(self._queues) if len(queue) < _MOST_QUEUED // 2}
        self._consumer.pause([TopicPartition(self._topic, n) for n in full - self._paused])
        self._consumer.resume([TopicPartition(self._topic, n) for n in empty & self._paused])
        self._paused = (self._paused | full) - empty

    def _note(self, error: KafkaError) -> None:
        """The clients mend other errors by themselves."""
        if error.fatal() or error.code() in (*_FORBIDDEN, KafkaError._FATAL):
            raise StridulaError(f"cannot copy {self._topic} to {self._target}: {error.str()}")
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            self._must_begin = True
        elif error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            log.warning("The topic %s does not exist. Waiting for it.", self._topic)

    def _copies(self, message: Message) -> list[_Copy]:
        key, stamp_ms, now = message.key() or b"", message.timestamp()[1], time.monotonic()
        serial, name = (message.offset() or 0) * PARTS, ""
        try:
            name = self._key(key)
            found = self._shapes.read(self._document(message.value()), name, stamp_ms / 1000)
        except InputError as error:
            found = [error]
        copies = []
        for part in found:
            try:
                if isinstance(part, InputError):
                    raise part
                stream, value, _ = encode(part)
                order, is_usable = (stamp_ms, part.times[0]), self._shapes.are_channels(part.names)
                copies.append(_Copy(order, now, serial, stream, value, None, is_usable))
            except InputError as error:
                stream = (name or self._topic).encode()[:MAX_NAME_BYTES]
                copies.append(_Copy((stamp_ms, 0), now, serial, stream, problem=str(error)[:1000]))
            serial += 1
        return copies

    def _key(self, key: bytes) -> str:
        """A key that is neither text nor Avro, such as a number, goes by its bytes."""
        if self._avro and key[:1] == b"\0":
            with suppress(InputError):
                return str(self._avro(key))
        text = key.decode(errors="replace")
        return text if text.isprintable() and text.encode() == key else key.hex()

    def _document(self, value: bytes | None) -> Any:
        if not value:
            return []
        if len(value) > MAX_VALUE_BYTES:
            raise InputError(f"the value has over {MAX_VALUE_BYTES} bytes")
        if value[0]:
            return parse_json(value)
        if not self._avro:
            raise InputError("the value looks like Avro: give --schema-registry")
        return self._avro(value)

    def _copy(self) -> None:
        """Pass on the earliest message for as long as no partition may have an earlier one."""
        queues, due = self._queues, time.monotonic() - _TOGETHER_S
        while waiting := [n for n, queue in enumerate(queues) if queue]:
            # The wait is the longest of any, or a clock that runs ahead would block its partition.
            since = min(queues[n][0].arrived for n in waiting)
            if unknown := set(range(len(queues))) - self._caught_up.union(waiting):
                if since < due - _TIMEOUT_S and self._complained_at < due - _COMPLAINT_S:
                    log.warning("Waiting for partitions %s of %s.", sorted(unknown), self._topic)
                    self._complained_at = due
                return
            if len(waiting) < len(queues) and since > due:
                return
            partition = min(waiting, key=lambda n: queues[n][0].order)
            if queues[partition][0].is_usable and not self._is_proven:
                self._commit()  # the epoch must outlive this process before anything counts in it
                self._is_proven = True
            self._send(partition, queues[partition][0])
            queues[partition].popleft()

    def _send(self, partition: int, copy: _Copy) -> None:
        self._copied[partition] = copy.serial
        origin = Origin(
            self._topic, partition, copy.serial, self._epoch, self._copied, copy.problem
        )
        headers: Any = [(HEADER, msgspec.json.encode(origin))]
        while True:
            try:
                self._producer.produce(
                    self._target, copy.value, copy.key, on_delivery=self._delivered, headers=headers
                )
                return
            except BufferError:
                self._producer.poll(0.05)

    def _delivered(self, error: KafkaError | None, _: Message) -> None:
        self._refusal = self._refusal or error

    def _commit(self) -> None:
        self._producer.flush()
        if self._refusal:
            raise StridulaError(f"cannot write to {self._target}: {self._refusal.str()}")
        # A message that is copied in part is still at the head of its queue.
        offsets = [
            queue[0].serial // PARTS if queue else serial // PARTS + 1
            for queue, serial in zip(self._queues, self._copied, strict=True)
        ]
        if offsets != self._committed:
            places = [TopicPartition(self._topic, *at, self._epoch) for at in enumerate(offsets)]
            self._consumer.commit(offsets=places, asynchronous=False)
            self._committed = offsets
