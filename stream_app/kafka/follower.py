"""Following a topic of results for a reader that stores its own place, beside what it has read."""

import logging
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import NamedTuple

from confluent_kafka import Message

from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection
from stream_app.kafka.log import Log, NewerVersion, read_record, where
from stream_app.kafka.messages import MAX_OFFSET
from stream_app.kafka.topics import CHECK_EVERY_S, TOPIC_OF, ensure_topics
from stream_app.model.results import Detection, Record, Result, Status

BATCH = 2000
WAIT_S = 0.2
_YEAR_S = 366 * 86400

logger = logging.getLogger(__name__)


class Bookmark(NamedTuple):
    """The last message read. The checksum tells it from another at the offset in a new topic."""

    offset: int
    checksum: int


class Batch[R](NamedTuple):
    """Records, each with the Unix milliseconds of its publication, or the places reached."""

    records: list[tuple[R, int]]
    bookmarks: dict[int, Bookmark]


def follow[R: (Result, Detection, Status)](
    connection: Connection, kind: type[R], bookmarks: Mapping[int, Bookmark] | None
) -> Iterator[Batch[R]]:
    """Yield a batch, which may be empty, several times a second. Repeats are included.

    Reading goes on after the bookmarks, and in partitions without one from the beginning. With
    `bookmarks` None it begins shortly before the end. After a `StridulaError`, call it again.
    """
    [topic] = ensure_topics(connection, TOPIC_OF[kind], timeout=4)
    with closing(Log(connection)) as log, closing(Log(connection)) as inspector:
        partitions = range(log.partitions(topic))
        reached = {
            number: mark
            for number, mark in (bookmarks or {}).items()
            if _is_of_this_log(inspector, topic, number, mark)
        }
        starts = {n: reached[n].offset + 1 if n in reached else 0 for n in partitions}
        if bookmarks is None:
            starts = {n: max(log.offsets(topic, n).stop - BATCH, 0) for n in partitions}
        log.seek(topic, starts)
        while True:
            oldest, check_at = dict(reached), time.monotonic() + CHECK_EVERY_S
            while time.monotonic() < check_at:
                messages = log.poll(BATCH, WAIT_S)
                last = {message.partition() or 0: message for message in messages}
                reached |= {number: _bookmark(message) for number, message in last.items()}
                oldest = reached | oldest
                yield from _batch(messages, kind)
            # A client carries on at its offset in a topic that has been replaced, skipping the
            # messages before it. So places are given out only once they prove to be of one log.
            count = inspector.partitions(topic)
            if count < len(partitions) or not all(
                _is_of_this_log(inspector, topic, *mark) for mark in oldest.items()
            ):
                raise StridulaError(f"the topic {topic} has been replaced")
            log.seek(topic, dict.fromkeys(range(len(partitions), count), 0))
            partitions = range(count)
            yield Batch([], dict(reached))


def _batch[R](messages: list[Message], kind: type[R]) -> Iterator[Batch[R]]:
    """Yields once. What comes before a message of a newer version is given before the error."""
    records = []
    for message in messages:
        try:
            record = read_record(message, kind)
            if isinstance(record, Record):
                _check_record(record)
            records.append((record, _published(message)))
        except NewerVersion:
            yield Batch(records, {})
            raise
        except ValueError as error:
            logger.warning("Skipped %s, which no worker wrote: %s", where(message), error)
    yield Batch(records, {})


def _is_of_this_log(log: Log, topic: str, partition: int, mark: Bookmark) -> bool:
    """Whether the marked message is still there, or has left by the front as old messages do."""
    held = log.offsets(topic, partition)
    if mark.offset not in held:
        return mark.offset < held.start
    there = log.read(topic, partition, range(mark.offset, mark.offset + 1))
    return [_bookmark(message) for message in there] == [mark]


def _bookmark(message: Message) -> Bookmark:
    return Bookmark(message.offset() or 0, zlib.crc32(message.value() or b""))


def _published(message: Message) -> int:
    """A message may have no timestamp, or one from a clock that is ahead of ours."""
    now, stamp = round(time.time() * 1000), message.timestamp()[1]
    return stamp if 0 < stamp < now else now


def _check_record(record: Record) -> None:
    if record.id is None or record.stream is None:
        raise ValueError("it has no id or no stream")
    if not (abs(record.start_s) < MAX_OFFSET and 0 <= record.end_s - record.start_s < _YEAR_S):
        raise ValueError("its start_s and end_s are impossible")
    if any(time and time.tzinfo is None for time in (record.start, record.end)):
        raise ValueError("its times have no zone")
