"""Decisions as the plain, rounded values that records hold."""

from typing import Any

import numpy as np

from features.arrays import Floats
from stream_app.model.channel_notes import ChannelNotes
from stream_app.model.decisions import REASONS, Decisions
from stream_app.model.model import Model
from stream_app.model.normal import is_normal
from stream_app.model.results import MESSAGE_VERSION, UNKNOWN, Result


class Verdicts:
    """A batch of decisions as plain, rounded values, for one record at a time."""

    def __init__(self, model: Model, decisions: Decisions) -> None:
        rounded = decisions.memberships.round(6)
        rounded[np.arange(len(rounded)), decisions.top] += 1 - rounded.sum(axis=1)
        self._model, self._notes = model, decisions.notes
        self._normality: list[float] = self._notes.normality().tolist() if self._notes else []
        self._memberships = rounded.round(6).tolist()
        self._tops = decisions.top.tolist()
        self._reasons = decisions.reasons.tolist()
        self.labels: list[int] = decisions.labels.tolist()
        self.confidences: list[float] = _four_digits(decisions.confidence).tolist()
        self._present: list[dict[str, float]] = [{} for _ in self._tops]
        chances = _four_digits(decisions.confidences[decisions.present]).tolist()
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
            reason=None if label >= 0 or self._model.normal else REASONS[self._reasons[row]],
            top=classes[self._tops[row]],
            present=self._present[row],
            memberships=dict(zip(classes, self._memberships[row], strict=True)),
            **channel_fields(self._model, self._notes, row),
            **place,
        )


def channel_fields(model: Model, notes: ChannelNotes | None, row: int) -> dict[str, Any]:
    return notes.fields(row, model.channels, departs=bool(model.normal)) if notes else {}


def _four_digits(confidences: Floats) -> Floats:
    """Small ones keep more places, so that they still rank."""
    return np.where(confidences < 0.001, confidences.round(8), confidences.round(4))
