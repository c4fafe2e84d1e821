"""What a detection says of why it was made, and of where in frequency its sound is."""

from functools import cached_property
from math import exp
from typing import Any

import numpy as np

from features.arrays import Floats
from stream_app.engine.verdicts import channel_fields
from stream_app.model.channel_notes import ChannelNotes
from stream_app.model.detector import Detector
from stream_app.model.model import Model
from stream_app.temporal.events import Piece

NO_CLASS = "(none)"

type Table = dict[str, dict[str, float]]


class Explainer:
    def __init__(self, model: Model) -> None:
        self._model = model

    def fields(self, piece: Piece) -> dict[str, Any]:
        model, notes = self._model, None
        if model.channels:
            sums = np.sum([one.evidence for one in piece.heard], axis=0, keepdims=True)
            notes = ChannelNotes.from_sums(sums, len(model.channels))
        fields = channel_fields(model, notes, 0)
        if piece.label == len(model.classes):  # an alarm, which no template made
            return fields | {"profile": {}, "template": {}}
        if model.detector:
            fields |= self._found(model.detector, piece)
        else:
            fields["profile"] = self._table(_summed(piece) / len(piece.heard))
        fields["template"], fields["weights"] = self._templates[piece.label], self._weights
        fields["threshold"] = model.thresholds[piece.label]
        return fields

    def fingerprint(self, piece: Piece) -> list[Any]:
        """Unrounded, so that it differs whenever the samples do."""
        confidence = 0.0
        for one in piece.heard:
            confidence += one.confidence
        return [piece.label, piece.continues, confidence, _summed(piece).tobytes()]

    def _found(self, detector: Detector, piece: Piece) -> dict[str, Any]:
        """The profile of the event's strongest moment, and the band of its stronger half."""
        name = self._model.classes[piece.label]
        ranked = sorted([*piece.before, *piece.heard], key=lambda one: -one.evidence[0])
        stronger = [one.evidence.tolist() for one in ranked[: len(ranked) // 2 + 1]]
        lows, highs = sorted(row[1] for row in stronger), sorted(row[2] for row in stronger)
        odd = len(stronger) // 5  # a few moments may have caught a neighbour
        degrees = zip(detector.rows, ranked[0].profile.tolist(), strict=True)
        return {
            "profile": {row: {name: _degree(odds)} for row, odds in degrees},
            "familiarity": round(stronger[0][3], 2),
            "low_hz": float(round(lows[odd])),
            "high_hz": float(round(highs[-1 - odd])),
        }

    @cached_property
    def _templates(self) -> list[Table]:
        model = self._model
        if model.detector:
            rows = list(zip(model.detector.rows, model.detector.present.tolist(), strict=True))
            return [{row: {name: _degree(odds)} for row, odds in rows} for name in model.classes]
        templates = getattr(model.combiner, "templates", None)
        return [
            {} if templates is None else self._table(templates[c])
            for c in range(len(model.classes))
        ]

    @cached_property
    def _weights(self) -> dict[str, float]:
        return {name: round(share, 3) for name, share in self._model.shares.items()}

    def _table(self, profile: Floats) -> Table:
        features, names = self._model.features, (*self._model.classes, NO_CLASS)
        rounded = profile.astype(float).round(2)
        table: Table = {feature: {} for feature in features}
        cells = zip(np.argwhere(rounded).tolist(), rounded[rounded != 0].tolist(), strict=True)
        for (row, column), degree in cells:
            table[features[row]][names[column]] = degree
        return table


def _summed(piece: Piece) -> Floats:
    total: Floats = np.sum([one.profile for one in piece.heard], axis=0)
    return total


def _degree(odds: float) -> float:
    return round(1 / (1 + exp(min(-odds, 60))), 2)
