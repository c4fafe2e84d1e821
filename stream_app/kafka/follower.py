"""Following a topic of results for a reader that stores its own place, beside what it has read."""

import logging
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Generic, NamedTuple, TypeVar

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Message

from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection
from stream_app.kafka.log import Log
from stream_app.kafka.messages import MAX_OFFSET
from stream_app.kafka.topics import Topic, ensure_topics
from stream_app.model.results import MESSAGE_VERSION, Detection, Record, Result

R = TypeVar("R", Result, Detection)

BATCH = 2000
WAIT_S = 0.2
CHECK_EVERY_S = 3
_YEAR_S = 366 * 86400

logger = logging.getLogger(__name__)


class Bookmark(NamedTuple):
    """The last message read. The checksum tells it from another at the offset in a new topic."""

    offset: int
    checksum: int


class Batch(NamedTuple, Generic[R]):
    """Records, each with the Unix milliseconds of its publication, and the places reached."""

    records: list[tuple[R, int]]
    bookmarks: dict[int, Bookmark]


class _Versioned(msgspec.Struct):
    version: int


def follow(
    connection: Connection, kind: type[R], bookmarks: Mapping[int, Bookmark] | None
) -> Iterator[Batch[R]]:
    """Yield a batch, which may be empty, several times a second. Repeats are included.

    Reading goes on after the bookmarks, and in partitions without one from the beginning. With
    `bookmarks` None it begins shortly before the end.
    """
    topic = topic_of(kind).under(connection.prefix)
    decoder = msgspec.json.Decoder(kind)
    ensure_topics(connection, topic_of(kind), timeout=4)
    with closing(Log(connection)) as log:
        count = log.partitions(topic)
        log.seek(topic, {number: _start(log, topic, number, bookmarks) for number in range(count)})
        checked = time.monotonic()
        while True:
            messages = log.poll(BATCH, WAIT_S)
            records = [(record, _published(m)) for m in messages if (record := _read(decoder, m))]
            last = {message.partition() or 0: message for message in messages}
            yield Batch(records, {number: _bookmark(m) for number, m in last.items()})
            if time.monotonic() > checked + CHECK_EVERY_S:
                if log.partitions(topic) != count:
                    raise StridulaError(f"the partitions of {topic} have changed")
                checked = time.monotonic()


def topic_of(kind: type[Record]) -> Topic:
    return Topic.DETECTIONS if kind is Detection else Topic.MEMBERSHIPS


def _start(log: Log, topic: str, partition: int, bookmarks: Mapping[int, Bookmark] | None) -> int:
    held = log.offsets(topic, partition)
    if bookmarks is None:
        return max(held.start, held.stop - BATCH)
    mark = bookmarks.get(partition)
    if mark is not None and mark.offset in held:
        there = log.read(topic, partition, range(mark.offset, mark.offset + 1))
        if [_bookmark(message) for message in there] == [mark]:
            return mark.offset + 1
    return int(OFFSET_BEGINNING)


def _bookmark(message: Message) -> Bookmark:
    return Bookmark(message.offset() or 0, zlib.crc32(message.value() or b""))


def _published(message: Message) -> int:
    """A message may have no timestamp, or one from a clock that is ahead of ours."""
    now, stamp = round(time.time() * 1000), message.timestamp()[1]
    return stamp if 0 < stamp < now else now


def _read(decoder: msgspec.json.Decoder[R], message: Message) -> R | None:
    try:
        try:
            record = decoder.decode(message.value() or b"")
        except msgspec.ValidationError:
            _check_version(msgspec.json.decode(message.value() or b"", type=_Versioned).version)
            raise
        _check_version(record.version)
        _check_record(record)
    except (ValueError, RecursionError) as error:
        place = f"{message.topic()}, partition {message.partition()}, offset {message.offset()}"
        logger.warning("Skipped a message that is not a worker's result (%s): %s", place, error)
        return None
    return record


def _check_version(version: int) -> None:
    """Stop rather than skip, so that an upgraded reader finds these messages still unread."""
    if version > MESSAGE_VERSION:
        raise StridulaError(f"a worker writes messages of version {version}: upgrade Stridula here")


def _check_record(record: Record) -> None:
    if record.id is None or record.stream is None:
        raise ValueError("it has no id or no stream")
    if not (abs(record.start_s) < MAX_OFFSET and 0 <= record.end_s - record.start_s < _YEAR_S):
        raise ValueError("its start_s and end_s are impossible")
    if any(time and time.tzinfo is None for time in (record.start, record.end)):
        raise ValueError("its times have no zone")
