"""Reading a topic: any stretch of any partition, and the records in the worker's output."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import msgspec
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection
from stream_app.kafka.topics import PROMPT_METADATA, BrokerUnreachable
from stream_app.model.results import MESSAGE_VERSION

TIMEOUT_S = 5


class NewerVersion(StridulaError):
    """Readers stop at it rather than skip it, so that after an upgrade they find it unread."""


class _Versioned(msgspec.Struct):
    version: int


def read_record[R](message: Message, kind: type[R]) -> R:
    """Raises `NewerVersion`, or `ValueError` if the message is no such record."""
    value = message.value() or b""
    try:
        version = msgspec.json.decode(value, type=_Versioned).version
        if version <= MESSAGE_VERSION:
            return msgspec.json.decode(value, type=kind)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    raise NewerVersion(
        f"{where(message)} is of version {version}, and this Stridula reads up to version "
        f"{MESSAGE_VERSION}: upgrade it"
    )


def where(message: Message) -> str:
    return f"offset {message.offset()} in partition {message.partition()} of {message.topic()}"


class Log:
    """One client, for one thread at a time. It raises `BrokerUnreachable` if Kafka is silent.

    With a `group`, use `client` to join it and to store offsets, which are then committed.
    """

    def __init__(
        self,
        connection: Connection,
        group: str | None = None,
        timeout: float = TIMEOUT_S,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        self._broker, self._group, self._timeout = connection.broker, group, timeout
        self.client = Consumer(
            {
                **connection.client_config(),
                **PROMPT_METADATA,
                "group.id": group or "stridula.reader",  # required, though unused without a group
                "enable.auto.commit": group is not None,
                "enable.auto.offset.store": False,
                "auto.offset.reset": "earliest",
                "enable.partition.eof": True,
                "fetch.wait.max.ms": 50,
                "fetch.queue.backoff.ms": 5,
                "queued.max.messages.kbytes": 2048,  # what is fetched past a stretch is wasted
                **(settings or {}),
            }
        )

    def close(self) -> None:
        self.client.close()

    def partitions(self, topic: str) -> int:
        """How many a topic has; none if it does not exist."""
        found = self._ask(partial(self.client.list_topics, topic)).topics[topic]
        self._check(found.error)
        return len(found.partitions)

    def topics(self) -> list[str]:
        """All that this user may see."""
        return list(self._ask(self.client.list_topics).topics)

    def offsets(self, topic: str, partition: int) -> range:
        """The offsets that a partition holds now; none if it does not exist."""
        if not 0 <= partition < self.partitions(topic):
            return range(0)
        place = TopicPartition(topic, partition)
        return range(*self._ask(partial(self.client.get_watermark_offsets, place)))

    def committed(self, partitions: list[TopicPartition]) -> list[TopicPartition]:
        """The group's offsets, which are negative where it has none."""
        return self._ask(partial(self.client.committed, partitions))

    def read(self, topic: str, partition: int, offsets: range) -> Iterator[Message]:
        """Yield the messages at `offsets`. Close the iterator before reading anything else."""
        if not offsets:
            return
        self.seek(topic, {partition: offsets.start})
        try:
            while (message := self._next()) is not None:  # an empty message is false
                if (offset := message.offset() or 0) < offsets.stop:
                    yield message
                if offset >= offsets.stop - 1:
                    return
        finally:
            self.client.unassign()

    def seek(self, topic: str, starts: Mapping[int, int]) -> None:
        """Let `poll` read these partitions too, from these offsets on."""
        self.client.incremental_assign([TopicPartition(topic, *start) for start in starts.items()])

    def poll(self, limit: int, timeout: float) -> list[Message]:
        """What has come after `timeout` seconds, or as soon as there are `limit` messages."""
        deadline = time.monotonic() + timeout
        while True:
            events = self.client.consume(limit, max(deadline - time.monotonic(), 0))
            messages = [event for event in events if self._check(event.error()) is None]
            if messages or not events:
                return messages

    def _ask[T](self, question: Callable[..., T]) -> T:
        """A partition or a group that is new, or is moving, takes a moment to answer."""
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                return question(timeout=self._timeout)
            except KafkaException as failure:
                self._check(failure.args[0])
                if time.monotonic() > deadline:
                    raise self._silence() from failure
                time.sleep(0.1)

    def _next(self) -> Message | None:
        """The next message, or None at the partition's end."""
        deadline = time.monotonic() + 2 * self._timeout
        while (message := self.client.poll(max(deadline - time.monotonic(), 0))) is not None:
            if not (error := message.error()):
                return message
            if error.code() == KafkaError._PARTITION_EOF:
                return None
            self._check(error)
        raise self._silence()

    def _silence(self) -> BrokerUnreachable:
        return BrokerUnreachable(f"no answer from Kafka at {self._broker}")

    def _check(self, error: KafkaError | None) -> KafkaError | None:
        """Raise a refusal. The client mends other errors by itself."""
        if error is not None and (
            error.fatal()
            or error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
            # The client looks for its group's coordinator even if it has no use for one.
            or (error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED and self._group)
        ):
            raise StridulaError(f"cannot read from Kafka: {error.str()}")
        return error
