"""The T-step of a live stream: its last K windows, and which of them belong to an event."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from features.arrays import Floats
from stream_app.temporal.events import Cutting, EventBuilder, Piece
from stream_app.temporal.rules import sum_last

_LEAST_SHARE = 0.3  # of an even share of the votes for a class, for a window to be in its event


class Window(NamedTuple):
    number: int
    profile: Floats
    evidence: Floats
    votes: Floats


class Recent:
    """If the stream's start is known, decisions count at once; otherwise each needs K windows.

    If `prompt`, an event begins with the first decision for it, and is told at once.
    """

    __slots__ = ("_decision", "_events", "_lag", "_prompt", "_span", "_start_known", "windows")

    def __init__(
        self, span: int, cutting: Cutting, start_known: bool, prompt: bool = False
    ) -> None:
        self.windows: deque[Window] = deque(maxlen=span)
        self._span, self._start_known = span, start_known
        self._decision: tuple[int, float] | None = None
        self._events = EventBuilder(cutting, start_known, prompt)
        # Otherwise events take the decision for the window in its middle, so as not to lag.
        self._prompt, self._lag = prompt, 0 if prompt else span // 2

    @property
    def decided(self) -> bool:
        """Whether the newest decision is the one that a reader from the start would make."""
        return self._decision is not None

    @property
    def needed_window(self) -> int | None:
        """The earliest window that anything still to come depends on; None before the first."""
        needed = self._events.needed_window
        return None if needed is None else needed + self._lag - self._span + 1

    def add(self, window: Window, label: int, confidence: float) -> Piece | None:
        """Take a window, with the decision on the K that it ends. Return the piece that ends."""
        self.windows.append(window)
        if len(self.windows) < self._span and not self._start_known:
            return None
        self._decision = label, confidence
        return self._judge(self.windows[-1 - self._lag]) if len(self.windows) > self._lag else None

    def finish(self) -> list[Piece]:
        """The windows after the middle one take the last decision."""
        waiting = min(self._lag, len(self.windows)) if self.decided else 0
        pieces = [self._judge(self.windows[back]) for back in range(-waiting, 0)]
        return [piece for piece in (*pieces, self._events.finish()) if piece]

    def _judge(self, window: Window) -> Piece | None:
        assert self._decision
        label, confidence = self._decision
        heard = label >= 0
        if heard and not self._prompt:
            votes = sum(other.votes[label] for other in self.windows)
            heard = window.votes[label] * len(self.windows) >= _LEAST_SHARE * votes
        return self._events.add(
            window.number, label if heard else None, confidence, window.profile, window.evidence
        )


def sum_with_recent(evidence: Floats, streams: Iterable[tuple[Recent, int]], span: int) -> Floats:
    """Add to each new row those before it. `streams` says whose they are, and how many each has."""
    rows, ends, lengths, new = [], [], [], iter(evidence)
    for recent, count in streams:
        rows += [window.evidence for window in recent.windows]
        for added in range(1, count + 1):
            ends.append(len(rows))
            lengths.append(len(recent.windows) + added)
            rows.append(next(new))
    return sum_last(np.array(rows), np.array(ends), np.array(lengths), span)
