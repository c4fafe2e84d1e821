"""The T-step of a live stream: its last K windows, and the events that they belong to."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from features.arrays import Floats
from stream_app.temporal.events import Events, Heard, Piece
from stream_app.temporal.rules import median_last, sum_last

_LEAST_SHARE = 0.3  # of an even share of the votes for a class, for a window to be in its event


class Window(NamedTuple):
    number: int
    profile: Floats
    evidence: Floats
    votes: Floats


class Recent:
    """If the stream's start is known, decisions count at once; otherwise each needs K windows.

    A window has `moments`. A decision on K windows is taken for the one `lag` before the last.
    """

    __slots__ = (
        "_decision",
        "_lag",
        "_moments",
        "_span",
        "_start_known",
        "events",
        "odds",
        "windows",
    )

    def __init__(
        self, span: int, moments: int, lag: int, events: Events, start_known: bool
    ) -> None:
        self.windows: deque[Window] = deque(maxlen=span)
        self.events = events
        self.odds: Floats | None = None  # of the last moments
        self._span, self._moments, self._lag, self._start_known = span, moments, lag, start_known
        self._decision: tuple[int, float] | None = None

    @property
    def needed_window(self) -> int | None:
        """The earliest window that anything still to come depends on; None before the first."""
        needed = self.events.needed_moment
        return None if needed is None else needed // self._moments + self._lag - self._span + 1

    def add(self, window: Window) -> bool:
        """Whether the decision that this window ends is the one that any reader would make."""
        self.windows.append(window)
        return self._start_known or len(self.windows) == self._span

    def name(self, label: int, confidence: float) -> list[Piece]:
        """For a model that names one class at a time: take the newest decision, -1 for none."""
        self._decision = label, confidence
        return self._judge(self.windows[-1 - self._lag]) if len(self.windows) > self._lag else []

    def finish(self) -> list[Piece]:
        """The windows after the middle one take the last decision."""
        waiting = min(self._lag, len(self.windows)) if self._decision else 0
        pieces = [piece for back in range(-waiting, 0) for piece in self._judge(self.windows[back])]
        return pieces + self.events.finish()

    def _judge(self, window: Window) -> list[Piece]:
        assert self._decision
        (label, confidence), heard = self._decision, []
        if label >= 0 and self._has_part(window, label):
            heard.append(
                Heard(window.number, label, confidence, True, window.profile, window.evidence)
            )
        return self.events.add(range(window.number, window.number + 1), heard)

    def _has_part(self, window: Window, label: int) -> bool:
        if self.events.prompt:
            return True
        votes = sum(other.votes[label] for other in self.windows)
        return bool(window.votes[label] * len(self.windows) >= _LEAST_SHARE * votes)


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


def median_with_recent(odds: Floats, streams: Sequence[tuple[Recent, int]], span: int) -> Floats:
    """The same for the log odds of moments, as medians. Each stream keeps its last ones."""
    if span == 1:
        return odds
    parts, row = [], 0
    for recent, count in streams:
        own = odds[row : (row := row + count)]
        parts.append(own if recent.odds is None else np.concatenate([recent.odds, own]))
        recent.odds = parts[-1][1 - span :].copy()
    sizes, counts = np.array([len(part) for part in parts]), np.array([n for _, n in streams])
    ends = np.arange(len(odds)) + np.repeat(np.cumsum(sizes - counts), counts)
    lengths = ends - np.repeat(np.cumsum(sizes) - sizes, counts) + 1
    return median_last(np.concatenate(parts), ends, lengths, span)
