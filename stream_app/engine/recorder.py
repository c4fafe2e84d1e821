"""Writing decisions down as the published records."""

import hashlib
from datetime import UTC, datetime
from typing import Any

from msgspec import msgpack

from stream_app.engine.explanation import Explainer
from stream_app.engine.segment import Segment
from stream_app.engine.verdicts import Verdicts
from stream_app.model.model import Model
from stream_app.model.results import MESSAGE_VERSION, UNKNOWN, ChunkRange, Detection, Result
from stream_app.temporal.events import Piece

# A detector is taught only the core of each call, so its events are widened by this share of their
# length; but never past the samples of their windows.
WIDENING = 0.15
MOST_WIDENING = 8


class Recorder:
    """Gives records their source and times. Without a `topic`, streams are the paths of files."""

    def __init__(self, model: Model, topic: str | None) -> None:
        self._model, self._topic = model, topic
        self._hop_s, self._window_s = model.hop_s, model.window_s
        self._explainer = Explainer(model)

    def result(self, segment: Segment, verdicts: Verdicts, row: int) -> Result:
        """The result of the segment's newest window."""
        number = segment.recent.windows[-1].number
        start_s = number * self._hop_s
        first_sample = self._model.extractor.window_start(number, segment.rate)
        # Unrounded evidence differs whenever the samples do, even where the result does not.
        windows = segment.recent.windows if self._topic else ()
        used = [window.evidence[-2:].tobytes() for window in windows]
        end_s = start_s + self._window_s
        if segment.padded:
            start_s = segment.first / segment.rate
        if number == segment.last_window:
            end_s = segment.stop / segment.rate
        return verdicts.result(row, **self._place(segment, start_s, end_s, first_sample, used))

    def detection(self, segment: Segment, piece: Piece) -> Detection:
        model, (start_s, end_s) = self._model, self._times(segment, piece)
        first_sample = round(start_s * segment.rate)
        chunks, used = None, []
        if self._topic:
            last = segment.mark_at(round(end_s * segment.rate) - 1).position
            first = segment.mark_at(first_sample).position
            chunks = ChunkRange(self._topic, segment.key.partition, first, last)
            used = self._explainer.fingerprint(piece)
        return Detection(
            version=MESSAGE_VERSION,
            model=model.hash,
            label=model.classes[piece.label] if piece.label < len(model.classes) else UNKNOWN,
            confidence=round(piece.confidence, 4),
            continues=piece.continues,
            chunks=chunks,
            **self._explainer.fields(piece),
            **self._place(segment, start_s, end_s, first_sample, used),
        )

    def _times(self, segment: Segment, piece: Piece) -> tuple[float, float]:
        model, events = self._model, segment.recent.events
        first, stop = float(piece.first), float(piece.stop)
        if model.detector:
            lag = (model.detector.span - 1) / 2
            wider = min(WIDENING * len(piece.heard), MOST_WIDENING) * (model.extractor.moments > 1)
            first -= lag + wider * (not piece.continues)
            stop -= lag - wider * (not piece.continued)
        first_s, stop_s = segment.first / segment.rate, segment.stop / segment.rate
        origin_s = first_s if segment.padded else 0
        start_s = max(origin_s + self.boundary_s(first), first_s)
        end_s = max(
            origin_s + self.boundary_s(stop), start_s + self._hop_s / model.extractor.moments
        )
        if segment.start_known and piece.first == events.first:
            start_s = first_s
        if segment.end_known and piece.stop == events.stop:
            end_s = stop_s
        return start_s, min(end_s, stop_s)

    def boundary_s(self, moment: float) -> float:
        """Where a moment of an event begins. Alarms go by the latest readings of each window."""
        if self._model.normal:
            return round(moment * self._hop_s + self._window_s - self._hop_s, 6)
        return self._model.extractor.moment_start_s(moment)

    def _place(
        self, segment: Segment, start_s: float, end_s: float, first_sample: int, used: list[Any]
    ) -> dict[str, Any]:
        place: dict[str, Any] = {"start_s": round(start_s, 6), "end_s": round(end_s, 6)}
        if (origin := segment.mark_at(first_sample).origin) is not None:
            origin = round(origin, 3)  # or chunks' own rounding would tip a time of 137.5 ms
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
