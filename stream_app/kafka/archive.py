"""Fetching one stream's samples back from the chunks topic.

The topic is never followed as a whole. Each request reads a bounded stretch of one partition.
"""

import time
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from fnmatch import filter as matching
from typing import NamedTuple

from confluent_kafka import Message

from stream_app.errors import InputError
from stream_app.kafka.connection import Connection
from stream_app.kafka.log import Log
from stream_app.kafka.messages import decode
from stream_app.kafka.topics import Topic, partition_of
from stream_app.model.inputs import Position, Readings, Samples, extent
from stream_app.model.results import ChunkRange, Record

MAX_CLIP_BYTES = 64 * 2**20  # of the stream's own samples
MAX_RANGE_BYTES = 2**30  # of all streams in the range that a detection names
MAX_SEARCH_BYTES = 32 * 2**20  # of all streams, where the place has to be searched for
_TRUSTED_S = 10  # then a stream is looked for again, as a new run may be in an added partition
_PAGES = (16, 32, 64, 128, 256, 512)


class _Home(NamedTuple):
    """Where a stream was found, and when by the monotonic clock."""

    topic: str
    partition: int
    found_at: float


class _Reader:
    """Picks one stream's messages out of its partition."""

    def __init__(self, log: Log, topic: str, partition: int, stream: str) -> None:
        self._log, self._topic, self.partition, self._key = log, topic, partition, stream.encode()
        self.held = log.offsets(topic, partition)
        self.bytes_read = 0
        self.sent_at = 0.0  # the Unix time of the stream's newest message that was read

    def forwards(self, offsets: range, budget: int) -> Generator[Samples]:
        """The stream's samples at `offsets`, as far as `budget` bytes of reading go."""
        limit, own = self.bytes_read + budget, 0
        offsets = range(max(offsets.start, self.held.start), min(offsets.stop, self.held.stop))
        for message in self._log.read(self._topic, self.partition, offsets):
            self.bytes_read += len(message)
            if message.key() == self._key and (samples := _samples(message)) is not None:
                own += len(message)
                self.sent_at = max(self.sent_at, message.timestamp()[1] / 1000, 1)
                yield samples
            if self.bytes_read > limit or own > MAX_CLIP_BYTES:
                return

    def backwards(self, offsets: range, is_enough: Callable[[Samples], bool]) -> list[Samples]:
        """The stream's last samples among `offsets`, oldest first, back to one that is enough."""
        found: deque[Samples] = deque()
        limit = self.bytes_read + MAX_SEARCH_BYTES
        first, stop = max(offsets.start, self.held.start), min(offsets.stop, self.held.stop)
        sizes = iter(_PAGES)
        while stop > first:
            start = max(first, stop - next(sizes, _PAGES[-1]))
            page = list(self.forwards(range(start, stop), limit - self.bytes_read))
            if self.bytes_read > limit:
                break
            for samples in reversed(page):
                found.appendleft(samples)
                if is_enough(samples):
                    return list(found)
            stop = start
        return list(found)


def _samples(message: Message) -> Samples | None:
    """None for an end marker, and for what the worker rejects too."""
    with suppress(InputError):
        samples = decode(message.key(), message.value(), message.headers())  # type: ignore[arg-type]
        if len(samples.times if isinstance(samples, Readings) else samples.samples):
            return samples
    return None


class Archive:
    """Safe to share between threads. `bytes_read` adds up what the requests have cost."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._topic = Topic.CHUNKS.under(connection.prefix)
        self._idle: list[Log] = []
        self._homes: dict[str, _Home] = {}
        self._counts = {Topic.CHUNKS.value.partitions}  # that the topic has had
        self.bytes_read = 0

    def twin(self) -> Archive:
        """One that knows what this one knows, but has its own clients and its own count."""
        twin = Archive(self._connection)
        twin._homes, twin._counts = self._homes, self._counts
        return twin

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def note(self, stream: str, chunks: ChunkRange) -> None:
        """Learn where a stream's sender puts it, whatever its topic and partitioner."""
        self._homes[stream] = _Home(chunks.topic, chunks.partition, time.monotonic())

    def around(
        self, record: Record, start_s: float, end_s: float, chunks: ChunkRange | None
    ) -> list[Samples]:
        """The messages of a record's run that cover `start_s` to `end_s`, as far as they are held.

        Without `chunks`, they are found only if they were sent lately.
        """

        def reaches_start(samples: Samples) -> bool:
            return samples.run == run and extent(samples)[0] <= max(start_s, min(record.start_s, 0))

        run = record.run or ""
        with self._reader(record.stream or "", chunks) as reader:
            if chunks is None:
                found = reader.backwards(reader.held, reaches_start)
            else:
                stop = chunks.last_offset + 1
                found = list(reader.forwards(range(chunks.first_offset, stop), MAX_RANGE_BYTES))
                if found and not reaches_start(found[0]):
                    found[:0] = reader.backwards(range(chunks.first_offset), reaches_start)
                if found:
                    found += _until(reader, stop, found[-1], end_s)
        return [samples for samples in found if samples.run == run]

    def latest(
        self, stream: str, seconds: float, after: Position | None
    ) -> tuple[list[Samples], Position]:
        """Up to `seconds` of the stream's newest run, and the place to ask `after` next time."""
        newest: list[Samples] = []

        def is_enough(samples: Samples) -> bool:
            newest[:] = newest or [samples]
            is_older_run = samples.run != newest[0].run
            return is_older_run or extent(newest[0])[1] - extent(samples)[0] >= seconds

        with self._reader(stream) as reader:
            first = after.offset if after and after.partition == reader.partition else 0
            found = reader.backwards(range(first, reader.held.stop), is_enough)
            place = Position(reader.partition, reader.held.stop)
        return [samples for samples in found if samples.run == newest[0].run], place

    @contextmanager
    def _reader(self, stream: str, chunks: ChunkRange | None = None) -> Iterator[_Reader]:
        try:
            log = self._idle.pop()
        except IndexError:
            log = Log(self._connection)
        try:
            place = chunks or self._home(log, stream)
            reader = _Reader(log, place.topic, place.partition, stream)
            yield reader
            self.bytes_read += reader.bytes_read
        finally:
            self._idle.append(log)

    def _home(self, log: Log, stream: str) -> _Home:
        home = self._homes.get(stream)
        if home is None or time.monotonic() - home.found_at > _TRUSTED_S:
            found = self._search(log, stream, home.topic if home else self._topic, home)
            # A worker that reads a user's own topic copies it to one that is named like this.
            copies = Topic.CHUNKS.under(f"{self._connection.prefix}.*")
            for topic in () if found or home else matching(log.topics(), copies):
                found = found or self._search(log, stream, topic, None)
            if home := found or (home and home._replace(found_at=time.monotonic())):
                self._homes[stream] = home
        return home or _Home(self._topic, -1, 0)

    def _search(self, log: Log, stream: str, topic: str, home: _Home | None) -> _Home | None:
        """Of the partitions where a sender may put the stream, the one that had it last."""
        count, key = max(log.partitions(topic), 1), stream.encode()
        self._counts.add(count)
        by_kafka = [partition_of(key, number) for number in (count, *self._counts)]
        if home and home.partition == by_kafka[0]:
            return None
        by_librdkafka, sent_at = zlib.crc32(key) % count, {}
        known = [home.partition] if home else []
        for partition in dict.fromkeys([*known, *by_kafka, by_librdkafka]):
            reader = _Reader(log, topic, partition, stream)
            reader.backwards(reader.held, lambda _: True)
            self.bytes_read += reader.bytes_read
            sent_at[partition] = reader.sent_at
            if time.time() - reader.sent_at < _TRUSTED_S:
                break
        best = max(sent_at, key=sent_at.__getitem__)
        return _Home(topic, best, time.monotonic()) if sent_at[best] else None


def _until(reader: _Reader, offset: int, last: Samples, end_s: float) -> list[Samples]:
    """The messages from `offset` on that follow `last`, until its run ends or reaches `end_s`."""
    found: list[Samples] = []
    with closing(reader.forwards(range(offset, reader.held.stop), MAX_SEARCH_BYTES)) as later:
        while not last.end and extent(last)[1] < end_s:
            following = next(later, None)
            if following is None or following.run != last.run:
                break
            found.append(last := following)
    return found
