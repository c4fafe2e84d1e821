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
from stream_app.kafka.topics import BrokerUnreachable, Topic, ensure_topics
from stream_app.model.model import Model
from stream_app.worker.faust_app import Assignment, Batch, WorkerApp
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

    def __init__(self, model: Model, connection: Connection, settings: WorkerSettings) -> None:
        self.metrics = Metrics()
        self.watchdog = Watchdog(settings.stall_timeout)
        self._model = model
        self._connection = connection
        self._output = replace(connection, prefix=settings.output_prefix)
        self._settings = settings
        self._assignment: Assignment | None = None
        self._in_contact = False
        self._behind_since: float | None = None
        self._checkpoint_at = 0.0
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
        outputs = (Topic.MEMBERSHIPS, Topic.DETECTIONS, Topic.REJECTED)
        has_complained = False
        while not self._is_stopping:
            try:
                ensure_topics(self._connection, Topic.CHUNKS, timeout=2)
                ensure_topics(self._output, *outputs, timeout=2)
                return True
            except BrokerUnreachable as error:
                if not has_complained:
                    log.warning("Waiting up to %g s: %s", self._settings.stall_timeout, error)
                has_complained = True
        return False

    async def _serve(self) -> None:
        app = WorkerApp(self._connection, self._settings)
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
            log.error("Kafka at %s failed: %s", self._connection.broker, error)
        except Exception as error:
            self.watchdog.begin_exit(1)
            log.error("%s", error, exc_info=not isinstance(error, StridulaError))
        running.cancel()
        await app.stop()

    async def _consume(self, app: WorkerApp, batches: AsyncIterable[Batch]) -> None:
        publisher = Publisher(self._connection, self.metrics)

        def new_processor() -> Processor:
            return Processor(self._model, app.source, self._settings, self.metrics, publisher.send)

        processor = new_processor()
        async for batch in batches:
            if batch.assignment not in (None, self._assignment):
                processor = new_processor()  # reading begins again at the committed offsets
                gc.collect()  # the errors behind a rebalance leave cycles that hold whole fetches
            self._note_state(batch)
            self._note_jumps(batch, processor)
            if batch.messages:
                with self.metrics.batch_time.time():
                    processor.process(batch.messages)
            elapsed_s = time.monotonic() - self._checkpoint_at
            is_last = self._is_stopping
            if elapsed_s >= _CHECKPOINT_S or is_last:
                # While Kafka is away or this process is frozen, silence says nothing of a sender.
                listened_s = min(elapsed_s, 2 * _CHECKPOINT_S) if batch.in_contact else 0.0
                app.acked = await self._checkpoint(processor, publisher, listened_s)
                if batch.in_contact or batch.messages:
                    self.watchdog.note_progress()
            if is_last:
                return

    async def _checkpoint(
        self, processor: Processor, publisher: Publisher, listened_s: float
    ) -> dict[int, int]:
        self._checkpoint_at = time.monotonic()
        offsets = processor.checkpoint(listened_s)
        self.watchdog.waiting_for = "Kafka to store the results"
        await asyncio.to_thread(publisher.confirm)
        self.watchdog.waiting_for = "Kafka to give chunks"
        return offsets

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
            log.warning("Kafka does not answer. Waiting.")
        self._in_contact = batch.in_contact

    def _note_jumps(self, batch: Batch, processor: Processor) -> None:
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
                log.error(
                    "Partition %d ends before offset %d, so Kafka lost data or the topic is new. "
                    "Reading it from offset %d.",
                    *(partition, wanted, found),
                )

    def _seconds_behind(self) -> float:
        since = self._behind_since
        return 0.0 if since is None else max(0.0, time.time() - since)
