"""Sorting the messages of one run into unbroken segments.

A reader that starts in mid-log may first meet a repeated chunk, and then what looks like a gap.
So a jump counts as a gap only once the reader's first segment has outlasted the horizon of
repeats, or is not its first. Until then, results wait for their full history.
"""

from collections import deque
from collections.abc import Callable

from features.arrays import Array
from stream_app.engine.segment import REPEAT_HORIZON_S, Mark, RunKey, Segment
from stream_app.model.inputs import Chunk, Outcome
from stream_app.model.model import Model


class Run:
    """Hands each segment that has work, a complete window or a known end, to `ready`."""

    def __init__(self, model: Model, key: RunKey, ready: Callable[[Segment], object]) -> None:
        self.model, self.key, self.last_position = model, key, 0
        self.segment: Segment | None = None
        self._ready = ready

    @property
    def rate(self) -> float:
        return self.segment.rate if self.segment else self.model.rate

    @property
    def next_offset(self) -> int:
        return self.segment.stop if self.segment else 0

    def close(self) -> None:
        if self.segment:
            self.segment.end_known = True
            self._ready(self.segment)

    def _append(self, segment: Segment, samples: Array) -> None:
        segment.append(samples)
        if segment.stop >= segment.due:
            self._ready(segment)


class ChunkRun(Run):
    def __init__(self, model: Model, key: RunKey, ready: Callable[[Segment], object]) -> None:
        super().__init__(model, key, ready)
        self._settled_at = 0.0
        self._proof: int | None = None  # from here a reader sees that the segment is not its first

    def held_from(self) -> int:
        assert self.segment
        held = self.segment.release()
        if self._proof is None or self.segment.stop > self._settled_at:
            return held
        return min(held, self._proof)

    def push(self, chunk: Chunk, samples: Array, position: int) -> Outcome:
        segment, stop = self.segment, chunk.offset + len(samples)
        origin = chunk.time.timestamp() - chunk.offset / chunk.rate if chunk.time else None
        mark = Mark(stop, position, origin)
        outcome = self._relation(chunk, stop)
        if outcome is Outcome.REPEAT:
            return outcome
        if segment and outcome is Outcome.CONTINUED:
            segment.marks.append(mark)
            samples = samples[segment.stop - chunk.offset :]
        else:
            segment = self._begin(chunk, mark)
            self._settled_at = stop + REPEAT_HORIZON_S * chunk.rate
        self._append(segment, samples)
        return outcome

    def _begin(self, chunk: Chunk, mark: Mark) -> Segment:
        """Start a segment, and end the one before it if the log shows that it did end."""
        start_proof = None
        if old := self.segment:
            start_proof = old.horizon_position() if old.stop > self._settled_at else self._proof
            old.end_known = start_proof is not None
            self._ready(old)
            self._proof = old.position_before(old.stop - 1)
        unlogged = not old and chunk.position is None  # so no reader can have seen more of it
        if start_proof is None and (chunk.offset == 0 or chunk.start or unlogged):
            self._proof = start_proof = mark.position
        self.segment = Segment(
            *(self.model, self.key, chunk.rate, chunk.offset),
            at_origin=chunk.offset == 0,
            start_proof=start_proof,
            marks=deque([mark]),
        )
        return self.segment

    def _relation(self, chunk: Chunk, stop: int) -> Outcome:
        """Depends only on the last chunk taken, so every reader of that one agrees."""
        if not self.segment:
            return Outcome.STARTED
        if chunk.rate != self.segment.rate:
            return Outcome.FORMAT_CHANGED
        if chunk.offset > self.segment.stop:
            return Outcome.GAP
        if stop > self.segment.stop:
            return Outcome.CONTINUED
        if stop > self.segment.stop - REPEAT_HORIZON_S * chunk.rate:
            return Outcome.REPEAT
        return Outcome.JUMPED_BACK
