"""The one object that turns pushed samples into results, for many streams at once."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from features.arrays import Floats
from features.extractor import Stretch
from features.sensors.extractor import SensorExtractor
from stream_app.engine.recorder import Recorder, Verdicts
from stream_app.engine.segment import Segment
from stream_app.engine.streams import OpenRun, Streams
from stream_app.model.model import Model
from stream_app.model.results import Detection, Result
from stream_app.temporal.events import Piece
from stream_app.temporal.recent import Window, sum_with_recent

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
        model, output, taken = self.model, Output([], []), self.take()
        fresh = [(segment, stretch) for segment, stretch in taken if stretch]
        if fresh:
            vectors, levels = model.extractor.describe([stretch for _, stretch in fresh])
            assessment = model.assess(vectors, levels)
            self._note_stuck(fresh, vectors)
            counts = ((segment.recent, stretch.windows) for segment, stretch in fresh)
            sums = sum_with_recent(assessment.evidence, counts, model.span)
            verdicts = Verdicts(model, model.decide(sums, model.window_calibration))
        row = 0
        for segment, stretch in taken:
            for number in range(stretch.first, stretch.first + stretch.windows) if stretch else ():
                parts = assessment.profiles[row], assessment.evidence[row], assessment.votes[row]
                self._advance(segment, Window(number, *parts), verdicts, row, output)
                row += 1
            if segment.end_known:
                for piece in segment.recent.finish():
                    self._report(segment, piece, output)
            segment.release()
        return output

    def _note_stuck(self, fresh: list[tuple[Segment, Stretch]], vectors: Floats) -> None:
        """A channel that is missing from a window though it has values is stuck."""
        extractor = self.model.extractor
        if isinstance(extractor, SensorExtractor) and (missing := extractor.missing(vectors)).any():
            stops = np.cumsum([stretch.windows for _, stretch in fresh])
            for (segment, stretch), rows in zip(fresh, np.split(missing, stops[:-1]), strict=True):
                stuck = rows.any(axis=0) & ~np.isnan(stretch.samples).any(axis=0)
                self.vigil.stuck(segment.key.stream, compress(extractor.channels, stuck))

    def _advance(
        self, segment: Segment, window: Window, verdicts: Verdicts, row: int, output: Output
    ) -> None:
        label, confidence = verdicts.event(row)
        piece = segment.recent.add(window, label if self._wants_detections else -1, confidence)
        if self._wants_results and segment.recent.decided:
            output.results.append(self._recorder.result(segment, verdicts, row))
        if piece:
            self._report(segment, piece, output)

    def _report(self, segment: Segment, piece: Piece, output: Output) -> None:
        model = self.model
        if model.normal or piece.convincing(model.thresholds[piece.label], model.shortest_event):
            output.detections.append(self._recorder.detection(segment, piece))
