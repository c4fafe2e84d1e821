"""Reading any stretch of any partition, without a consumer group."""

import time
from collections.abc import Iterator

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection
from stream_app.kafka.topics import BrokerUnreachable

TIMEOUT_S = 5


class Log:
    """One client, for one thread at a time. It raises `BrokerUnreachable` if Kafka is silent."""

    def __init__(self, connection: Connection) -> None:
        self._broker = connection.broker
        self._consumer = Consumer(
            {
                **connection.client_config(),
                "group.id": "stridula.watch",  # required, though no group is joined
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
                "enable.partition.eof": True,
                "fetch.wait.max.ms": 50,
                "fetch.queue.backoff.ms": 5,
                "queued.max.messages.kbytes": 2048,  # what is fetched past a stretch is wasted
            }
        )

    def close(self) -> None:
        self._consumer.close()

    def partitions(self, topic: str) -> int:
        """How many a topic has; none if it does not exist."""
        try:
            found = self._consumer.list_topics(topic, timeout=TIMEOUT_S).topics[topic]
        except KafkaException as failure:
            raise self._silence() from failure
        if found.error is not None:
            _check_allowed(found.error)
        return len(found.partitions)

    def offsets(self, topic: str, partition: int) -> range:
        """The offsets that a partition holds now; none if it does not exist."""
        if not 0 <= partition < self.partitions(topic):
            return range(0)
        place, deadline = TopicPartition(topic, partition), time.monotonic() + TIMEOUT_S
        while True:
            try:
                return range(*self._consumer.get_watermark_offsets(place, timeout=TIMEOUT_S))
            except KafkaException as failure:  # a new or moving partition is briefly leaderless
                if time.monotonic() > deadline:
                    raise self._silence() from failure
                time.sleep(0.1)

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
            self._consumer.unassign()

    def seek(self, topic: str, starts: dict[int, int]) -> None:
        """Let `poll` read these partitions, from these offsets on."""
        self._consumer.assign([TopicPartition(topic, *start) for start in starts.items()])

    def poll(self, limit: int, timeout: float) -> list[Message]:
        messages = self._consumer.consume(limit, timeout)
        for message in messages:
            if error := message.error():
                _check_allowed(error)
        return [message for message in messages if not message.error()]

    def _next(self) -> Message | None:
        """The next message, or None at the partition's end."""
        deadline = time.monotonic() + 2 * TIMEOUT_S
        while (message := self._consumer.poll(max(deadline - time.monotonic(), 0))) is not None:
            if not (error := message.error()):
                return message
            if error.code() == KafkaError._PARTITION_EOF:
                return None
            _check_allowed(error)
        raise self._silence()

    def _silence(self) -> BrokerUnreachable:
        return BrokerUnreachable(f"no answer from Kafka at {self._broker}")


def _check_allowed(error: KafkaError) -> None:
    """The client mends other errors by itself."""
    if error.fatal() or error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
        raise StridulaError(f"cannot read from Kafka: {error.str()}")
