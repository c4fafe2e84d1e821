"""Writing decisions down as the published records."""

import hashlib
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import msgpack

from features.arrays import Floats
from stream_app.engine.segment import Segment
from stream_app.model.channel_notes import ChannelNotes
from stream_app.model.decisions import Decisions
from stream_app.model.model import Model
from stream_app.model.normal import is_normal
from stream_app.model.results import MESSAGE_VERSION, UNKNOWN, ChunkRange, Detection, Result
from stream_app.temporal.events import Piece

NO_CLASS = "(none)"


class Verdicts:
    """A batch of decisions as plain, rounded values, for one record at a time."""

    def __init__(self, model: Model, decisions: Decisions) -> None:
        rounded = decisions.memberships.round(6)
        rounded[np.arange(len(rounded)), decisions.top] += 1 - rounded.sum(axis=1)
        self._model, self._notes = model, decisions.notes
        self._normality: list[float] = self._notes.normality().tolist() if self._notes else []
        self._memberships = rounded.round(6).tolist()
        self._tops = decisions.top.tolist()
        self.labels: list[int] = decisions.labels.tolist()
        self.confidences: list[float] = decisions.confidence.round(4).tolist()
        self._present: list[dict[str, float]] = [{} for _ in self._tops]
        chances = decisions.confidences[decisions.present].round(4).tolist()
        for (row, label), chance in zip(
            np.argwhere(decisions.present).tolist(), chances, strict=True
        ):
            self._present[row][model.classes[label]] = chance

    def event(self, row: int) -> tuple[int, float]:
        """The label, or -1, and its confidence. One past the last class is an alarm."""
        model, label = self._model, self.labels[row]
        if (
            model.normal
            and label < 0
            and self._normality[row] < model.thresholds[model.normal.label]
        ):
            return len(model.classes), 1 - self._normality[row]
        if model.normal and label >= 0 and is_normal(model.classes[label]):
            label = -1  # those who subscribe to detections want to hear of trouble
        return label, self.confidences[row]

    def result(self, row: int, **place: Any) -> Result:
        classes, label = self._model.classes, self.labels[row]
        return Result(
            version=MESSAGE_VERSION,
            model=self._model.hash,
            label=classes[label] if label >= 0 else UNKNOWN,
            confidence=self.confidences[row],
            top=classes[self._tops[row]],
            present=self._present[row],
            memberships=dict(zip(classes, self._memberships[row], strict=True)),
            **_channel_fields(self._model, self._notes, row),
            **place,
        )


def _channel_fields(model: Model, notes: ChannelNotes | None, row: int) -> dict[str, Any]:
    return notes.fields(row, model.channels, departs=bool(model.normal)) if notes else {}


class Recorder:
    """Gives records their source and times. Without a `topic`, streams are the paths of files."""

    def __init__(self, model: Model, topic: str | None) -> None:
        self._model, self._topic = model, topic
        self._hop_s, self._window_s = model.hop_s, model.window_s

    def result(self, segment: Segment, verdicts: Verdicts, row: int) -> Result:
        """The result of the segment's newest window."""
        number = segment.recent.windows[-1].number
        start_s = number * self._hop_s
        first_sample = self._model.extractor.window_start(number, segment.rate)
        # Unrounded evidence differs whenever the samples do, even where the result does not.
        windows = segment.recent.windows if self._topic else ()
        used = [window.evidence[-2:].tobytes() for window in windows]
        place = self._place(segment, start_s, start_s + self._window_s, first_sample, used)
        return verdicts.result(row, **place)

    def detection(self, segment: Segment, piece: Piece) -> Detection:
        model, windows = self._model, piece.stop - piece.first
        at_start = segment.start_known and piece.first == segment.first_window
        at_end = segment.end_known and piece.stop == segment.next_window
        start_s = segment.first / segment.rate if at_start else self.boundary_s(piece.first)
        end_s = segment.stop / segment.rate if at_end else self.boundary_s(piece.stop)
        first_sample = round(start_s * segment.rate)
        chunks = None
        if self._topic:
            last = segment.mark_at(round(end_s * segment.rate) - 1).position
            first = segment.mark_at(first_sample).position
            chunks = ChunkRange(self._topic, segment.key.partition, first, last)
        used = [piece.label, piece.continues, piece.confidence, piece.profile.tobytes()]
        alarm, notes = piece.label == len(model.classes), None
        if model.channels:
            notes = ChannelNotes.from_sums(np.atleast_2d(piece.evidence), len(model.channels))
        return Detection(
            version=MESSAGE_VERSION,
            model=model.hash,
            label=UNKNOWN if alarm else model.classes[piece.label],
            confidence=round(piece.confidence / windows, 4),
            continues=piece.continues,
            profile={} if alarm else self._table(piece.profile / windows),
            template={} if alarm else self._templates[piece.label],
            chunks=chunks,
            **_channel_fields(model, notes, 0),
            **self._place(segment, start_s, end_s, first_sample, used),
        )

    def boundary_s(self, window: int) -> float:
        """In an event, a window stands for the hop around its centre, which begins here.

        Alarms go by the latest readings, so there it stands for its last hop.
        """
        before_s = (self._window_s - self._hop_s) / (1 if self._model.normal else 2)
        return round(window * self._hop_s + before_s, 6)

    @cached_property
    def _templates(self) -> list[dict[str, dict[str, float]]]:
        return [self._table(template) for template in self._model.templates]

    def _table(self, profile: Floats) -> dict[str, dict[str, float]]:
        features, names = self._model.features, (*self._model.classes, NO_CLASS)
        rounded = profile.astype(float).round(2)
        table: dict[str, dict[str, float]] = {feature: {} for feature in features}
        cells = zip(np.argwhere(rounded).tolist(), rounded[rounded != 0].tolist(), strict=True)
        for (row, column), degree in cells:
            table[features[row]][names[column]] = degree
        return table

    def _place(
        self, segment: Segment, start_s: float, end_s: float, first_sample: int, used: list[Any]
    ) -> dict[str, Any]:
        if segment.padded:
            start_s, end_s = segment.first / segment.rate, segment.stop / segment.rate
        place: dict[str, Any] = {"start_s": round(start_s, 6), "end_s": round(end_s, 6)}
        if (origin := segment.mark_at(first_sample).origin) is not None:
            place["start"], place["end"] = utc_time(origin + start_s), utc_time(origin + end_s)
        if not self._topic:
            place["path"] = segment.key.stream
            return place
        place["stream"], place["run"], _ = segment.key
        content = msgpack.encode([self._model.hash, float(segment.rate), place, used])
        place["id"] = hashlib.blake2b(content, digest_size=16).hexdigest()
        return place


def utc_time(timestamp: float) -> datetime | None:
    """To the millisecond, so that the rounding of chunks' own times does not show."""
    try:
        return datetime.fromtimestamp(round(timestamp, 3), UTC)
    except OverflowError, ValueError, OSError:
        return None
