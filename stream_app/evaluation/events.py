"""What a model reports in a recording, and its match with timed labels."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from features.arrays import Floats, Ints
from stream_app.engine.replay import replay
from stream_app.model.inputs import Example, Readings, is_background
from stream_app.model.model import Model
from stream_app.model.results import Detection

_NEARBY = np.arange(-3, 3)  # the calls that an event is compared with, by their middles


class Event(NamedTuple):
    label: str
    start_s: float
    end_s: float
    confidence: float = 1.0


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
        if span.start_s is not None and span.end_s is not None
        if not (span.absent or is_background(span.label))
    ]


def origin_s(example: Example) -> float:
    """Labels count from a recording's first sample, and a sensor's results go by its clock."""
    return float(example.source.times[0]) if isinstance(example.source, Readings) else 0


def detected_events(model: Model, example: Example) -> list[Event]:
    """The pieces of a long event are joined again."""
    events: dict[str, list[Event]] = {}
    origin = origin_s(example)
    for piece in replay(model, example.source, example.name, "event"):
        assert isinstance(piece, Detection)
        own = events.setdefault(piece.label, [])
        event = Event(piece.label, piece.start_s - origin, piece.end_s - origin, piece.confidence)
        first = own.pop() if piece.continues and own else event
        own.append(first._replace(end_s=event.end_s, confidence=max(first[3], event[3])))
    return [event for own in events.values() for event in own]


def times_of(events: Iterable[Event], label: str) -> Floats:
    """Return (events, 2), for those of one class."""
    return np.array([one[1:3] for one in events if one.label == label], float).reshape(-1, 2)


def matches(events: Floats, calls: Floats, least: float) -> Ints:
    """For each event, the call that it overlaps most and by `least` of their union; or -1."""
    if not len(calls):
        return np.full(len(events), -1)
    order = np.argsort(middles := calls.mean(axis=1))
    places = np.searchsorted(middles[order], events.mean(axis=1))[:, None] + _NEARBY
    near = order[places.clip(0, len(calls) - 1)]
    inner, outer = (way(events[:, None], calls[near]) for way in (np.maximum, np.minimum))
    shares = (outer[..., 1] - inner[..., 0]) / (inner[..., 1] - outer[..., 0])
    return np.where(shares.max(1) >= least, near[np.arange(len(near)), shares.argmax(1)], -1)


def score_events(detected: Sequence[Event], labelled: Sequence[Event]) -> EventScore:
    """A match has the same label and overlaps by half the union; each label is matched once."""
    matched = sum(
        len(set(matches(times_of(detected, name), times_of(labelled, name), 0.5).tolist()) - {-1})
        for name in {event.label for event in labelled}
    )
    return EventScore(matched, len(detected), len(labelled))
