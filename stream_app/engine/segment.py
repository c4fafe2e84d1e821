"""One unbroken stretch of a run: its samples, its recent windows, and where they lie in the log."""

from collections import deque
from typing import NamedTuple

from features.arrays import Array
from features.extractor import Overlaps, Stretch
from stream_app.engine.samples import joined
from stream_app.model.model import Model
from stream_app.temporal.events import Cutting, Events
from stream_app.temporal.recent import Recent

REPEAT_HORIZON_S = 5
_PIECE_S = 10
_LEAST_PIECE_WINDOWS = 8
_UNCUT_S = 3
_LEAST_UNCUT_WINDOWS = 3


class RunKey(NamedTuple):
    stream: str
    run: str
    partition: int


class Mark(NamedTuple):
    """A message: the sample where it stops, its log offset, and the Unix time it gives sample 0."""

    stop: int
    position: int
    origin: float | None


def cutting(model: Model) -> Cutting:
    """In windows."""
    every = max(round(_PIECE_S / model.hop_s), _LEAST_PIECE_WINDOWS)
    return Cutting(every, max(round(_UNCUT_S / model.hop_s), _LEAST_UNCUT_WINDOWS))


def _recent(model: Model, start_known: bool) -> Recent:
    moments, prompt = model.extractor.moments, bool(model.normal)
    events = Events(Cutting(*(moments * part for part in cutting(model))), start_known, prompt)
    # A name is given to the middle one of the windows that decided it, so that times do not lag.
    lag = 0 if prompt or model.detector else model.span // 2
    return Recent(model.span, moments, lag, events, start_known)


class Segment:
    """If its start is known, results begin at once; otherwise each waits for its K windows.

    `start_proof` is the log offset from which a new reader would know the start too. A segment
    `at_origin` begins its run, and gets one result even if it is shorter than a window. `reach` is
    how many samples earlier the first message that a sample depends on may lie.
    """

    def __init__(
        self,
        model: Model,
        key: RunKey,
        rate: float,
        first: int,
        *,
        at_origin: bool,
        start_proof: int | None,
        marks: deque[Mark],
        reach: int = 0,
    ) -> None:
        self.key, self.rate, self.first, self.stop = key, rate, first, first
        self.start_known, self.end_known, self.padded = start_proof is not None, False, False
        self._at_origin = at_origin
        self.marks = marks
        self.first_window = self.next_window = model.extractor.first_window_from(first, rate)
        self.due = model.extractor.window_stop(self.next_window, rate)
        self.recent = _recent(model, self.start_known)
        self.last_window: int | None = None  # one that reaches past the end
        self._model, self._start_proof, self._reach = model, start_proof, reach
        self._pieces: list[Array] = []
        self._pieces_offset = first
        self._overlaps: Overlaps = {}

    def append(self, samples: Array) -> None:
        self._pieces.append(samples)
        self.stop += len(samples)

    def take(self) -> Stretch | None:
        """The windows that have become complete. Samples that no later one needs are let go."""
        extractor = self._model.extractor
        first, fine = self.next_window, extractor.moments > 1
        ending = self.end_known and self.last_window is None
        if self.stop < self.due and first == self.first_window:
            return self._short() if ending and self._at_origin else None
        if self.stop < self.due and not (ending and fine):
            return None
        samples = joined(self._pieces)
        self.next_window = extractor.windows_before(self.stop, self.rate)
        if ending and fine:  # the last calls lie beyond the middle of the last whole window
            self.last_window, self.next_window = self.next_window, self.next_window + 1
            samples = extractor.completed(samples, self.rate, self.last_window, self._pieces_offset)
        self.due = extractor.window_stop(self.next_window, self.rate)
        stretch = Stretch(
            *(samples, self.rate, self._pieces_offset, first, self.next_window - first),
            overlaps=self._overlaps,
            opening=self.first_window if self.start_known else -1,
            closing=-1 if self.last_window is None else self.last_window,
            stop_moment=extractor.moments_before(self.stop, self.rate) if ending else 0,
        )
        kept = extractor.window_start(self.next_window, self.rate)
        self._pieces, self._pieces_offset = [samples[kept - self._pieces_offset :].copy()], kept
        return stretch

    def _short(self) -> Stretch:
        self.first_window, self.last_window, self.next_window, self.padded = 0, 0, 1, True
        return self._model.extractor.stretch_of(joined(self._pieces), self.rate)

    def mark_at(self, sample: float) -> Mark:
        """The message in which a sample arrived."""
        found = self.marks[-1]
        for mark in reversed(self.marks):
            if mark.stop <= sample:
                break
            found = mark
        return found

    def position_before(self, sample: float) -> int:
        """The log offset from which a reader gets this sample as this one did."""
        return self.mark_at(sample - self._reach).position

    def horizon_position(self) -> int:
        """The log offset from which a reader sees this segment outlast the horizon of repeats."""
        before = [mark for mark in self.marks if mark.stop <= self._horizon() - self._reach]
        return (before[-1] if before else self.marks[0]).position

    def _horizon(self) -> int:
        return self.stop - int(REPEAT_HORIZON_S * self.rate) - 1

    def release(self) -> int:
        """Forget the messages that are no longer needed, and return the first offset that is."""
        needed = self.recent.needed_window
        window = self.first_window if needed is None else needed
        sample = self.first  # an event in the first window begins here, before that window does
        if window > self.first_window:
            sample = self._model.extractor.window_start(window, self.rate)
        sample = min(sample, self._horizon()) - self._reach
        while len(self.marks) > 1 and self.marks[1].stop <= sample:
            self.marks.popleft()
        if self._start_proof is not None and window <= self.first_window:
            return min(self._start_proof, self.marks[0].position)
        return self.marks[0].position
