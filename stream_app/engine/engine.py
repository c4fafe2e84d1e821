"""The one object that turns pushed samples into results, for many streams at once."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from features.arrays import Floats
from features.extractor import Stretch
from features.sensors.extractor import SensorExtractor
from stream_app.engine.drained import Drained
from stream_app.engine.recorder import Recorder
from stream_app.engine.segment import Segment
from stream_app.engine.streams import OpenRun, Streams
from stream_app.model.model import Model
from stream_app.model.results import Detection, Result
from stream_app.temporal.events import Piece

__all__ = ["Engine", "OpenRun", "Output"]


class Output(NamedTuple):
    results: list[Result]
    detections: list[Detection]


class Engine(Streams):
    """`push` messages of any streams, then `drain` what they complete.

    What comes out does not depend on the size of the chunks, on how streams interleave, or on when
    `drain` is called. With `topic=None`, streams are the paths of files, and records have no id.
    """

    def __init__(
        self,
        model: Model,
        topic: str | None = "stridula.chunks",
        *,
        results: bool = True,
        detections: bool = True,
    ) -> None:
        super().__init__(model)
        self._recorder = Recorder(model, topic)
        self._wants_results, self._wants_detections = results, detections

    def drain(self) -> Output:
        output, taken = Output([], []), self.take()
        # By segment, so that the last event before a gap comes before the first one after it.
        found: dict[Segment, list[Detection]] = {segment: [] for segment, _ in taken}
        if fresh := [(segment, stretch) for segment, stretch in taken if stretch]:
            self._classify(fresh, output.results, found)
        for segment, detections in found.items():
            if segment.end_known:
                detections += self._detections(segment, segment.recent.finish())
            output.detections.extend(detections)
            segment.release()
        return output

    def _classify(
        self,
        fresh: list[tuple[Segment, Stretch]],
        results: list[Result],
        found: dict[Segment, list[Detection]],
    ) -> None:
        drained, finds = Drained(self.model, fresh), bool(self.model.detector)
        self._note_stuck(fresh, drained.description.vectors)
        verdicts = drained.verdicts() if self._wants_results or not finds else None
        heard = drained.heard() if finds and self._wants_detections else None
        windows = (
            (segment, number)
            for segment, stretch in fresh
            for number in range(stretch.first, stretch.first + stretch.windows)
        )
        for row, (segment, number) in enumerate(windows):
            if not segment.recent.add(drained.window(row, number)):
                continue
            if verdicts and self._wants_results:
                results.append(self._recorder.result(segment, verdicts, row))
            if heard:
                pieces = segment.recent.events.add(*heard[row])
            elif verdicts and self._wants_detections:
                pieces = segment.recent.name(*verdicts.event(row))
            else:
                moments = self.model.extractor.moments
                pieces = segment.recent.events.add(
                    range(number * moments, (number + 1) * moments), ()
                )
            if pieces:
                found[segment] += self._detections(segment, pieces)

    def _note_stuck(self, fresh: list[tuple[Segment, Stretch]], vectors: Floats) -> None:
        """A channel that is missing from a window though it has values is stuck."""
        extractor = self.model.extractor
        if isinstance(extractor, SensorExtractor) and (missing := extractor.missing(vectors)).any():
            stops = np.cumsum([stretch.windows for _, stretch in fresh])
            for (segment, stretch), rows in zip(fresh, np.split(missing, stops[:-1]), strict=True):
                stuck = rows.any(axis=0) & ~np.isnan(stretch.samples).any(axis=0)
                self.vigil.stuck(segment.key.stream, compress(extractor.channels, stuck))

    def _detections(self, segment: Segment, pieces: list[Piece]) -> list[Detection]:
        model = self.model
        if not (model.detector or model.normal):
            shortest = model.shortest_event
            pieces = [p for p in pieces if p.convincing(model.thresholds[p.label], shortest)]
        return [self._recorder.detection(segment, piece) for piece in pieces]
