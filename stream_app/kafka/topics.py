"""The topics: their names, how to write to them, and creating those that are missing."""

import time
from enum import Enum
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection
from stream_app.kafka.messages import MAX_MESSAGE_BYTES

_DAY_MS = 86_400_000
_REFUSALS = (KafkaError._AUTHENTICATION, KafkaError._SSL)

# For every producer to these topics: in order, once, and for as long as it takes.
PRODUCER_CONFIG = {
    "enable.idempotence": True,
    # With more, a new partition can refuse the first batch and take the second. The first is then
    # lost, yet reported as delivered (KAFKA-15591).
    "max.in.flight": 1,
    "partitioner": "murmur2_random",  # as Java's, so that a stream stays in one place
    "message.max.bytes": MAX_MESSAGE_BYTES,
    "message.timeout.ms": 0,
}


class BrokerUnreachable(StridulaError):
    """Kafka did not answer, and may yet."""


class Layout(NamedTuple):
    suffix: str
    partitions: int
    retention_days: int


class Topic(Enum):
    """The four topics, and how each is created."""

    CHUNKS = Layout("chunks", 12, 3)
    MEMBERSHIPS = Layout("memberships", 4, 7)
    DETECTIONS = Layout("detections", 4, 90)
    REJECTED = Layout("rejected", 1, 7)

    def under(self, prefix: str) -> str:
        """Its full name."""
        return f"{prefix}.{self.value.suffix}"


def ensure_topics(connection: Connection, *topics: Topic, timeout: float = 15) -> dict[str, int]:
    """Create those of the topics that are missing, and give each name its number of partitions.

    Raises `BrokerUnreachable` after `timeout` seconds, and `StridulaError` if Kafka refuses.
    """
    deadline = time.monotonic() + timeout
    errors: list[KafkaError] = []
    admin = AdminClient(connection.client_config(error_cb=errors.append))
    wanted = {topic.under(connection.prefix): topic.value for topic in topics}
    while time.monotonic() < deadline:
        existing = _partition_counts(admin, connection, errors)
        if existing is None:
            continue
        missing = {name: wanted[name] for name in wanted.keys() - existing.keys()}
        if not missing:
            return {name: existing[name] for name in wanted}
        _create(admin, missing)
    causes = [error.str() for error in errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
    raise BrokerUnreachable(
        f"no answer from Kafka at {connection.broker}{f' ({causes[-1]})' if causes else ''}: "
        "check that it is running, and the --broker and TLS options"
    )


def _partition_counts(
    admin: AdminClient, connection: Connection, errors: list[KafkaError]
) -> dict[str, int] | None:
    try:
        topics = admin.list_topics(timeout=2).topics
        return {name: len(topic.partitions) for name, topic in topics.items()}
    except KafkaException:
        admin.poll(0)
    for error in errors:
        if error.code() in _REFUSALS:
            raise StridulaError(
                f"cannot sign in to Kafka at {connection.broker} ({error.str()}): "
                "check the TLS and SASL options"
            )
    return None


def _create(admin: AdminClient, layouts: dict[str, Layout]) -> None:
    requests = [
        NewTopic(
            name,
            num_partitions=layout.partitions,
            replication_factor=-1,  # the broker's default
            config={
                "retention.ms": str(layout.retention_days * _DAY_MS),
                "max.message.bytes": str(MAX_MESSAGE_BYTES),
            },
        )
        for name, layout in layouts.items()
    ]
    passing = (KafkaError.TOPIC_ALREADY_EXISTS, KafkaError._TIMED_OUT, KafkaError._TRANSPORT)
    for name, created in admin.create_topics(requests, request_timeout=10).items():
        try:
            created.result()
        except KafkaException as failure:
            error = failure.args[0]
            if error.code() not in passing:
                raise StridulaError(
                    f"cannot create the topic {name} ({error.str()}): create it yourself"
                ) from failure
