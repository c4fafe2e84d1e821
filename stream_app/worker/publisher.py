"""Writing the worker's output, and knowing when all of it is stored."""

import logging
import time

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection
from stream_app.kafka.topics import PRODUCER_CONFIG, PROMPT_METADATA
from stream_app.worker.metrics import Metrics
from stream_app.worker.processor import Outgoing

log = logging.getLogger(__name__)
_RETRY_S = 0.5


class Publisher:
    """Never gives a message up: what Kafka refuses is sent again by `confirm`.

    It uses librdkafka and not Faust's producer, which is not idempotent, takes a refusal for a
    warning, and spends several times the CPU.
    """

    def __init__(self, connection: Connection, metrics: Metrics) -> None:
        self._metrics = metrics
        self._refused: list[Outgoing] = []
        self._last_refusal = ""
        self._producer = Producer(
            {
                **connection.client_config(),
                **PRODUCER_CONFIG,
                **PROMPT_METADATA,
                "delivery.report.only.error": True,
                "linger.ms": 5,
                "queue.buffering.max.kbytes": 65_536,
            }
        )

    def send(self, message: Outgoing) -> None:
        def check(error: KafkaError | None, _: Message) -> None:
            if error is not None:
                self._note_refusal(message, error)

        topic, value, key, partition, headers = message
        while True:
            try:
                self._producer.produce(
                    topic, value, key, partition, on_delivery=check, headers=[*headers]
                )
                return
            except BufferError:
                self._producer.poll(0.05)
            except KafkaException as failure:
                self._note_refusal(message, failure.args[0])
                return

    def confirm(self) -> None:
        """Return when Kafka holds everything sent so far. Only the watchdog limits the wait."""
        self._producer.flush()
        if self._refused:
            log.warning("Kafka refuses writes to %s. Waiting.", self._last_refusal)
            while self._refused:
                time.sleep(_RETRY_S)
                refused, self._refused = self._refused, []
                for message in refused:
                    self.send(message)
                self._producer.flush()
            log.info("Kafka takes writes again.")

    def _note_refusal(self, message: Outgoing, error: KafkaError) -> None:
        if error.fatal() or error.code() == KafkaError._FATAL:
            raise StridulaError(f"cannot write to {message.topic}: {error.str()}")
        self._refused.append(message)
        self._last_refusal = f"{message.topic} ({error.str()})"
        self._metrics.failed_writes.inc()
