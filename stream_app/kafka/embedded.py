"""A stand-in for Kafka that needs no Java: the mock cluster inside librdkafka.

It listens on loopback, keeps the last 5 MiB of each partition in memory, and has no admin API.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from confluent_kafka import Producer

from stream_app.kafka.connection import DEFAULT_PREFIX, Connection
from stream_app.kafka.topics import Topic

_TIMEOUT_S = 30


@contextmanager
def embedded_cluster(prefix: str = DEFAULT_PREFIX) -> Iterator[Connection]:
    """Run a cluster with the topics in this process; other processes can connect to it."""
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    try:
        for topic in Topic:
            owner.list_topics(topic.under(prefix), timeout=_TIMEOUT_S)  # asking creates it
        (node,) = owner.list_topics(timeout=_TIMEOUT_S).brokers.values()
        yield Connection(f"{node.host}:{node.port}", prefix)
    finally:
        owner.close()


def add_topic(connection: Connection, topic: Topic) -> None:
    config = connection.client_config() | {"allow.auto.create.topics": True}
    with closing(Producer(config)) as producer:
        producer.list_topics(topic.under(connection.prefix), timeout=_TIMEOUT_S)
