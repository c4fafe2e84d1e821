"""A Faust app whose agent takes whole fetches and says itself how far to commit.

Faust runs the group, the agent and the commits. Its own path from fetch to agent is replaced: it
costs more per message than classifying does, keeps every unacked payload in memory, and drops
what is queued in a rebalance. Everything that touches Faust's or aiokafka's internals is here.
"""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer.fetcher import OffsetResetStrategy
from aiokafka.errors import CommitFailedError, NoOffsetForPartitionError, OffsetOutOfRangeError
from faust.app import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from stream_app.kafka.connection import Connection
from stream_app.kafka.topics import Topic
from stream_app.worker.processor import Incoming
from stream_app.worker.settings import WorkerSettings

_GATHER_MS = 30  # the broker gathers live chunks this long, so that they are classified together
_FETCH_BYTES = 4 * 2**20
_MAX_BATCH = 2000
_TICK_S = 0.1
_CONTACT_MS = 3000


@dataclass(frozen=True)
class Assignment:
    """The partitions given in one rebalance. Reading them begins at the committed offsets."""

    serial: int
    partitions: tuple[int, ...]


@dataclass(frozen=True)
class Batch:
    """What was fetched since the last batch; if nothing was, one comes every tenth of a second.

    `jumps` are the (partition, offset wanted, offset found) where the log no longer held the
    first. `behind_since` is the Unix time of the last message read where more are waiting.
    """

    assignment: Assignment | None = None
    messages: list[Incoming] = field(default_factory=list)
    in_contact: bool = False
    behind_since: float | None = None
    jumps: list[tuple[int, int, int]] = field(default_factory=list)


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    app: WorkerApp

    def __post_init__(self) -> None:
        super().__post_init__()
        self._current: Any = None
        self._assignment = Assignment(0, ())
        self._vanished: dict[TopicPartition, int] = {}
        self._committed: dict[TopicPartition, int] = {}
        self._read_at: dict[TopicPartition, float] = {}

    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        connection, settings = self.app.connection, self.app.settings
        return AIOKafkaConsumer(
            bootstrap_servers=connection.servers,
            client_id="stridula",
            group_id=settings.group,
            enable_auto_commit=False,
            auto_offset_reset="none",  # `next_batch` resets, and so knows what was lost
            isolation_level="read_committed",
            fetch_max_wait_ms=_GATHER_MS,
            fetch_min_bytes=2**20,
            fetch_max_bytes=_FETCH_BYTES,
            session_timeout_ms=int(settings.session_timeout * 1000),
            heartbeat_interval_ms=int(min(1000, settings.session_timeout * 100)),
            rebalance_timeout_ms=30_000,
            max_poll_interval_ms=int(settings.stall_timeout * 1000),
            security_protocol=connection.protocol,
            ssl_context=connection.tls_context() if connection.uses_tls else None,
            sasl_mechanism=connection.sasl_mechanism,
            sasl_plain_username=connection.username,
            sasl_plain_password=connection.password,
        )

    async def next_batch(self) -> Batch:
        """Within one assignment, no message is skipped and none comes twice."""
        consumer = self._ensure_consumer()
        consumer._coordinator.check_errors()  # unread, one error stops the group for ever
        state = consumer._subscription
        # Reading on from outside the group would look like progress, and keep the watchdog quiet.
        outside = state.subscription is None or consumer._coordinator.need_rejoin(
            state.subscription
        )
        if outside or state.reassignment_in_progress:
            await asyncio.sleep(_TICK_S)
            return Batch()
        try:
            records = await self._fetch(consumer)
        except (NoOffsetForPartitionError, OffsetOutOfRangeError) as error:
            self._note_assignment(state.subscription.assignment)
            self._reset(consumer, error.args[0])
            records = {}
        self._note_assignment(state.subscription.assignment)
        return self._describe(records, has_group=consumer._coordinator.coordinator_id is not None)

    async def commit_acked(self, acked: dict[int, int]) -> bool:
        """A rebalance may void a commit, which only means that more is read again."""
        consumer, committed = self._ensure_consumer(), self._committed
        offsets = {
            tp: acked[tp.partition]
            for tp in consumer.assignment()
            if tp.partition in acked and acked[tp.partition] != committed.get(tp)
        }
        if not offsets:
            return False
        try:
            await consumer.commit(offsets)
        except CommitFailedError:
            return False
        committed |= offsets
        return True

    async def _fetch(self, consumer: AIOKafkaConsumer) -> dict[TopicPartition, list[Any]]:
        with consumer._subscription.fetch_context():
            records: dict[TopicPartition, list[Any]] = await consumer._fetcher.fetched_records(
                (), timeout=_TICK_S, max_records=_MAX_BATCH
            )
        return records

    def _note_assignment(self, current: Any) -> None:
        if current is not self._current:
            self._current = current
            partitions = tuple(sorted(tp.partition for tp in current.tps))
            self._assignment = Assignment(self._assignment.serial + 1, partitions)
            self._vanished.clear()
            self._committed = {}
            self._read_at.clear()

    def _reset(self, consumer: AIOKafkaConsumer, where: Any) -> None:
        if isinstance(where, dict):
            self._vanished = where | self._vanished
        partitions = list(where) if isinstance(where, dict) else [where]
        consumer._fetcher.request_offset_reset(partitions, OffsetResetStrategy.EARLIEST)

    def _describe(self, records: dict[TopicPartition, list[Any]], has_group: bool) -> Batch:
        self._read_at |= {tp: found[-1].timestamp / 1000 for tp, found in records.items()}
        states = {tp: self._current.state_value(tp) for tp in self._current.tps}
        recently = time.time() * 1000 - _CONTACT_MS
        behind = [
            read_at
            for tp, read_at in self._read_at.items()
            if states[tp].has_valid_position and states[tp].position < states[tp].lso
        ]
        return Batch(
            assignment=self._assignment,
            messages=[message for found in records.values() for message in found],
            in_contact=has_group and all((s.timestamp or 0) > recently for s in states.values()),
            behind_since=min(behind, default=None),
            jumps=[
                (tp.partition, self._vanished.pop(tp), records[tp][0].offset)
                for tp in self._vanished.keys() & records.keys()
            ],
        )


class _Consumer(driver.Consumer):
    app: WorkerApp
    _thread: _ConsumerThread

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def next_batch(self) -> Batch:
        batch: Batch = await self._thread.call_thread(self._thread.next_batch)
        return batch

    async def force_commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        acked, self.app.acked = self.app.acked, {}
        return bool(acked and await self._thread.call_thread(self._thread.commit_acked, acked))

    async def _drain_messages(self, fetcher: Any) -> None:
        """The agent pulls batches itself, so there is no queue to fill."""

    async def perform_seek(self) -> None:
        """A new assignment begins at the committed offsets anyway, and may be under way."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's guess at a stall counts events, and sees none. The watchdog does this."""


class _Transport(driver.Transport):
    Consumer = _Consumer


class _Batches(faust.Channel[Any]):
    async def __anext__(self) -> Any:
        consumer: Any = self.app.consumer
        return await consumer.next_batch()


class _ConsumerOnly(BootStrategy):
    enable_kafka_producer = False
    enable_web = False


class WorkerApp(faust.App):
    """Give `batches` to an agent. Offsets put in `acked`, by partition, are soon committed."""

    BootStrategy = _ConsumerOnly

    def __init__(self, connection: Connection, settings: WorkerSettings) -> None:
        self.connection = connection
        self.settings = settings
        self.source = Topic.CHUNKS.under(connection.prefix)
        self.acked: dict[int, int] = {}
        super().__init__(
            settings.group,
            broker_commit_interval=0.5,
            broker_session_timeout=settings.session_timeout,
            stream_wait_empty=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )
        self._subscription = self.topic(self.source)  # Faust keeps only a weak reference
        self.topics.add(self._subscription)
        self.batches = _Batches(self)

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """There are no tables, and the disk may be read-only."""
