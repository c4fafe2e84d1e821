"""The one object that turns pushed samples into results, for many streams at once."""

from typing import NamedTuple

import numpy as np

from features.extractor import Stretch
from stream_app.engine.recorder import Recorder, Verdicts
from stream_app.engine.segment import Segment, Window
from stream_app.engine.streams import OpenRun, Streams
from stream_app.model.model import Assessment, Model
from stream_app.model.results import Detection, Result
from stream_app.temporal.events import Piece
from stream_app.temporal.rules import sum_last

__all__ = ["Engine", "OpenRun", "Output"]

_LEAST_SHARE = 0.3  # of an even share of the votes for a class, for a window to be in its event
_LEAST_MARGIN = 0.55  # windows × the squared share of the way from the threshold to certainty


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
        fresh = [(segment, stretch) for segment, stretch in taken if stretch]
        if fresh:
            description = self.model.extractor.describe([stretch for _, stretch in fresh])
            assessment = self.model.assess(*description)
            verdicts = self._t_step(fresh, assessment)
        row = 0
        for segment, stretch in taken:
            for number in range(stretch.first, stretch.first + stretch.windows) if stretch else ():
                parts = assessment.profiles[row], assessment.evidence[row], assessment.votes[row]
                segment.recent.append(Window(number, *parts))
                self._advance(segment, verdicts, row, output)
                row += 1
            if segment.end_known:
                self._finish(segment, output)
            segment.release()
        return output

    def _t_step(self, fresh: list[tuple[Segment, Stretch]], assessment: Assessment) -> Verdicts:
        """Decide each new window together with those before it in its segment."""
        rows, ends, lengths, new = [], [], [], iter(assessment.evidence)
        for segment, stretch in fresh:
            rows += [window.evidence for window in segment.recent]
            for count in range(1, stretch.windows + 1):
                ends.append(len(rows))
                lengths.append(len(segment.recent) + count)
                rows.append(next(new))
        sums = sum_last(np.array(rows), np.array(ends), np.array(lengths), self.model.span)
        return Verdicts(self.model, self.model.decide(sums, self.model.window_calibration))

    def _advance(self, segment: Segment, verdicts: Verdicts, row: int, output: Output) -> None:
        span = self.model.span
        if len(segment.recent) < span and not segment.start_known:
            return
        if self._wants_results:
            output.results.append(self._recorder.result(segment, verdicts, row))
        segment.decision = verdicts.labels[row], verdicts.confidences[row]
        # Events take the decision for the window in its middle, so their times do not lag.
        if len(segment.recent) > span // 2:
            self._judge(segment, segment.recent[-1 - span // 2], output)

    def _finish(self, segment: Segment, output: Output) -> None:
        if segment.decision:
            undecided = min(self.model.span // 2, len(segment.recent))
            for back in range(undecided, 0, -1):
                self._judge(segment, segment.recent[-back], output)
        self._report(segment, segment.events.finish(), output)

    def _judge(self, segment: Segment, window: Window, output: Output) -> None:
        assert segment.decision
        label, confidence = segment.decision
        heard = label >= 0 and self._wants_detections
        if heard:
            votes = sum(other.votes[label] for other in segment.recent)
            heard = window.votes[label] * len(segment.recent) >= _LEAST_SHARE * votes
        piece = segment.events.add(
            window.number, label if heard else None, confidence, window.profile
        )
        self._report(segment, piece, output)

    def _report(self, segment: Segment, piece: Piece | None, output: Output) -> None:
        if piece and self._convincing(piece):
            output.detections.append(self._recorder.detection(segment, piece))

    def _convincing(self, piece: Piece) -> bool:
        """Hours of noise cross any threshold now and then, but only briefly and barely."""
        if piece.continues or piece.continued:
            return True
        windows, threshold = piece.stop - piece.first, self.model.thresholds[piece.label]
        long_enough = windows >= self.model.shortest_event
        margin = piece.confidence / windows - threshold
        return long_enough and windows * margin**2 >= _LEAST_MARGIN * (1 - threshold) ** 2
