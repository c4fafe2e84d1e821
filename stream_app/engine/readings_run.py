"""A run of timed readings, whose samples come from the grid."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from features.arrays import Floats
from features.sensors.extractor import SensorExtractor
from stream_app.engine.grid import Grid, longest_hole
from stream_app.engine.runs import Run
from stream_app.engine.segment import REPEAT_HORIZON_S, Mark, RunKey, Segment
from stream_app.model.inputs import Outcome
from stream_app.model.model import Model

_MISSING_READING = 1.6  # in steps; a shorter interval is jitter


class ReadingsRun(Run):
    """Times are in steps. Readings wait until they complete a window, as they often come singly."""

    def __init__(
        self, model: Model, key: RunKey, ready: Callable[[Segment], object], from_origin: bool
    ) -> None:
        super().__init__(model, key, ready)
        assert isinstance(model.extractor, SensorExtractor)
        self._extractor, self._from_origin = model.extractor, from_origin
        self._hole = longest_hole(model.extractor)
        self._horizon = max(math.ceil(REPEAT_HORIZON_S * model.rate), self._hole)
        self._reach = self._horizon + 2 * self._hole
        self._wary_until = -math.inf
        self._reset_clock()

    def _reset_clock(self) -> None:
        self._grid = Grid(self._extractor)
        self._marks: deque[Mark] = deque()
        self._reached = np.full(len(self._extractor.channels), -np.inf)
        self._newest = self._due = -math.inf

    @property
    def next_offset(self) -> int:
        """Moves only while every channel does, so a run with a dead one is seen to be idle."""
        slowest = self._reached.min()
        return abs(math.floor(slowest) + 1) if slowest > -math.inf else 0

    def held_from(self) -> int:
        return super().held_from() if self.segment else self._marks[0].position

    def close(self) -> None:
        self._flush()
        super().close()

    def push(self, steps: Floats, values: Floats, utc: bool, position: int) -> Outcome:
        outcome = self._relation(steps)
        if not self._marks and not self._from_origin:
            self._wary_until = steps[0] + self._horizon
        elif self._newest < self._wary_until and steps[0] - self._newest > _MISSING_READING:
            # The first message read may have been a repeat, and this no real hole to bridge.
            self._grid, self.segment, self._due = Grid(self._extractor), None, -math.inf
        while len(steps):
            latest = np.maximum.accumulate(np.maximum(steps, self._newest))
            count = int(np.append(steps < latest - self._horizon, True).argmax())
            if count:
                self._add(steps[:count], values[:count], utc, position)
            else:
                self._flush()
                last = self._marks[-1]
                self._reset_clock()
                # A reader must see the jump itself, or it would be wary of what follows.
                self._marks.append(last._replace(stop=math.floor(steps[0])))
                outcome, self._wary_until = Outcome.JUMPED_BACK, -math.inf
            steps, values = steps[count:], values[count:]
        if self._newest >= self._due:
            self._flush()
        return outcome

    def _relation(self, steps: Floats) -> Outcome:
        if not self._marks:
            return Outcome.STARTED
        if steps[-1] <= self._newest:
            return Outcome.REPEAT
        return Outcome.GAP if steps[0] - self._newest > self._hole else Outcome.CONTINUED

    def _add(self, steps: Floats, values: Floats, utc: bool, position: int) -> None:
        self._grid.add(steps, values)
        reached = np.where(np.isfinite(values), steps[:, None], -np.inf).max(axis=0)
        np.maximum(self._reached, reached, out=self._reached)
        if (newest := float(steps.max())) > self._newest:
            self._newest = newest
            self._marks.append(Mark(math.floor(newest) + 1, position, 0.0 if utc else None))

    def _flush(self) -> None:
        for offset, samples in self._grid.take():
            segment = self.segment
            if not segment or segment.marks is not self._marks or offset != segment.stop:
                at_origin = not segment and (self._from_origin or offset == 0)
                segment = self._begin(self.model.rate, offset, at_origin, self._marks, self._reach)
                self._settled_at = offset + self._horizon
            self._append(segment, samples)
            self._due = segment.due - 1
