"""Topics of one's own on a shared cluster, removed afterwards."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from stream_app.kafka.connection import Connection
from stream_app.kafka.topics import Topic, ensure_topics

_TIMEOUT_S = 5

log = logging.getLogger(__name__)


@contextmanager
def scratch_topics(connection: Connection, purpose: str) -> Iterator[Connection]:
    """Yield the connection under a new prefix. A consumer group of that name is removed too."""
    scratch = replace(connection, prefix=f"{connection.prefix}-{purpose}-{os.urandom(4).hex()}")
    names = list(ensure_topics(scratch, *Topic))
    try:
        yield scratch
    finally:
        admin = AdminClient(scratch.client_config())
        (group,) = admin.delete_consumer_groups(
            [scratch.prefix], request_timeout=_TIMEOUT_S
        ).values()
        topics = admin.delete_topics(names, request_timeout=_TIMEOUT_S)
        with suppress(KafkaException):  # it may never have formed, and would expire by itself
            group.result()
        if any(deleted.exception() for deleted in topics.values()):
            log.warning("Could not delete the topics %s.*: delete them yourself", scratch.prefix)
