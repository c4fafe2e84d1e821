"""A trained model, and the arithmetic from feature vectors to decisions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from features.arrays import Bools, Floats
from features.extractor import Description, Extractor
from features.sensors.catalogue import Condition
from features.sensors.extractor import SensorExtractor
from stream_app.errors import StridulaError
from stream_app.fusion.combiner import Combiner
from stream_app.fusion.rows import normalise, softmax
from stream_app.model.channel_notes import ChannelNotes, note_columns
from stream_app.model.decisions import Calibration, Decisions, Familiarity, gate, logit, sigmoid
from stream_app.model.detector import NEVER, Detector, Findings
from stream_app.model.inputs import is_background
from stream_app.model.members import Ensemble
from stream_app.model.normal import Normal
from stream_app.temporal.rules import evidence_of, integrated, window_weights

_STRANGEST = 8.0  # spreads; far past any gate, and capped so that one window cannot swamp a mean
_SILENT = 1e-8  # windows of digital silence weigh less than this, however many they are
_BACKGROUND_ODDS = -1.0  # a background class is on top where no class has higher log odds
_STRESS = 2.0  # a recording's odds are a mean of this power, so that one call in a minute counts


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
    findings: Findings | None = None


@dataclass(frozen=True)
class Model:
    """`span` is the K of the T-step, and `shortest_event` counts windows.

    The k-NNs and their templates say which class a window is most like. A `detector` weighs that
    with its finders, for each class apart; without one, that class is the one present. A model
    that knows `normal` raises alarms. `format_1_templates` only keep an old model's hash.
    """

    classes: tuple[str, ...]
    extractor: Extractor
    ensemble: Ensemble
    combiner: Combiner
    sharpness: float
    format_1_templates: Floats
    integration: str
    span: int
    shortest_event: int
    familiarity: Familiarity
    window_calibration: Calibration
    file_calibration: Calibration
    thresholds: tuple[float, ...]
    summary: tuple[ClassSummary, ...]
    normal: Normal | None = None
    detector: Detector | None = None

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

    @property
    def shares(self) -> dict[str, float]:
        """Each row's share in a decision; empty where the D-step has no such weights."""
        names = self.detector.rows if self.detector else self.features
        weights = getattr(self.detector or self.combiner, "weights", None)
        if weights is None and hasattr(self.combiner, "templates"):
            weights = np.ones(len(names))
        if weights is None or weights.shape != (len(names),) or weights.min() < 0:
            return {}
        return dict(zip(names, normalise(weights).tolist(), strict=True))

    @cached_property
    def lasting_odds(self) -> Floats:
        """For each class, the log odds down to which its events go on."""
        assert self.detector
        odds = logit(np.array(self.thresholds)) - self.detector.slack
        return np.where(self.reported, odds, np.inf).astype(np.float32)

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

    def assess(self, description: Description) -> Assessment:
        """The C-step and the D-step."""
        vectors, levels, _, _ = description
        if not isinstance(self.extractor, SensorExtractor):
            assessment = self.weigh(*self.ensemble.assess(vectors), levels)
            if not self.detector:
                return assessment
            findings = self.detector.find(description, *self.named_odds(assessment))
            return assessment._replace(findings=findings)
        missing = self.extractor.missing(vectors)
        departures: Floats = np.zeros(missing.shape)
        if self.normal:
            departures, vectors = self.normal.departures(vectors), vectors.copy()
            Condition.of(vectors, len(self.channels))[missing] = np.nan  # also a stuck level
        profiles, evidence, votes, _ = self.weigh(*self.ensemble.assess(vectors), levels)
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

    def named_odds(self, assessment: Assessment) -> tuple[Floats, Floats]:
        """The k-NNs' row for a detector, and how much stranger than usual each window is."""
        weights = assessment.evidence[:, -1:]
        return logit(assessment.votes / weights), assessment.evidence[:, -2] / weights[:, 0]

    def whole_evidence(self, assessment: Assessment) -> Floats:
        """A row for each window, to add up for `decide_whole`."""
        if not assessment.findings:
            return assessment.evidence
        owners = assessment.findings.owners
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        odds = (
            np.maximum.reduceat(assessment.findings.odds, firsts).astype(float).clip(NEVER, -NEVER)
        )
        weighted, ones = odds * assessment.evidence[:, -1:], np.ones((len(odds), 1))
        return np.hstack([np.exp(_STRESS * odds), weighted, ones, assessment.evidence])

    def decide_whole(self, evidence: Floats) -> Decisions:
        """The T-step over whole recordings."""
        if not self.detector:
            return self.decide(evidence, self.file_calibration)
        size = len(self.classes)
        stressed, weighted, count, own = np.hsplit(evidence, [size, 2 * size, 2 * size + 1])
        odds = np.log(stressed / count) / _STRESS
        found = self.decide_by_odds(odds, own)
        named = integrated(own, self.integration)[0][:, :-1]
        merits = np.log(named + 1e-3) + np.where(
            self.reported, weighted / own[:, -1:], _BACKGROUND_ODDS
        )
        # Whatever fills most of a recording, a class that is present goes before the others.
        beaten = found.present.any(axis=1, keepdims=True) & ~found.present
        lead = np.where(found.present, merits, -np.inf).max(axis=1, keepdims=True)
        memberships = softmax(np.where(beaten, np.minimum(merits, lead - 1), merits))
        return self._decisions(memberships, found.confidences, own)

    def decide_by_odds(self, odds: Floats, evidence: Floats) -> Decisions:
        """From a detector's log odds after the T-step."""
        odds = np.where(self.reported, odds.astype(float), _BACKGROUND_ODDS)
        return self._decisions(softmax(odds), sigmoid(odds), evidence)

    def decide(self, evidence: Floats, calibration: Calibration) -> Decisions:
        """From the k-NNs alone, with their evidence summed by the T-step."""
        noted, own = np.hsplit(evidence, [-len(self.classes) - 3])
        with_rest, excess = integrated(own, self.integration)
        memberships = normalise(with_rest[:, :-1])
        confidences = calibration.confidences(with_rest[:, :-1], excess)
        notes = ChannelNotes.from_sums(noted, len(self.channels)) if noted.shape[1] else None
        if self.normal and notes:
            # The classifiers only choose among the classes; how normal it is, departure tells.
            label = self.normal.label
            limit = np.where(memberships.argmax(axis=1) == label, 1, confidences[:, label])
            confidences[:, label] = np.minimum(notes.normality(), limit)
        return self._decisions(memberships, confidences, own)._replace(notes=notes)

    def _decisions(self, memberships: Floats, confidences: Floats, evidence: Floats) -> Decisions:
        top, weight = memberships.argmax(axis=1), evidence[:, -1]
        reasons = (evidence[:, -2] > self.window_calibration.limit * weight).astype(int)
        reasons[~self.reported[top]], reasons[weight < _SILENT] = 2, 3
        present = (confidences >= self.thresholds) & self.reported
        return Decisions(memberships, confidences, top, present, reasons)


def sharpened(fused: Floats, sharpness: float) -> Floats:
    """Similarities to templates lie close together; a power spreads them like probabilities."""
    return softmax(sharpness * np.log(fused + 1e-4))
