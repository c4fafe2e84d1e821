"""A Faust app whose agent takes whole fetches and says itself how far to commit.

Faust runs the group, the agent and the commits. Its own path from fetch to agent is replaced: it
costs more per message than classifying does, keeps every unacked payload in memory, and drops
what is queued in a rebalance. Everything that touches Faust's or aiokafka's internals is here,
or in `receiver.py`.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import aiokafka.client
import aiokafka.conn
import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer.fetcher import OffsetResetStrategy
from aiokafka.errors import (
    CommitFailedError,
    KafkaError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
)
from aiokafka.protocol.metadata import MetadataRequest
from faust.app import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from msgspec.structs import replace

from stream_app.kafka.connection import Connection
from stream_app.kafka.topics import Topic
from stream_app.worker.acks import Commit, Note
from stream_app.worker.processor import Incoming
from stream_app.worker.receiver import Receiver
from stream_app.worker.settings import WorkerSettings

_GATHER_MS = 30  # the broker gathers live chunks this long, so that they are classified together
_FETCH_BYTES = 4 * 2**20
_MAX_BATCH = 2000
_TICK_S = 0.1
_CONTACT_S = 3
_METADATA_S = 2
_MISSED_METADATA = 3  # after which the brokers that the client knows are taken to be gone

# Asking for a deleted topic would make it again, with one partition and the broker's limits.
aiokafka.client.MetadataRequest = partial(MetadataRequest, allow_auto_topic_creation=False)
aiokafka.conn.AIOKafkaProtocol = Receiver


class Terms(NamedTuple):
    """When either changes, reading begins again at the committed offsets."""

    topic_id: str
    model: str


@dataclass(frozen=True, eq=False)
class Assignment:
    """Partitions to read from their committed offsets on, and the notes of those commits."""

    partitions: tuple[int, ...]
    terms: Terms
    notes: dict[int, Note]


@dataclass(frozen=True)
class Batch:
    """What was fetched since the last batch; if nothing was, one comes every tenth of a second.

    `heard_at` is the Unix time since which Kafka has answered for every partition, or 0 if the
    group's coordinator is away; `silent` are the partitions for which it has not of late.
    `jumps` are the (partition, offset wanted, offset found) where the log no longer held the
    first. `behind_since` is the Unix time of the last message read where more are waiting.
    """

    assignment: Assignment | None = None
    messages: list[Incoming] = field(default_factory=list)
    heard_at: float = 0.0
    silent: list[int] = field(default_factory=list)
    behind_since: float | None = None
    jumps: list[tuple[int, int, int]] = field(default_factory=list)

    @property
    def in_contact(self) -> bool:
        return bool(self.heard_at) and not self.silent


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    app: WorkerApp

    def __post_init__(self) -> None:
        super().__post_init__()
        self._current: Any = None
        self._assignment: Assignment | None = None
        self._vanished: dict[TopicPartition, int] = {}
        self._committed: dict[TopicPartition, tuple[int, str]] = {}
        self._read_at: dict[TopicPartition, float] = {}

    async def on_start(self) -> None:
        await super().on_start()
        self._finder = asyncio.create_task(self._find_brokers(self._ensure_consumer()._client))

    async def _find_brokers(self, client: Any) -> None:
        """aiokafka asks only the brokers that it knows, even when all have been replaced."""
        answered, missed = asyncio.Event(), 0
        client.cluster.add_listener(lambda _: answered.set())
        while True:
            client.force_metadata_update()  # which also shows added partitions
            await asyncio.sleep(_METADATA_S)
            missed = 0 if answered.is_set() else missed + 1
            answered.clear()
            if missed >= _MISSED_METADATA:
                with suppress(KafkaError):
                    await client.bootstrap()

    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        connection, settings = self.app.connection, self.app.settings
        return AIOKafkaConsumer(
            bootstrap_servers=connection.servers,
            client_id="stridula",
            group_id=settings.group,
            enable_auto_commit=False,
            auto_offset_reset="none",  # `next_batch` resets, and so knows what was lost
            isolation_level="read_committed",
            check_crcs=False,  # as librdkafka: the broker has checked, and it costs a tenth more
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
        current = state.subscription.assignment
        terms = self._assignment and self._assignment.terms
        if current is not self._current or terms != self.app.terms:
            await self._begin(consumer, current)
        try:
            records = await self._fetch(consumer)
        except NoOffsetForPartitionError:  # of a newer assignment, which `_begin` will place
            records = {}
        except OffsetOutOfRangeError as error:
            records = {}
            if current.active:
                self._vanished = error.args[0] | self._vanished
                consumer._fetcher.request_offset_reset(error.args[0], OffsetResetStrategy.EARLIEST)
        if not current.active:
            return Batch()
        return self._describe(records, has_group=consumer._coordinator.coordinator_id is not None)

    async def commit_acked(self, assignment: Assignment, acked: dict[int, Commit]) -> bool:
        """A rebalance may void a commit, which only means that more is read again."""
        if assignment is not self._assignment or not self._current.active:
            return False
        committed, offsets = self._committed, {}
        for partition, (offset, note) in acked.items():
            tp = TopicPartition(self.app.source, partition)
            commit = offset, str(replace(note, topic_id=assignment.terms.topic_id))
            if commit != committed.get(tp):
                offsets[tp] = commit
        if not offsets:
            return False
        try:
            await self._ensure_consumer().commit(offsets)
        except CommitFailedError:
            return False
        committed |= offsets
        return True

    async def _begin(self, consumer: AIOKafkaConsumer, current: Any) -> None:
        """Go to the committed offsets, except those that were meant for a topic since deleted."""
        self._current = self._assignment = None
        terms, offsets, notes = self.app.terms, {}, {}
        commits = await consumer._coordinator.fetch_committed_offsets(current.tps)
        for tp, (offset, text) in commits.items():
            # Without a note, any run in the log so far may have been met before.
            note = Note.parse(text or "") or Note(read_to=(await consumer.end_offsets([tp]))[tp])
            if note.topic_id in ("", terms.topic_id):
                offsets[tp], notes[tp.partition] = offset, note
        if not current.active:
            return
        for tp, offset in offsets.items():
            consumer._fetcher.seek_to(tp, offset)
        if fresh := current.tps - offsets.keys():
            consumer._fetcher.request_offset_reset(fresh, OffsetResetStrategy.EARLIEST)
        partitions = tuple(sorted(tp.partition for tp in current.tps))
        self._current, self._assignment = current, Assignment(partitions, terms, notes)
        self._vanished, self._committed, self._read_at = {}, {}, {}

    async def _fetch(self, consumer: AIOKafkaConsumer) -> dict[TopicPartition, list[Any]]:
        with consumer._subscription.fetch_context():
            records: dict[TopicPartition, list[Any]] = await consumer._fetcher.fetched_records(
                (), timeout=_TICK_S, max_records=_MAX_BATCH
            )
        return records

    def _describe(self, records: dict[TopicPartition, list[Any]], has_group: bool) -> Batch:
        self._read_at |= {tp: found[-1].timestamp / 1000 for tp, found in records.items()}
        states = {tp: self._current.state_value(tp) for tp in self._current.tps}
        now = time.time()
        heard_at = {tp.partition: (state.timestamp or 0) / 1000 for tp, state in states.items()}
        heard_at |= {tp.partition: now for tp in records}  # which may have waited for the agent
        behind = [
            read_at
            for tp, read_at in self._read_at.items()
            if states[tp].has_valid_position and states[tp].position < states[tp].lso
        ]
        return Batch(
            assignment=self._assignment,
            messages=[message for found in records.values() for message in found],
            heard_at=min(heard_at.values(), default=now) if has_group else 0.0,
            silent=sorted(number for number, at in heard_at.items() if at < now - _CONTACT_S),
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
        acked, self.app.acked = self.app.acked, None
        return bool(acked and await self._thread.call_thread(self._thread.commit_acked, *acked))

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
    """Give `batches` to an agent. What is put in `acked`, by partition, is soon committed."""

    BootStrategy = _ConsumerOnly

    def __init__(self, connection: Connection, settings: WorkerSettings, terms: Terms) -> None:
        self.connection = connection
        self.terms = terms
        self.settings = settings
        self.source = Topic.CHUNKS.under(connection.prefix)
        self.acked: tuple[Assignment, dict[int, Commit]] | None = None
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
