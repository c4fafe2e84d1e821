"""What a run is asked to do, and what its processes tell each other."""

import os
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

Per = Literal["window", "event", "file"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All that shapes a run's results, besides the model and the recordings."""

    per: Per = "window"
    format: str = "jsonl"
    channel: int | None = None
    timezone: tzinfo | None = None
    summary: Path | None = None
    clips: Path | None = None
    context_s: float = 1.0


class Event(Struct, frozen=True, array_like=True):
    """What label tables, summaries and clips need of a detection, timed from the first sample."""

    start_s: float
    end_s: float
    label: str
    confidence: float
    continues: bool = False


class Rows(Struct, frozen=True):
    """Some of one recording's results. `text` is ready to be written."""

    recording: int
    part: int
    text: bytes
    events: list[Event]
    count: int


class Heard(Struct, frozen=True, kw_only=True):
    """What was learned of a recording by analysing it.

    `stretches` are the times analysed, in seconds; a sensor table with holes has several.
    """

    path: str
    rate: float
    start: datetime | None
    stretches: list[tuple[float, float]]
    notes: list[str]

    @staticmethod
    def of_parts(parts: list[Heard]) -> Heard:
        """Each part knows the recording up to its own end."""
        notes = dict.fromkeys(note for part in parts for note in part.notes)
        return structs.replace(max(parts, key=lambda part: part.seconds), notes=list(notes))

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self.stretches)

    def time_at(self, seconds: float) -> datetime | None:
        return self.start and self.start + timedelta(seconds=seconds)


def whole_events(pieces: list[Event]) -> list[Event]:
    """Join the pieces of long events, each with the confidence of its surest piece."""
    events: list[Event] = []
    latest: dict[str, int] = {}
    for piece in pieces:
        if piece.continues and piece.label in latest:
            so_far = events[latest[piece.label]]
            confidence = max(so_far.confidence, piece.confidence)
            whole = structs.replace(so_far, end_s=piece.end_s, confidence=confidence)
            events[latest[piece.label]] = whole
        else:
            latest[piece.label] = len(events)
            events.append(piece)
    return sorted(events, key=lambda event: event.start_s)


def printable(path: Path | str) -> str:
    """A path as valid Unicode, whatever bytes an old memory card put in it."""
    return os.fsencode(path).decode(errors="backslashreplace")
