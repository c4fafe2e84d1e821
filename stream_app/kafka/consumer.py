"""Reading the worker's output as typed records, without repeats."""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, Self

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from stream_app.kafka.connection import Connection
from stream_app.kafka.log import Log, NewerVersion, read_record
from stream_app.kafka.topics import TOPIC_OF, Topic, TopicKeeper, layouts
from stream_app.model.results import Detection, Result

_TYPES: dict[Topic, Any] = {TOPIC_OF[kind]: kind for kind in (Result, Detection)}
_TIMEOUT_S = 30

type Place = tuple[str, int]  # a topic, and one of its partitions


class RecentIds:
    """The last `size` different ids of each partition.

    An id is looked for in all of them, since a repeat lands elsewhere once partitions are added.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._all: set[str] = set()
        self._in_order: dict[Place, deque[str]] = defaultdict(deque)

    def add(self, place: Place, id_: str) -> bool:
        """Remember an id, and say whether it is new."""
        if id_ in self._all:
            return False
        self._all.add(id_)
        (ids := self._in_order[place]).append(id_)
        if len(ids) > self._size:
            self._all.remove(ids.popleft())
        return True


class ResultReader:
    """Yields each result and detection once. Use it as a context manager.

    A repeat is recognised among the last `remember` records of a partition. With a `group`,
    readers share the partitions and carry on where the group stopped; a record counts as handled
    once the next batch is asked for, or the `with` block ends without an error. Messages that are
    not records are counted in `unreadable`; one of a newer version raises an error.
    """

    def __init__(
        self,
        connection: Connection,
        topics: tuple[Topic, ...] = (Topic.MEMBERSHIPS, Topic.DETECTIONS),
        *,
        group: str | None = None,
        start: Literal["earliest", "latest"] = "earliest",
        remember: int = 100_000,
    ) -> None:
        self.unreadable = 0
        self._group, self._remember = group, remember
        self._types = {topic.under(connection.prefix): _TYPES[topic] for topic in topics}
        self._keeper = TopicKeeper(connection, layouts(connection, *topics))
        self._keeper.ensure(timeout=15)
        self._log = Log(connection, group, _TIMEOUT_S)
        self._known = dict(self._keeper.found)
        self._is_open = True
        self._seen = RecentIds(remember)
        self._unread: deque[Message] = deque()
        self._resume_at: dict[Place, int] = {}
        self._handed_out: dict[Place, int] = {}
        self._starts = self._latest() if start == "latest" else {}  # elsewhere, the beginning
        self._commit_starts()
        self._read_all()
        self._keeper.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self._mark_handled()
        self._is_open = False
        self._keeper.close()
        self._log.close()

    def __iter__(self) -> Iterator[Result | Detection]:
        """Yield records for ever, waiting for new ones."""
        while True:
            yield from self.poll(1.0, limit=1)

    def poll(self, timeout: float, limit: int = 1000) -> list[Result | Detection]:
        """The new records among up to `limit` messages, waiting `timeout` seconds for the first."""
        self._mark_handled()
        self._follow_topics()
        if not self._unread:
            messages = self._log.poll(1, timeout)
            if messages and limit > 1:
                messages += self._log.poll(limit - 1, 0)
            self._unread += messages
        records: list[Result | Detection] = []
        while self._unread:
            try:
                record = self._read(self._unread[0])
            except NewerVersion:
                if records:
                    break
                raise
            self._unread.popleft()
            records += [record] if record else []
        return records

    def _read(self, message: Message) -> Result | Detection | None:
        topic, offset = message.topic() or "", message.offset() or 0
        place = (topic, message.partition() or 0)
        try:
            record: Result | Detection | None = read_record(message, self._types[topic])
        except ValueError:
            self.unreadable += 1
            record = None
        is_new = record and (record.id is None or self._seen.add(place, record.id))
        if offset < self._resume_at.get(place, 0):
            return None
        self._handed_out[place] = offset + 1
        if self._group is None:
            self._starts[place] = offset + 1
        return record if is_new else None

    def _read_all(self) -> None:
        """Read every partition from where it is due."""
        self._unread.clear()
        if self._group is None:
            self._log.client.unassign()
            for topic, found in self._known.items():
                numbers = range(found.partitions)
                self._log.seek(topic, {n: self._starts.get((topic, n), 0) for n in numbers})
        else:
            self._seen = RecentIds(self._remember)  # some were taken for handled, by their offset
            self._log.client.unsubscribe()
            self._log.client.subscribe(list(self._types), on_assign=self._assign)

    def _follow_topics(self) -> None:
        """Read added partitions, and a topic that has been replaced, from their beginning."""
        for topic, now in self._keeper.found.items():
            before, self._known[topic] = self._known[topic], now
            if now.id != before.id:
                self._starts = {p: at for p, at in self._starts.items() if p[0] != topic}
                self._read_all()
            elif self._group is None and now != before:
                self._log.seek(topic, dict.fromkeys(range(before.partitions, now.partitions), 0))

    def _latest(self) -> dict[Place, int]:
        """The ends of each topic that the group has never read."""
        ends: dict[Place, int] = {}
        for topic, found in self._known.items():
            places = [(topic, number) for number in range(found.partitions)]
            if not self._committed(places):
                ends |= {place: self._log.offsets(*place).stop for place in places}
        return ends

    def _committed(self, places: list[Place]) -> dict[Place, int]:
        if self._group is None or not places:
            return {}
        found = self._log.committed([TopicPartition(*place) for place in places])
        return {
            (p.topic, p.partition): p.offset
            for p in found
            if p.offset >= 0 and p.metadata in (None, "", self._known[p.topic].id)
        }

    def _to_commit(self, offsets: dict[Place, int]) -> list[TopicPartition]:
        """Each names its topic's id, since the client reads on in a topic that is replaced."""
        return [TopicPartition(*p, at, self._known[p[0]].id) for p, at in offsets.items()]

    def _commit_starts(self) -> None:
        """Or the next reader would begin later in a partition that has been quiet."""
        fresh = self._starts.keys() - self._committed(list(self._starts)).keys()
        if self._group is not None and fresh:
            offsets = self._to_commit({place: self._starts[place] for place in fresh})
            with suppress(KafkaException):  # a group with members takes commits only from them
                self._log.client.commit(offsets=offsets, asynchronous=False)

    def _assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        """Begin a little early, so that repeats of what the group has handled are recognised."""
        if not self._is_open:  # closing finishes a rebalance, and can ask Kafka nothing
            return
        self._commit_starts()
        places = [(partition.topic, partition.partition) for partition in partitions]
        self._resume_at = self._starts | self._committed(places)
        self._unread.clear()
        firsts = {place: max(self._resume_at.get(place, 0) - self._remember, 0) for place in places}
        consumer.assign([TopicPartition(*place, first) for place, first in firsts.items()])

    def _mark_handled(self) -> None:
        if self._group is not None and self._handed_out:
            try:
                self._log.client.store_offsets(offsets=self._to_commit(self._handed_out))
            except KafkaException as failure:
                if failure.args[0].code() != KafkaError._STATE:  # no longer our partitions
                    raise
        self._handed_out.clear()
