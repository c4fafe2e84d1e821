"""What a run is asked to do, and what its processes tell each other."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from msgspec import Struct, structs

from stream_app.recordings.options import AS_STATED, ReadOptions

if TYPE_CHECKING:
    from features.extractor import Extractor
    from stream_app.engine.replay import Part
    from stream_app.model.inputs import Audio
    from stream_app.model.model import Model
    from stream_app.model.results import Detection

type Per = Literal["window", "event", "file"]
type Judge = Model | Seeker


class Seeker(Protocol):
    """Stands in a model's place in a run, and gives only detections of sound."""

    @property
    def hash(self) -> str: ...
    @property
    def classes(self) -> tuple[str, ...]: ...
    @property
    def extractor(self) -> Extractor: ...
    @property
    def rate(self) -> float: ...
    @property
    def is_audio(self) -> bool: ...

    def detections(self, audio: Audio, path: str, part: Part) -> Iterator[Detection]: ...


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All that shapes a run's results, besides the model and the recordings."""

    per: Per = "window"
    format: str = "jsonl"
    reading: ReadOptions = AS_STATED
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
    band: tuple[float, float] | None = None
    channel: int | None = None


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
    expansion: float = 1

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
    latest: dict[tuple[str, int | None], int] = {}
    for piece in pieces:
        kind = piece.label, piece.channel
        if piece.continues and kind in latest:
            so_far = events[latest[kind]]
            hertz = [*(so_far.band or ()), *(piece.band or ())]
            events[latest[kind]] = structs.replace(
                so_far,
                end_s=piece.end_s,
                confidence=max(so_far.confidence, piece.confidence),
                band=(min(hertz), max(hertz)) if hertz else None,
            )
        else:
            latest[kind] = len(events)
            events.append(piece)
    return sorted(events, key=lambda event: event.start_s)


def printable(path: Path | str) -> str:
    """A path as valid Unicode, whatever bytes an old memory card put in it."""
    return os.fsencode(path).decode(errors="backslashreplace")
