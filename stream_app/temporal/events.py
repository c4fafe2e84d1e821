"""Merging the decisions of consecutive windows into events, in bounded pieces."""

from dataclasses import dataclass
from typing import NamedTuple

from features.arrays import Floats

_LEAST_MARGIN = 0.55  # windows × the squared share of the way from the threshold to certainty


class Cutting(NamedTuple):
    """In windows: a piece ends at each multiple of `every`, if its event has lasted `after`."""

    every: int
    after: int


@dataclass(slots=True)
class Piece:
    """Windows from `first` up to `stop`, with the sums of their confidences and so on."""

    label: int
    first: int
    stop: int
    continues: bool
    confidence: float
    profile: Floats
    evidence: Floats | float = 0.0
    continued: bool = False

    def convincing(self, threshold: float, shortest: int) -> bool:
        """Hours of noise cross any threshold now and then, but only briefly and barely."""
        if self.continues or self.continued:
            return True
        windows = self.stop - self.first
        margin = self.confidence / windows - threshold
        return windows >= shortest and windows * margin**2 >= _LEAST_MARGIN * (1 - threshold) ** 2


class EventBuilder:
    """Takes each window's label in turn. A piece whose beginning it did not see is not given out.

    A reader that starts anywhere up to `needed_window` gives the same pieces from then on.
    If `prompt`, an event's first window is a piece of its own, so that it is told at once.
    """

    __slots__ = ("_cutting", "_label", "_last", "_piece", "_prompt", "_since", "_start_known")

    def __init__(self, cutting: Cutting, start_known: bool, prompt: bool = False) -> None:
        self._cutting, self._prompt = cutting, prompt
        self._start_known = start_known
        self._label: int | None = None
        self._since = 0
        self._last: int | None = None
        self._piece: Piece | None = None

    def add(
        self,
        window: int,
        label: int | None,
        confidence: float,
        profile: Floats,
        evidence: Floats | float = 0.0,
    ) -> Piece | None:
        """Return the piece that this window ends, if any."""
        ended = None
        changed = label != self._label
        lasted = window - self._since >= self._cutting.after
        opening = self._prompt and self._piece and not self._piece.continues
        if changed or opening or (window % self._cutting.every == 0 and lasted):
            ended, self._piece = self._piece, None
            if ended:
                ended.continued = not changed
            if label is not None and (self._start_known or self._last is not None):
                self._piece = Piece(
                    label, window, window + 1, not changed, confidence, profile.copy(), evidence
                )
        elif self._piece:
            self._piece.stop = window + 1
            self._piece.confidence += confidence
            self._piece.profile += profile
            self._piece.evidence = self._piece.evidence + evidence
        if changed:
            self._label, self._since = label, window
        self._last = window
        return ended

    def finish(self) -> Piece | None:
        ended, self._piece = self._piece, None
        return ended

    @property
    def needed_window(self) -> int | None:
        """The earliest window whose label a future piece depends on; None before the first."""
        if self._last is None or self._label is None:
            return self._last
        first = self._piece.first if self._piece else self._last
        return max(self._since, first - self._cutting.after) - 1
