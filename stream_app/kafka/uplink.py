"""Publishing a station's records, which wait in its outbox until Kafka has confirmed them."""

import threading
import time
from collections.abc import Sequence

from confluent_kafka import KafkaError, KafkaException, Producer
from msgspec import json

from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection
from stream_app.kafka.topics import PRODUCER_CONFIG, TOPIC_OF, BrokerUnreachable, ensure_topics
from stream_app.model.results import Detection, Result, Status

PATIENCE_S = 30.0


class Uplink:
    """For one thread."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._producer: Producer | None = None

    def publish(
        self, records: Sequence[Result | Detection | Status], stop: threading.Event
    ) -> None:
        """Return when Kafka holds them all. After an error, any of them may have arrived."""
        producer, self._producer = self._producer or self._connect(), None
        reports: list[KafkaError | None] = []
        deadline = time.monotonic() + PATIENCE_S
        try:
            for record in records:
                producer.produce(
                    TOPIC_OF[type(record)].under(self._connection.prefix),
                    json.encode(record),
                    (record.stream or "").encode(),
                    on_delivery=lambda error, _: reports.append(error),
                )
            while producer.flush(0.2):
                if stop.is_set() or time.monotonic() > deadline:
                    producer.purge(blocking=False)
                    raise BrokerUnreachable(f"no answer from Kafka at {self._connection.broker}")
        except KafkaException as failure:
            reports.append(failure.args[0])
        for error in reports:
            if error is not None:
                raise StridulaError(f"Kafka refuses the results ({error.str()})")
        self._producer = producer  # after any fault a new one looks the cluster up afresh

    def _connect(self) -> Producer:
        ensure_topics(self._connection, *TOPIC_OF.values(), timeout=5)
        thin_link = {"compression.type": "gzip", "linger.ms": 50}
        return Producer(self._connection.client_config() | PRODUCER_CONFIG | thin_link)
