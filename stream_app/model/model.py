"""A trained model, and the arithmetic from feature vectors to decisions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from features.arrays import Bools, Floats
from features.extractor import Extractor
from features.sensors.catalogue import Condition
from features.sensors.extractor import SensorExtractor
from stream_app.errors import StridulaError
from stream_app.fusion.combiner import Combiner
from stream_app.fusion.rows import normalise, softmax
from stream_app.model.channel_notes import ChannelNotes, note_columns
from stream_app.model.decisions import Calibration, Decisions, Familiarity, gate
from stream_app.model.inputs import is_background
from stream_app.model.members import Ensemble
from stream_app.model.normal import Normal
from stream_app.temporal.rules import evidence_of, integrated, window_weights

_STRANGEST = 8.0  # spreads; far past any gate, and capped so that one window cannot swamp a mean


@dataclass(frozen=True)
class ClassSummary:
    """How many clips a class had, how many could be held out, and how many of those were right."""

    name: str
    groups: int
    clips: int
    held_out: int
    right: int


class Assessment(NamedTuple):
    """One row per window. Rows of `evidence` are added up in the T-step; `votes` is each window's
    weighted say for each class."""

    profiles: Floats
    evidence: Floats
    votes: Floats


@dataclass(frozen=True)
class Model:
    """`span` is the K of the T-step, and `shortest_event` counts windows.

    A model that knows `normal` raises alarms.
    """

    classes: tuple[str, ...]
    extractor: Extractor
    ensemble: Ensemble
    combiner: Combiner
    sharpness: float
    templates: Floats
    integration: str
    span: int
    shortest_event: int
    familiarity: Familiarity
    window_calibration: Calibration
    file_calibration: Calibration
    thresholds: tuple[float, ...]
    summary: tuple[ClassSummary, ...]
    normal: Normal | None = None

    @cached_property
    def hash(self) -> str:
        """Names the model's content; overridden thresholds make it another model."""
        from stream_app.model.store import model_hash  # which imports this module

        return model_hash(self)

    @property
    def rate(self) -> float:
        return self.extractor.rate

    @property
    def window_s(self) -> float:
        return self.extractor.window_s

    @property
    def hop_s(self) -> float:
        return self.extractor.hop_s

    @property
    def channels(self) -> tuple[str, ...]:
        return self.extractor.channels if isinstance(self.extractor, SensorExtractor) else ()

    @property
    def is_audio(self) -> bool:
        return not self.channels

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(member.name for member in self.ensemble.members)

    @cached_property
    def reported(self) -> Bools:
        return np.array([not is_background(name) for name in self.classes])

    def with_thresholds(self, by_class: Mapping[str, float], default: float | None = None) -> Self:
        """The same model with other thresholds: `default` for all classes, then `by_class`."""
        for name in by_class.keys() - set(self.classes):
            raise StridulaError(f"the model has no class {name!r}; `stridula info` lists them")
        thresholds = tuple(
            float(by_class.get(name, trained if default is None else default))
            for name, trained in zip(self.classes, self.thresholds, strict=True)
        )
        if not all(0 <= threshold <= 1 for threshold in thresholds):
            raise StridulaError("a threshold must lie between 0 and 1")
        return replace(self, thresholds=thresholds)

    def assess(self, vectors: Floats, levels: Floats) -> Assessment:
        """The C-step and the D-step."""
        if not isinstance(self.extractor, SensorExtractor):
            return self.weigh(*self.ensemble.assess(vectors), levels)
        missing = self.extractor.missing(vectors)
        departures: Floats = np.zeros(missing.shape)
        if self.normal:
            departures, vectors = self.normal.departures(vectors), vectors.copy()
            Condition.of(vectors, len(self.channels))[missing] = np.nan  # also a stuck level
        profiles, evidence, votes = self.weigh(*self.ensemble.assess(vectors), levels)
        return Assessment(profiles, np.hstack([note_columns(missing, departures), evidence]), votes)

    def weigh(self, profiles: Floats, strangeness: Floats, levels: Floats) -> Assessment:
        """The D-step, and each window's part in the T-step."""
        memberships = sharpened(self.combiner.fuse(profiles), self.sharpness)
        excess = self.familiarity.excess(strangeness, normalise(memberships[:, :-1]))
        excess = np.where(levels > 0, np.minimum(excess, _STRANGEST), _STRANGEST)
        wanted = (memberships[:, :-1] * self.reported).sum(axis=1)
        weights = window_weights(wanted * gate(excess, self.window_calibration.limit), levels)
        evidence = evidence_of(memberships, excess, weights, self.integration)
        return Assessment(profiles, evidence, memberships[:, :-1] * weights[:, None])

    def decide(self, evidence: Floats, calibration: Calibration) -> Decisions:
        noted, own = np.hsplit(evidence, [-len(self.classes) - 3])
        with_rest, excess = integrated(own, self.integration)
        memberships = normalise(with_rest[:, :-1])
        confidences = calibration.confidences(with_rest[:, :-1], excess)
        top = memberships.argmax(axis=1)
        notes = ChannelNotes.from_sums(noted, len(self.channels)) if noted.shape[1] else None
        if self.normal and notes:
            # The classifiers only choose among the classes; how normal it is, departure tells.
            label = self.normal.label
            limit = np.where(top == label, 1, confidences[:, label])
            confidences[:, label] = np.minimum(notes.normality(), limit)
        present = (confidences >= self.thresholds) & self.reported
        return Decisions(memberships, confidences, top, present, notes)


def sharpened(fused: Floats, sharpness: float) -> Floats:
    """Similarities to templates lie close together; a power spreads them like probabilities."""
    return softmax(sharpness * np.log(fused + 1e-4))
