"""Merging the moments in which a class is heard into events, in bounded pieces."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from features.arrays import Floats

_LEAST_MARGIN = 0.55  # windows × the squared share of the way from the threshold to certainty
_LONG_AGO = -(2**62)


class Cutting(NamedTuple):
    """A piece ends at each multiple of `every`, if its event has lasted `after`."""

    every: int
    after: int


class Heard(NamedTuple):
    """One class in one moment. It is `sure` if its confidence reaches the class's threshold.

    `profile` is what decided it, and `evidence` says where the sound is, or how the channels are.
    """

    moment: int
    label: int
    confidence: float
    sure: bool
    profile: Floats
    evidence: Floats


@dataclass(slots=True)
class Piece:
    """Moments from `first` up to `stop`, of an event that has lasted `since`.

    It is `whole` if its beginning was seen. The T-step lags, so the first moments of a piece that
    continues were decided by the last ones `before` it.
    """

    label: int
    first: int
    since: int
    whole: bool
    continues: bool = False
    continued: bool = False
    last_sure: int = _LONG_AGO
    heard: list[Heard] = field(default_factory=list)
    before: Sequence[Heard] = ()

    @property
    def stop(self) -> int:
        return self.first + len(self.heard)

    @property
    def surest(self) -> list[Heard]:
        return [one for one in self.heard if one.sure] or self.heard

    @property
    def confidence(self) -> float:
        surest = self.surest
        return sum(one.confidence for one in surest) / len(surest)

    def convincing(self, threshold: float, shortest: int) -> bool:
        """Hours of noise cross any threshold now and then, but only briefly and barely."""
        if self.continues or self.continued:
            return True
        length, margin = len(self.heard), self.confidence - threshold
        return length >= shortest and length * margin**2 >= _LEAST_MARGIN * (1 - threshold) ** 2


class Events:
    """The open events of one stream, one at most for each class.

    A reader that starts anywhere up to `needed_moment` gives the same pieces from then on.
    If `prompt`, an event's first moment is a piece of its own, so that it is told at once.
    """

    __slots__ = ("_cutting", "_open", "_start_known", "first", "prompt", "stop")

    def __init__(self, cutting: Cutting, start_known: bool, prompt: bool = False) -> None:
        self._cutting, self._start_known, self.prompt = cutting, start_known, prompt
        self._open: dict[int, Piece] = {}
        self.first: int | None = None
        self.stop = 0

    def add(self, moments: range, heard: Iterable[Heard]) -> list[Piece]:
        """Take what was heard in the next moments, in order. Return the pieces that have ended."""
        if self.first is None:
            self.first = moments.start
        self.stop, ended = moments.stop, []
        for one in heard:
            piece = self._open.get(one.label)
            if not piece or piece.stop < one.moment or self._cuts(piece, one.moment):
                ended += [piece] if piece else []
                piece = self._open[one.label] = self._after(piece, one)
            piece.heard.append(one)
            if one.sure:
                piece.last_sure = one.moment
        for label in [label for label, piece in self._open.items() if piece.stop < self.stop]:
            ended.append(self._open.pop(label))
        return _told(ended) if ended else ended

    def finish(self) -> list[Piece]:
        ended, self._open = self._open.values(), {}
        return _told(ended)

    @property
    def needed_moment(self) -> int | None:
        """The earliest moment that a future piece depends on; None before the first."""
        if self.first is None:
            return None
        needed = self.stop
        for piece in self._open.values():
            first = piece.first if piece.whole else self.stop - 1
            needed = min(needed, max(piece.since, first - self._cutting.after))
        return needed - 1

    def _cuts(self, piece: Piece, moment: int) -> bool:
        every, after = self._cutting
        opening = self.prompt and piece.whole and not piece.continues
        return opening or (moment % every == 0 and moment - piece.since >= after)

    def _after(self, piece: Piece | None, one: Heard) -> Piece:
        if not piece or piece.stop < one.moment:
            return Piece(
                one.label, one.moment, one.moment, self._start_known or one.moment != self.first
            )
        # An event that has been in doubt for long is over, unless it becomes sure again.
        piece.continued = piece.last_sure >= one.moment - self._cutting.after
        return Piece(
            one.label, one.moment, piece.since, True, piece.continued, before=piece.heard[-2:]
        )


def _told(pieces: Iterable[Piece]) -> list[Piece]:
    told = [p for p in pieces if p.whole and (p.continues or p.last_sure >= p.first)]
    return sorted(told, key=lambda piece: (piece.stop, piece.label))
