"""Held acks: how far each partition may be committed.

A restarted worker has no state but the log, so a message stays unacked for as long as a future
result depends on it. Only offsets are kept, never messages, so holding costs no memory.
"""

from collections.abc import Iterable

from stream_app.engine.engine import OpenRun


class Ledger:
    """The next offset to read in each partition."""

    def __init__(self) -> None:
        self.next_offsets: dict[int, int] = {}

    def note_read(self, partition: int, offset: int) -> None:
        self.next_offsets[partition] = offset + 1

    def ackable(self, runs: Iterable[OpenRun]) -> dict[int, int]:
        """Where a restart may begin in each partition, once all output so far is delivered."""
        offsets = dict(self.next_offsets)
        for run in runs:
            offsets[run.partition] = min(offsets[run.partition], run.held_from)
        return offsets
