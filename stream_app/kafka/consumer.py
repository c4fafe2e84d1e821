"""Reading the worker's output as typed records, without repeats."""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, Self

import msgspec
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection
from stream_app.kafka.topics import BrokerUnreachable, Topic, ensure_topics
from stream_app.model.results import MESSAGE_VERSION, Detection, Result

_TYPES: dict[Topic, type[Result | Detection]] = {
    Topic.MEMBERSHIPS: Result,
    Topic.DETECTIONS: Detection,
}
_DENIALS = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
_TIMEOUT_S = 30


def end_offset(consumer: Consumer, partition: TopicPartition) -> int:
    """Where a partition ends now. One that is new, or is moving, takes a moment to answer."""
    deadline = time.monotonic() + _TIMEOUT_S
    while True:
        try:
            return consumer.get_watermark_offsets(partition, _TIMEOUT_S)[1]
        except KafkaException as failure:
            if time.monotonic() > deadline:
                cause = failure.args[0].str()
                raise BrokerUnreachable(f"cannot read {partition.topic}: {cause}") from None
            time.sleep(0.1)


class RecentIds:
    """Remembers at least the last `size` different ids, and at most twice as many."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._newer: set[str] = set()
        self._older: set[str] = set()

    def add(self, id_: str) -> bool:
        """Remember an id, and say whether it is new."""
        if id_ in self._newer or id_ in self._older:
            return False
        if len(self._newer) >= self._size:
            self._older, self._newer = self._newer, set()
        self._newer.add(id_)
        return True


class ResultReader:
    """Yields each result and detection once. Use it as a context manager.

    A repeat is recognised among the last `remember` records of its partition. With a `group`,
    readers share the partitions and carry on where the group stopped; a record counts as handled
    once the next batch is asked for, or the `with` block ends without an error. Messages that are
    not records are counted in `unreadable`.
    """

    def __init__(
        self,
        connection: Connection,
        topics: tuple[Topic, ...] = (Topic.MEMBERSHIPS, Topic.DETECTIONS),
        *,
        group: str | None = None,
        start: Literal["earliest", "latest"] = "earliest",
        remember: int = 100_000,
    ) -> None:
        partitions = ensure_topics(connection, *topics)
        self.unreadable = 0
        self._group = group
        self._remember = remember
        self._decoders = {
            topic.under(connection.prefix): msgspec.json.Decoder(_TYPES[topic]) for topic in topics
        }
        self._seen: dict[tuple[str, int], RecentIds] = defaultdict(lambda: RecentIds(remember))
        self._resume_at: dict[tuple[str, int], int] = {}
        self._handed_out: dict[tuple[str, int], int] = {}
        self._start = start
        self._consumer = Consumer(
            {
                **connection.client_config(),
                "group.id": group or "stridula.reader",  # required, though unused without a group
                "enable.auto.commit": group is not None,
                "enable.auto.offset.store": False,
                "auto.offset.reset": "earliest",
                "fetch.wait.max.ms": 50,
                "fetch.queue.backoff.ms": 10,
                "queued.max.messages.kbytes": 16_384,
            }
        )
        if group is None:
            everything = [TopicPartition(t, p) for t, n in partitions.items() for p in range(n)]
            self._assign(self._consumer, everything)
        else:
            self._consumer.subscribe(list(partitions), on_assign=self._assign)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self._mark_handled()
        self._consumer.close()

    def __iter__(self) -> Iterator[Result | Detection]:
        """Yield records for ever, waiting for new ones."""
        while True:
            yield from self.poll(1.0, limit=1)

    def poll(self, timeout: float, limit: int = 1000) -> list[Result | Detection]:
        """The new records among up to `limit` messages, waiting `timeout` seconds for the first."""
        self._mark_handled()
        messages = self._consumer.consume(1, timeout)
        if messages and limit > 1:
            messages += self._consumer.consume(limit - 1, 0)
        return [record for message in messages if (record := self._read(message))]

    def _read(self, message: Message) -> Result | Detection | None:
        if error := message.error():
            if error.fatal() or error.code() in _DENIALS:
                raise StridulaError(f"cannot read results from Kafka: {error.str()}")
            return None
        topic, offset = message.topic() or "", message.offset() or 0
        place = (topic, message.partition() or 0)
        is_due = offset >= self._resume_at.get(place, 0)
        if is_due:
            self._handed_out[place] = offset + 1
        try:
            record: Result | Detection = self._decoders[topic].decode(message.value() or b"")
        except ValueError, RecursionError:
            self.unreadable += 1
            return None
        if record.version > MESSAGE_VERSION:
            raise StridulaError(f"{topic} has messages of version {record.version}: upgrade")
        is_new = record.id is None or self._seen[place].add(record.id)
        return record if is_new and is_due else None

    def _assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        """Begin a little early, so that repeats of what the group has handled are recognised."""
        if self._group is not None:
            partitions = consumer.committed(partitions, timeout=_TIMEOUT_S)
        starts = []
        for partition in partitions:
            place = (partition.topic, partition.partition)
            self._seen.pop(place, None)
            if partition.offset >= 0:
                resume_at, first = partition.offset, max(0, partition.offset - self._remember)
            elif self._start == "latest":
                resume_at = first = end_offset(consumer, partition)
            else:
                resume_at = first = 0
            self._resume_at[place] = resume_at
            starts.append(TopicPartition(*place, first))
        consumer.assign(starts)

    def _mark_handled(self) -> None:
        if self._group is not None and self._handed_out:
            offsets = [TopicPartition(*place, at) for place, at in self._handed_out.items()]
            try:
                self._consumer.store_offsets(offsets=offsets)
            except KafkaException as failure:
                if failure.args[0].code() != KafkaError._STATE:  # no longer our partitions
                    raise
        self._handed_out.clear()
