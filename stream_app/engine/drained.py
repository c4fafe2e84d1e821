"""The new windows of many streams, taken through the C-, D- and T-step together."""

from collections.abc import Sequence
from itertools import chain, starmap
from typing import Any

import numpy as np

from features.arrays import Ints
from features.extractor import Stretch
from stream_app.engine.segment import Segment
from stream_app.engine.verdicts import Verdicts
from stream_app.model.decisions import sigmoid
from stream_app.model.detector import Findings
from stream_app.model.model import Model
from stream_app.temporal.events import Heard
from stream_app.temporal.recent import Window, median_with_recent, sum_with_recent


class Drained:
    """Windows are numbered by their row, in the order of the stretches."""

    def __init__(self, model: Model, fresh: Sequence[tuple[Segment, Stretch]]) -> None:
        self._model, self._fresh = model, fresh
        self.description = model.extractor.describe([stretch for _, stretch in fresh])
        self._assessment = model.assess(self.description)
        counts = self.description.counts
        self._firsts = np.cumsum(counts) - counts
        if model.detector and (findings := self._assessment.findings):
            self._moments = [model.extractor.moments_of(stretch) for _, stretch in fresh]
            streams = [
                (one.recent, len(own)) for (one, _), own in zip(fresh, self._moments, strict=True)
            ]
            self._odds = median_with_recent(findings.odds, streams, model.detector.span)

    def window(self, row: int, number: int) -> Window:
        profiles, evidence, votes, _ = self._assessment
        return Window(number, profiles[row], evidence[row], votes[row])

    def verdicts(self) -> Verdicts:
        """Call it before the windows are added to their streams."""
        model, evidence = self._model, self._assessment.evidence
        if model.detector:
            odds = np.maximum.reduceat(self._odds, self._firsts)
            return Verdicts(model, model.decide_by_odds(odds, evidence))
        counts = ((segment.recent, stretch.windows) for segment, stretch in self._fresh)
        sums = sum_with_recent(evidence, counts, model.span)
        return Verdicts(model, model.decide(sums, model.window_calibration))

    def heard(self) -> list[tuple[range, list[Heard]]]:
        """For each window of a model with a detector: its moments, and what is heard in them."""
        findings = self._assessment.findings
        assert findings
        numbers = np.fromiter(chain.from_iterable(self._moments), np.int64)
        firsts = numbers[self._firsts]
        stops = firsts + self.description.counts
        spans = map(range, firsts.tolist(), stops.tolist(), strict=True)
        windows: list[tuple[range, list[Heard]]] = [(moments, []) for moments in spans]
        rows, labels = np.nonzero(self._odds >= self._model.lasting_odds)
        if len(rows):
            cells = zip(numbers[rows].tolist(), *self._cells(findings, rows, labels), strict=True)
            for owner, one in zip(
                findings.owners[rows].tolist(), starmap(Heard, cells), strict=True
            ):
                windows[owner][1].append(one)
        return windows

    def _cells(self, findings: Findings, rows: Ints, labels: Ints) -> list[Any]:
        confidences = sigmoid(self._odds[rows, labels].astype(float))
        sure = confidences >= np.take(self._model.thresholds, labels)
        where = np.column_stack(
            [
                findings.odds[rows, labels],
                findings.extents_hz(rows, labels),
                findings.familiarity[findings.owners[rows]],
            ]
        )
        return [
            labels.tolist(),
            confidences.tolist(),
            sure.tolist(),
            findings.profiles(rows, labels),
            where,
        ]
