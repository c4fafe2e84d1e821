"""A run of timed readings, whose samples come from the grid.

A reader that starts in mid-run has missed readings that came early, and values that are still
held. So it passes over the samples of its first `reach` steps, and from there on has exactly
those of a reader that saw everything. Acks are held back by as much.
"""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from features.arrays import Floats
from features.sensors.extractor import SensorExtractor
from stream_app.engine.grid import Grid, limits_of
from stream_app.engine.runs import Run
from stream_app.engine.segment import Mark, RunKey, Segment
from stream_app.model.inputs import Outcome
from stream_app.model.model import Model

_MOST_WAITING = 256  # messages; under a stopped clock no window ever comes due
_SHORTEST_SERIES = 4  # samples; fewer cannot stand for a window


class ReadingsRun(Run):
    """Times are in steps. Readings wait until they complete a window, as they often come singly."""

    def __init__(
        self, model: Model, key: RunKey, ready: Callable[[Segment], object], from_origin: bool
    ) -> None:
        super().__init__(model, key, ready)
        assert isinstance(model.extractor, SensorExtractor)
        self._extractor, self._at_origin = model.extractor, from_origin
        limits = self._limits = limits_of(model.extractor)
        self._reach = 2 * limits.lateness + int(limits.holds.max()) + limits.hole + 4
        self._reset_clock()

    def _reset_clock(self) -> None:
        self._grid = Grid(self._extractor)
        self._marks: deque[Mark] = deque()
        self._reached = np.full(len(self._extractor.channels), -np.inf)
        self._newest = self._due = self._sure_from = -math.inf

    @property
    def next_offset(self) -> int:
        return abs(math.floor(self._newest) + 1)

    def held_from(self) -> int:
        if self.segment:
            return self.segment.release()
        while len(self._marks) > 1 and self._marks[1].stop <= self._grid.done - self._reach:
            self._marks.popleft()
        return self._marks[0].position

    def close(self) -> None:
        self._flush(final=True)
        if self.segment and self.segment.stop - self.segment.first >= _SHORTEST_SERIES:
            super().close()

    def push(self, steps: Floats, values: Floats, utc: bool, position: int) -> Outcome:
        outcome = self._relation(steps, values)
        if not self._marks and not self._at_origin:
            self._sure_from = math.floor(steps[0]) + self._reach - 1
        while len(steps):
            latest = np.maximum.accumulate(np.maximum(steps, self._newest))
            set_back = steps < latest - self._limits.lateness
            if count := int(set_back.argmax()) if set_back.any() else len(steps):
                self._add(steps[:count], values[:count], utc, position)
            else:
                self._flush(final=True)
                self._break_off()
                last = self._marks[-1]
                self._reset_clock()
                # A reader must see the jump itself, or it would pass over what follows.
                self._marks.append(last._replace(stop=math.floor(steps[0])))
                outcome = Outcome.JUMPED_BACK
            steps, values = steps[count:], values[count:]
        return outcome

    def catch_up(self) -> None:
        """Make samples of the readings that wait, if they may complete a window."""
        slowest = max(self._reached.min(), self._newest - self._limits.lateness)
        if slowest >= self._due or len(self._grid.waiting) >= _MOST_WAITING:
            self._flush()

    def _relation(self, steps: Floats, values: Floats) -> Outcome:
        if not self._marks:
            return Outcome.STARTED
        if steps[0] < self._newest and not (_latest(steps, values) > self._reached).any():
            return Outcome.REPEAT
        return Outcome.GAP if steps[0] - self._newest > self._limits.bridge else Outcome.CONTINUED

    def _add(self, steps: Floats, values: Floats, utc: bool, position: int) -> None:
        self._grid.add(steps, values)
        self._reached = np.maximum(self._reached, _latest(steps, values))
        if (newest := float(steps.max())) > self._newest:
            self._newest = newest
            self._marks.append(Mark(math.floor(newest) + 1, position, 0.0 if utc else None))

    def _flush(self, final: bool = False) -> None:
        for offset, samples in self._grid.take(final):
            first = int(max(offset, self._sure_from))
            if first >= offset + len(samples):
                continue
            if self.segment and first != self.segment.stop:
                self._break_off()
            self.segment = self.segment or Segment(
                *(self.model, self.key, self.model.rate, first),
                at_origin=self._at_origin,
                start_proof=self._marks[0].position if first > self._sure_from else None,
                marks=self._marks,
                reach=self._reach,
            )
            self._append(self.segment, samples[first - offset :])
            self._due = self.segment.due - 1
        if self.segment and not final and self._grid.done >= self.segment.stop:
            self._break_off()

    def _break_off(self) -> None:
        """Only a whole run that is shorter than a window is padded, not a scrap before a gap."""
        segment = self.segment
        if segment and (segment.stop >= segment.due or segment.next_window > segment.first_window):
            super().close()
        self.segment, self._at_origin, self._due = None, False, -math.inf


def _latest(steps: Floats, values: Floats) -> Floats:
    """The time of each channel's latest value."""
    latest: Floats = np.where(np.isfinite(values), steps[:, None], -np.inf).max(axis=0)
    return latest
