"""Sorting the messages of one run into unbroken segments.

A reader that starts in mid-log may first meet a repeated chunk, and then what looks like a gap.
So a jump counts as a gap only once the reader's first segment has outlasted the horizon of
repeats, or is not its first. Until then, results wait for their full history.
"""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from features.arrays import Array, Floats
from features.sensors.extractor import SensorExtractor
from stream_app.model.inputs import Chunk, Outcome
from stream_app.model.model import Model
from stream_app.model.readings import Grid
from stream_app.model.segment import REPEAT_HORIZON_S, Mark, RunKey, Segment


class Run:
    """Hands each segment that has work, a complete window or a known end, to `ready`."""

    def __init__(self, model: Model, key: RunKey, ready: Callable[[Segment], object]) -> None:
        self.model, self.key, self.last_position = model, key, 0
        self.segment: Segment | None = None
        self._ready = ready
        self._settled_at = 0.0
        self._proof: int | None = None  # from here a reader sees that the segment is not its first

    @property
    def rate(self) -> float:
        return self.segment.rate if self.segment else self.model.rate

    @property
    def next_offset(self) -> int:
        return self.segment.stop if self.segment else 0

    def held_from(self) -> int:
        assert self.segment
        held = self.segment.release()
        if self._proof is None or self.segment.stop > self._settled_at:
            return held
        return min(held, self._proof)

    def close(self) -> None:
        if self.segment:
            self.segment.end_known = True
            self._ready(self.segment)

    def _begin(
        self, rate: float, first: int, at_origin: bool, marks: deque[Mark], reach: int = 0
    ) -> Segment:
        """Start a segment, and end the one before it if the log shows that it did end."""
        start_proof = None
        if old := self.segment:
            if old.stop > self._settled_at:
                horizon = old.stop - REPEAT_HORIZON_S * old.rate - 1
                start_proof = old.position_before(old.mark_at(horizon).offset - 1)
            else:
                start_proof = self._proof
            old.end_known = start_proof is not None
            self._ready(old)
            self._proof = old.position_before(old.stop - 1)
        if at_origin and start_proof is None:
            self._proof = start_proof = marks[0].position
        self.segment = Segment(
            *(self.model, self.key, rate, first),
            at_origin=at_origin,
            start_proof=start_proof,
            marks=marks,
            reach=reach,
        )
        return self.segment

    def _append(self, segment: Segment, samples: Array) -> None:
        segment.append(samples)
        if segment.stop >= segment.due:
            self._ready(segment)


class ChunkRun(Run):
    def push(self, chunk: Chunk, samples: Array, position: int) -> Outcome:
        segment, stop = self.segment, chunk.offset + len(samples)
        mark = Mark(stop, position, chunk.offset, chunk.time.timestamp() if chunk.time else None)
        outcome = self._relation(chunk, stop)
        if outcome is Outcome.REPEAT:
            return outcome
        if segment and outcome is Outcome.CONTINUED:
            segment.marks.append(mark)
            samples = samples[segment.stop - chunk.offset :]
        else:
            segment = self._begin(chunk.rate, chunk.offset, chunk.offset == 0, deque([mark]))
            self._settled_at = stop + REPEAT_HORIZON_S * chunk.rate
        self._append(segment, samples)
        return outcome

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


class ReadingsRun(Run):
    """Readings wait until they complete a window, as a message often holds only one."""

    def __init__(
        self, model: Model, key: RunKey, ready: Callable[[Segment], object], from_origin: bool
    ) -> None:
        super().__init__(model, key, ready)
        self._from_origin = from_origin
        self._start_afresh()

    def _start_afresh(self) -> None:
        assert isinstance(self.model.extractor, SensorExtractor)
        self._grid = Grid(self.model.extractor)
        self._marks: deque[Mark] = deque()
        self._newest = self._due = -math.inf

    @property
    def next_offset(self) -> int:
        return max(math.floor(self._newest) + 1, 0)

    def held_from(self) -> int:
        if self.segment and self.segment.marks is self._marks and not self._stalled():
            return super().held_from()
        while len(self._marks) > 1 and self._marks[1].stop < self._newest - 4 * self._due_every():
            self._marks.popleft()
        return self._marks[0].position

    def close(self) -> None:
        self._flush()
        super().close()

    def push(self, steps: Floats, values: Floats, utc: bool, position: int) -> Outcome:
        outcome = self._relation(steps)
        backwards = np.diff(steps, prepend=self._newest) < -self._horizon()
        for part in np.split(np.arange(len(steps)), np.flatnonzero(backwards)):
            if not len(part):
                continue
            if backwards[part[0]]:
                self._flush()
                self._start_afresh()
                outcome = Outcome.JUMPED_BACK
            self._grid.add(steps[part], values[part])
            self._newest = max(self._newest, float(steps[part].max()))
            # A later message may still bring another channel's value for the same instant.
            self._marks.append(Mark(self._newest + 1e-3, position, 0, 0.0 if utc else None))
        if self._newest >= self._due:
            self._flush()
        return outcome

    def _relation(self, steps: Floats) -> Outcome:
        if not self._marks:
            return Outcome.STARTED
        if steps[-1] <= self._newest:
            return Outcome.REPEAT
        return Outcome.GAP if steps[0] - self._newest > self._grid.hole else Outcome.CONTINUED

    def _horizon(self) -> float:
        return max(REPEAT_HORIZON_S * self.model.rate, self._grid.hole)

    def _due_every(self) -> int:
        return self.model.extractor.window_steps

    def _stalled(self) -> bool:
        return self.segment is not None and self._newest - self.segment.stop > 2 * self._due_every()

    def _flush(self) -> None:
        for offset, samples in self._grid.take():
            segment = self.segment
            if not segment or segment.marks is not self._marks or offset != segment.stop:
                at_origin = offset == 0 or (self._from_origin and not segment)
                segment = self._begin(
                    self.model.rate, offset, at_origin, self._marks, self._grid.hole + 1
                )
                self._settled_at = offset + self._horizon()
            self._append(segment, samples)
        self._due = self.segment.due - 1 if self.segment else -math.inf
