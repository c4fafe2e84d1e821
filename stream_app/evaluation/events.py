"""Scoring detections against timed labels."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from stream_app.engine.replay import replay
from stream_app.model.inputs import Example, Readings, is_background
from stream_app.model.model import Model
from stream_app.model.results import Detection


class Event(NamedTuple):
    label: str
    start_s: float
    end_s: float


class EventScore(NamedTuple):
    matched: int
    detected: int
    labelled: int

    @classmethod
    def total(cls, scores: Iterable[EventScore]) -> EventScore:
        return cls(*map(sum, zip((0, 0, 0), *scores, strict=True)))

    def figures(self) -> dict[str, float]:
        return self._asdict() | {
            "precision": self.matched / max(self.detected, 1),
            "recall": self.matched / max(self.labelled, 1),
            "f1": 2 * self.matched / max(self.detected + self.labelled, 1),
        }


def labelled_events(example: Example) -> list[Event]:
    return [
        Event(span.label, span.start_s, span.end_s)
        for span in example.spans
        if span.start_s is not None and span.end_s is not None and not is_background(span.label)
    ]


def detected_events(model: Model, example: Example) -> list[Event]:
    """The pieces of a long event are joined again."""
    source = example.source
    origin = float(source.times[0]) if isinstance(source, Readings) else 0
    events: list[Event] = []
    for piece in replay(model, source, example.name, "event"):
        assert isinstance(piece, Detection)
        start_s = events.pop().start_s if piece.continues else piece.start_s - origin
        events.append(Event(piece.label, start_s, piece.end_s - origin))
    return events


def score_events(detected: Sequence[Event], labelled: Sequence[Event]) -> EventScore:
    """A match has the same label and overlaps by half the union; each label is matched once."""
    names = np.array([event.label for event in labelled], str)
    starts, ends = np.array([event[1:] for event in labelled]).reshape(-1, 2).T
    free = np.ones(len(labelled), bool)
    for label, start_s, end_s in detected:
        shared = np.minimum(ends, end_s) - np.maximum(starts, start_s)
        either = np.maximum(ends, end_s) - np.minimum(starts, start_s)
        fits = np.flatnonzero(free & (2 * shared >= either))
        free[fits[names[fits] == label][:1]] = False
    return EventScore(int((~free).sum()), len(detected), len(labelled))
