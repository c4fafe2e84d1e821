"""The topics: their names, how to write to them, and creating those that are missing."""

import logging
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from typing import NamedTuple

from aiokafka.partitioner import murmur2
from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
)
from confluent_kafka.cimpl import NewTopic

from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection
from stream_app.kafka.messages import MAX_MESSAGE_BYTES
from stream_app.model.results import Detection, Result, Status

CHECK_EVERY_S = 3.0
_DAY_MS = 86_400_000
_REQUEST_S = 3
_MOST_REPLICAS = 3
# By its sender's clock, a message may be refused as too new, or expire as too old.
BROKER_TIME = ("message.timestamp.type", "LogAppendTime")

log = logging.getLogger(__name__)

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
# For clients that must know of added partitions within seconds, rather than five minutes.
PROMPT_METADATA = {"topic.metadata.refresh.interval.ms": 5000, "metadata.max.age.ms": 900_000}


class BrokerUnreachable(StridulaError):
    """Kafka did not answer, and may yet."""


class Layout(NamedTuple):
    suffix: str
    partitions: int
    retention_days: int


class Topic(Enum):
    """The topics, and how each is created."""

    CHUNKS = Layout("chunks", 12, 3)
    MEMBERSHIPS = Layout("memberships", 4, 7)
    DETECTIONS = Layout("detections", 4, 90)
    REJECTED = Layout("rejected", 1, 7)
    STATUS = Layout("status", 1, 7)

    def under(self, prefix: str) -> str:
        """Its full name."""
        return f"{prefix}.{self.value.suffix}"


TOPIC_OF = {Result: Topic.MEMBERSHIPS, Detection: Topic.DETECTIONS, Status: Topic.STATUS}


class Found(NamedTuple):
    """A topic as it is now. One that is deleted and made again gets another `id`."""

    partitions: int
    id: str


def partition_of(key: bytes, partitions: int) -> int:
    """Where Kafka's own partitioner puts a key."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions


def layouts(connection: Connection, *topics: Topic) -> dict[str, Layout]:
    return {topic.under(connection.prefix): topic.value for topic in topics}


def ensure_topics(connection: Connection, *topics: Topic, timeout: float = 15) -> dict[str, int]:
    """Create those of the topics that are missing, and give each name its number of partitions.

    Raises `BrokerUnreachable` after `timeout` seconds, and `StridulaError` if Kafka refuses.
    """
    keeper = TopicKeeper(connection, layouts(connection, *topics))
    keeper.ensure(timeout)
    return {name: found.partitions for name, found in keeper.found.items()}


class TopicKeeper:
    """Keeps topics in existence, and `found` current."""

    def __init__(self, connection: Connection, wanted: Mapping[str, Layout]) -> None:
        self.found: dict[str, Found] = {}
        self._connection, self._wanted = connection, wanted
        self._errors: list[KafkaError] = []
        self._admin = AdminClient(connection.client_config(error_cb=self._errors.append))
        self._has_admin_api = True  # the embedded cluster has none
        self._closed = threading.Event()

    def ensure(self, timeout: float) -> None:
        """Raises `BrokerUnreachable` after `timeout` seconds, or `StridulaError` if refused."""
        deadline = time.monotonic() + timeout
        while not self._refresh():
            self._check_sign_in()
            if time.monotonic() > deadline:
                causes = [e.str() for e in self._errors if e.code() != KafkaError._ALL_BROKERS_DOWN]
                raise BrokerUnreachable(
                    f"no answer from Kafka at {self._connection.broker}"
                    f"{f' ({causes[-1]})' if causes else ''}: "
                    "check that it is running, and the --broker and TLS options"
                )
            time.sleep(0.05)
        self._use_broker_time()

    def start(self) -> None:
        """Look again every few seconds, until closed."""
        threading.Thread(target=self._keep, name="topics", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _keep(self) -> None:
        told = ""
        while not self._closed.wait(CHECK_EVERY_S):
            self._errors.clear()
            try:
                if self._refresh():
                    told = ""
            except StridulaError as refusal:
                if str(refusal) != told:
                    log.error("%s", told := str(refusal))

    def _refresh(self) -> bool:
        """Whether Kafka answered, and has them all."""
        try:
            counts = {name: self._count_partitions(name) for name in self._wanted}
            if missing := [name for name, count in counts.items() if not count]:
                for name in missing:
                    self._create(name)
                return False
            ids = self._ids()
        except KafkaException:
            return False
        finally:
            self._admin.poll(0)
        self.found = {name: Found(count, ids.get(name, "")) for name, count in counts.items()}
        return True

    def _count_partitions(self, name: str) -> int:
        cluster = self._admin.list_topics(name, timeout=_REQUEST_S)
        self._has_admin_api = cluster.controller_id in cluster.brokers
        topic = cluster.topics[name]
        if topic.error is None:
            return len(topic.partitions)
        if topic.error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise StridulaError(f"this user may not see the topic {name}: give it an ACL for that")
        if topic.error.code() == KafkaError.TOPIC_EXCEPTION:
            raise StridulaError(f"{name!r} cannot be the name of a topic")
        if topic.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            return 0
        raise KafkaException(topic.error)

    def _ids(self) -> dict[str, str]:
        if not self._has_admin_api:
            return {}
        topics = TopicCollection(list(self._wanted))
        described = self._admin.describe_topics(topics, request_timeout=_REQUEST_S)
        return {name: str(topic.result().topic_id) for name, topic in described.items()}

    def _create(self, name: str) -> None:
        if name in self.found:
            log.error("The topic %s has been deleted. Creating it again.", name)
            self.found = {other: found for other, found in self.found.items() if other != name}
        # Asking finds brokers that are down for a moment, which counting them would not.
        for replicas in range(_MOST_REPLICAS, self._least_replicas() - 1, -1):
            request = _new_topic(name, self._wanted[name], replicas)
            failure = self._admin.create_topics([request], request_timeout=10)[name].exception()
            error = failure and failure.args[0]
            if not error or error.code() != KafkaError.INVALID_REPLICATION_FACTOR:
                break
        passing = (KafkaError.TOPIC_ALREADY_EXISTS, KafkaError._TIMED_OUT, KafkaError._TRANSPORT)
        if error and error.code() == KafkaError.INVALID_REPLICATION_FACTOR:
            self._errors.append(error)  # more brokers are to come
        elif error and error.code() not in passing:
            raise StridulaError(
                f"cannot create the topic {name} ({error.str()}): create it yourself"
            )

    def _least_replicas(self) -> int:
        """A cluster that is still starting shows its size by what it wants for its own topic."""
        with suppress(KafkaException, KeyError):
            node = self._admin.list_topics(timeout=_REQUEST_S).controller_id
            broker = ConfigResource("broker", str(node))
            config = self._admin.describe_configs([broker], request_timeout=_REQUEST_S)[broker]
            wanted = config.result()["offsets.topic.replication.factor"].value
            return min(int(wanted), _MOST_REPLICAS)
        return 1

    def _use_broker_time(self) -> None:
        """Older releases left it unset. A user who may not set it can still read and write."""
        if not self._has_admin_api:
            return
        ours = [ConfigResource("topic", name) for name in self._wanted]
        entry = ConfigEntry(*BROKER_TIME, incremental_operation=AlterConfigOpType.SET)
        for topic, config in self._admin.describe_configs(ours, request_timeout=_REQUEST_S).items():
            with suppress(KafkaException):
                now = config.result().get(entry.name)
                if now and now.source != ConfigSource.DYNAMIC_TOPIC_CONFIG.value:
                    change = ConfigResource("topic", topic.name, incremental_configs=[entry])
                    [done] = self._admin.incremental_alter_configs([change]).values()
                    done.result()

    def _check_sign_in(self) -> None:
        for error in self._errors:
            if error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL):
                raise StridulaError(
                    f"cannot sign in to Kafka at {self._connection.broker} "
                    f"({self._connection.certificate_fault() or error.str()}): "
                    "check the TLS and SASL options"
                )


def _new_topic(name: str, layout: Layout, replicas: int) -> NewTopic:
    config = {
        "retention.ms": str(layout.retention_days * _DAY_MS),
        "max.message.bytes": str(MAX_MESSAGE_BYTES),
        "min.insync.replicas": str(max(replicas - 1, 1)),  # writing goes on with one broker down
    }
    return NewTopic(name, layout.partitions, replicas, config=config | dict([BROKER_TIME]))
