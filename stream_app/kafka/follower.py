"""Following a topic of results for a reader that stores its own place, beside what it has read."""

import logging
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import NamedTuple, TypeVar

import msgspec
from confluent_kafka import Message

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


class Batch[R: (Result, Detection)](NamedTuple):
    """Records, each with the Unix milliseconds of its publication, or the places reached."""

    records: list[tuple[R, int]]
    bookmarks: dict[int, Bookmark]


class _Versioned(msgspec.Struct):
    version: int


def follow[R: (Result, Detection)](
    connection: Connection, kind: type[R], bookmarks: Mapping[int, Bookmark] | None
) -> Iterator[Batch[R]]:
    """Yield a batch, which may be empty, several times a second. Repeats are included.

    Reading goes on after the bookmarks, and in partitions without one from the beginning. With
    `bookmarks` None it begins shortly before the end. After a `StridulaError`, call it again.
    """
    which = Topic.DETECTIONS if kind is Detection else Topic.MEMBERSHIPS
    topic = which.under(connection.prefix)
    decoder = msgspec.json.Decoder(kind)
    ensure_topics(connection, which, timeout=4)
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
                yield Batch([(r, _published(m)) for m in messages if (r := _read(decoder, m))], {})
            # A client carries on at its offset in a topic that has been replaced, skipping the
            # messages before it. So places are given out only once they prove to be of one log.
            if not all(_is_of_this_log(inspector, topic, *mark) for mark in oldest.items()):
                raise StridulaError(f"the topic {topic} has been replaced")
            if inspector.partitions(topic) != len(partitions):
                raise StridulaError(f"the partitions of {topic} have changed")
            yield Batch([], dict(reached))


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


def _read[R: (Result, Detection)](decoder: msgspec.json.Decoder[R], message: Message) -> R | None:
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
