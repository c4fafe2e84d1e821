"""The worker: read a batch, classify it, store the results, and only then ack."""

import asyncio
import gc
import logging
import signal
import sys
import time
from collections.abc import AsyncIterable
from dataclasses import replace

from aiokafka.errors import KafkaError

from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection
from stream_app.kafka.topics import BrokerUnreachable, Topic, TopicKeeper, layouts
from stream_app.model.reloading import ModelFile
from stream_app.worker.acks import Ledger
from stream_app.worker.faust_app import Assignment, Batch, Terms, WorkerApp
from stream_app.worker.health import Watchdog
from stream_app.worker.metrics import Metrics
from stream_app.worker.processor import Processor
from stream_app.worker.publisher import Publisher
from stream_app.worker.settings import WorkerSettings

if sys.platform == "win32":
    from asyncio import run as run_loop
else:
    from uvloop import run as run_loop

log = logging.getLogger(__name__)
_CHECKPOINT_S = 0.5


class Worker:
    """Runs as the whole process: it takes SIGTERM and SIGINT, and its watchdog may exit."""

    def __init__(
        self, model_file: ModelFile, connection: Connection, settings: WorkerSettings
    ) -> None:
        self.metrics = Metrics()
        self.watchdog = Watchdog(settings.stall_timeout)
        self._model_file = model_file
        self._connection = connection
        self._source = Topic.CHUNKS.under(connection.prefix)
        output = replace(connection, prefix=settings.output_prefix)
        outputs = layouts(output, *(topic for topic in Topic if topic is not Topic.CHUNKS))
        self._topics = TopicKeeper(connection, layouts(connection, Topic.CHUNKS) | outputs)
        self._settings = settings
        self._assignment: Assignment | None = None
        self._in_contact = False
        self._behind_since: float | None = None
        self._checkpoint_at = self._heard_at = 0.0
        self.metrics.behind_live.set_function(self._seconds_behind)

    def run(self) -> None:
        """Work until a signal says to stop."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.watchdog.begin_exit(0))
        self.watchdog.start()
        if self._create_topics():
            gc.freeze()  # what is loaded by now lives for ever, and need not be scanned
            run_loop(self._serve())

    @property
    def _is_stopping(self) -> bool:
        return self.watchdog.exit_status is not None

    def _create_topics(self) -> bool:
        has_complained = False
        while not self._is_stopping:
            try:
                self._topics.ensure(timeout=2)
                self._topics.start()
                return True
            except BrokerUnreachable as error:
                if not has_complained:
                    log.warning("Waiting up to %g s: %s", self._settings.stall_timeout, error)
                has_complained = True
        return False

    async def _serve(self) -> None:
        terms = Terms(self._topics.found[self._source].id, self._model_file.model.hash)
        app = WorkerApp(self._connection, self._settings, terms)
        finished: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        @app.agent(app.batches)
        async def classify(batches: AsyncIterable[Batch]) -> None:
            try:
                await self._consume(app, batches)
            except Exception as error:
                finished.set_exception(error)  # Faust would go on with the next batch
            else:
                finished.set_result(None)

        async def run_app() -> None:
            await app.start()
            await app.wait_until_stopped()
            raise app.crash_reason or StridulaError("Faust stopped by itself")

        running = asyncio.create_task(run_app())
        try:
            await next(asyncio.as_completed([finished, running]))
        except KafkaError as error:
            self.watchdog.begin_exit(1)
            cause = self._connection.certificate_fault() or error
            log.error("Kafka at %s failed: %s", self._connection.broker, cause)
        except Exception as error:
            self.watchdog.begin_exit(1)
            log.error("%s", error, exc_info=not isinstance(error, StridulaError))
        running.cancel()
        await app.stop()

    async def _consume(self, app: WorkerApp, batches: AsyncIterable[Batch]) -> None:
        publisher = Publisher(self._connection, self.metrics)
        ledger, processor = self._begin(None, publisher)
        async for batch in batches:
            if batch.assignment not in (None, self._assignment):
                ledger, processor = self._begin(batch.assignment, publisher)
                gc.collect()  # the errors behind a rebalance leave cycles that hold whole fetches
            self._note_state(batch)
            self._note_jumps(batch, processor, ledger)
            if batch.messages:
                with self.metrics.batch_time.time():
                    processor.process(batch.messages)
            elapsed_s = time.monotonic() - self._checkpoint_at
            is_last = self._is_stopping
            if elapsed_s >= _CHECKPOINT_S or is_last:
                self._checkpoint_at = time.monotonic()
                # While Kafka is away or this process is frozen, silence says nothing of a sender.
                listened_s = min(elapsed_s, 2 * _CHECKPOINT_S) if batch.in_contact else 0.0
                commits = ledger.commits(processor.checkpoint(listened_s))
                self.watchdog.waiting_for = "Kafka to store the results"
                await asyncio.to_thread(publisher.confirm)
                app.acked = (self._assignment, commits) if self._assignment else None
                self._note_progress(batch)
                await asyncio.to_thread(self._model_file.refresh)
                source = self._topics.found.get(self._source)
                topic_id = source.id if source else app.terms.topic_id
                app.terms = Terms(topic_id, self._model_file.model.hash)
            if is_last:
                return

    def _begin(
        self, assignment: Assignment | None, publisher: Publisher
    ) -> tuple[Ledger, Processor]:
        """Reading begins again at the committed offsets, with nothing in memory."""
        model = self._model_file.model
        ledger = Ledger(model.hash, assignment.notes if assignment else {})
        send = publisher.send
        return ledger, Processor(model, self._source, self._settings, self.metrics, send, ledger)

    def _note_progress(self, batch: Batch) -> None:
        """Only when every partition has moved on: one that is stuck is stuck for its streams."""
        if self._source not in self._topics.found:
            self.watchdog.waiting_for = f"the topic {self._source}"
            return
        which = f" of partitions {batch.silent}" if batch.silent else ""
        self.watchdog.waiting_for = f"Kafka to give chunks{which}"
        if batch.heard_at and batch.heard_at != self._heard_at:
            self._heard_at = batch.heard_at
            self.watchdog.note_progress()

    def _note_state(self, batch: Batch) -> None:
        if batch.assignment is None:
            return
        self._behind_since = batch.behind_since
        if batch.assignment != self._assignment:
            self._assignment = batch.assignment
            self._in_contact = False
            self.metrics.assignments.inc()
            self.metrics.partitions.set(len(batch.assignment.partitions))
        if batch.in_contact and not self._in_contact:
            log.info("Ready, reading partitions %s", list(batch.assignment.partitions))
        elif self._in_contact and not batch.in_contact:
            silent = batch.silent or list(batch.assignment.partitions)
            log.warning("Kafka does not answer for partitions %s. Waiting.", silent)
        self._in_contact = batch.in_contact

    def _note_jumps(self, batch: Batch, processor: Processor, ledger: Ledger) -> None:
        for partition, wanted, found in batch.jumps:
            if found > wanted:
                self.metrics.lost_offsets.inc(found - wanted)
                log.error(
                    "Kafka deleted offsets %d to %d of partition %d before they were read: "
                    "lengthen the retention, or add workers.",
                    *(wanted, found - 1, partition),
                )
            else:
                processor.forget(partition)
                ledger.forget(partition)
                log.error(
                    "Partition %d ends before offset %d, so Kafka lost data or the topic is new. "
                    "Reading it from offset %d.",
                    *(partition, wanted, found),
                )

    def _seconds_behind(self) -> float:
        since = self._behind_since
        return 0.0 if since is None else max(0.0, time.time() - since)
