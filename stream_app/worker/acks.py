"""Held acks: how far each partition may be committed, and what a reader from there must know.

A restarted worker has no state but the log, so a message stays unacked for as long as a future
result depends on it. Only offsets are kept, never messages, so holding costs no memory.

The log cannot show whether the first message that a reader meets of a run is the first that the
group has met. If it is, results must begin at once; if not, they must wait for their history, or
they would differ from those already given. So each commit carries a note of the group's firsts.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import accumulate, pairwise
from operator import sub
from typing import NamedTuple, Self

import msgspec
from msgspec.structs import replace

from stream_app.engine.engine import OpenRun
from stream_app.model.inputs import Chunk, Readings

_MAX_NOTE_BYTES = 4096  # a broker's default `offset.metadata.max.bytes`
_ENDS_REMEMBERED = 10_000


class Note(msgspec.Struct, frozen=True, kw_only=True):
    """The group has read up to offset `read_to`, with this model and in the topic of this id.

    `firsts` are the offsets where it first met a run, as steps back from `read_to`.
    """

    read_to: int
    firsts: tuple[int, ...] = ()
    model: str = ""
    topic_id: str = ""

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """None for a commit that something else has made."""
        try:
            return msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError:
            return None

    def __str__(self) -> str:
        """If they do not fit, the oldest firsts are left out: their results have been given."""
        text = msgspec.json.encode(self).decode()
        if len(text) <= _MAX_NOTE_BYTES:
            return text
        return str(replace(self, firsts=self.firsts[: len(self.firsts) * 7 // 8]))


class Commit(NamedTuple):
    offset: int
    note: Note


class Ledger:
    """How far each partition is read, carrying on from the `notes` of its last commit.

    To a new model every run is new, since it may need more history than the old one held.
    """

    def __init__(self, model: str = "", notes: Mapping[int, Note] | None = None) -> None:
        self.next_offsets: dict[int, int] = {}
        self._model = model
        self._read_before: dict[int, int] = defaultdict(int)
        self._firsts: dict[int, set[int]] = defaultdict(set)
        self._ends: dict[tuple[str, str], int] = {}
        for partition, note in (notes or {}).items():
            if note.model in ("", model):
                self._read_before[partition] = note.read_to
                _, *firsts = accumulate(note.firsts, sub, initial=note.read_to)
                self._firsts[partition] = set(firsts)

    def note_read(self, partition: int, offset: int) -> None:
        self.next_offsets[partition] = offset + 1

    def marked[Item: (Chunk, Readings)](self, item: Item, is_open: bool) -> Item:
        """The item, with `start` set if it is the first that the group has met of its run."""
        if not is_open and item.position and _may_lack_its_start(item):
            partition, offset = item.position
            if offset >= self._read_before[partition] and not self._is_repeat(item):
                self._firsts[partition].add(offset)
            item = replace(item, start=offset in self._firsts[partition])
        if item.end and isinstance(item, Chunk):
            self._note_end(item)
        return item

    def forget(self, partition: int) -> None:
        """The partition's offsets have begun again."""
        self._read_before[partition] = 0
        self._firsts[partition].clear()

    def ackable(self, runs: Iterable[OpenRun]) -> dict[int, int]:
        """Where a restart may begin in each partition, once all output so far is delivered."""
        offsets = dict(self.next_offsets)
        for run in runs:
            offsets[run.partition] = min(offsets[run.partition], run.held_from)
        return offsets

    def commits(self, offsets: Mapping[int, int]) -> dict[int, Commit]:
        """Ackable offsets with their notes."""
        commits = {}
        for partition, offset in offsets.items():
            read_to = max(self._read_before[partition], self.next_offsets[partition])
            firsts = self._firsts[partition] = {f for f in self._firsts[partition] if f >= offset}
            steps = tuple(a - b for a, b in pairwise([read_to, *sorted(firsts, reverse=True)]))
            note = Note(read_to=read_to, firsts=steps, model=self._model)
            commits[partition] = Commit(offset, note)
        return commits

    def _note_end(self, chunk: Chunk) -> None:
        self._ends[chunk.stream, chunk.run] = chunk.offset + len(chunk.samples)
        if len(self._ends) > _ENDS_REMEMBERED:
            del self._ends[next(iter(self._ends))]

    def _is_repeat(self, item: Chunk | Readings) -> bool:
        """A sender that tries again may repeat the last chunks of a run after its end."""
        return isinstance(item, Chunk) and item.offset < self._ends.get((item.stream, item.run), 0)


def _may_lack_its_start(item: Chunk | Readings) -> bool:
    if isinstance(item, Chunk):
        return not item.start and item.offset > 0 and len(item.samples) > 0
    return not item.start and len(item.times) > 0
