"""Precision, recall and false detections of each class, from recordings that were held out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from features.arrays import Floats, Ints
from stream_app.evaluation import metrics
from stream_app.evaluation.events import Event, detected_events, times_of
from stream_app.evaluation.listening import Hearing
from stream_app.evaluation.sweep import AS_TRAINED, THRESHOLDS, events_at_thresholds, variants
from stream_app.evaluation.truth import Truth, covered, truths
from stream_app.model.inputs import Example
from stream_app.model.model import Model

_MOST_MISTAKES = 50


@dataclass
class Scored:
    """One recording. `curves` has, by variant and class, (thresholds, 2): found and wrong."""

    model: Model
    example: Example
    extents: Floats
    truths: dict[str, Truth]
    events: list[Event]
    curves: dict[str, dict[str, Floats]] = field(default_factory=dict)
    peaks: dict[str, list[float]] = field(default_factory=dict)  # of confidence, in each label


def score(model: Model, example: Example, hearing: Hearing) -> Scored:
    known = truths(model, example, float(hearing.extents.max()))
    scored = Scored(model, example, hearing.extents, known, detected_events(model, example))
    for variant, tracks in variants(model, hearing):
        curves = scored.curves[variant] = {}
        for label in np.flatnonzero(tracks.max(axis=0) >= THRESHOLDS[0]):
            if truth := known.get(name := model.classes[label]):
                events = events_at_thresholds(model, hearing, tracks[:, label])
                outcome = truth.check(*events, len(THRESHOLDS))
                curves[name] = np.column_stack([outcome.found.sum(axis=1), outcome.wrong])
                if variant == AS_TRAINED:
                    bounds = np.searchsorted(hearing.middles_s, truth.labels)
                    scored.peaks[name] = [
                        float(tracks[max(a - 1, 0) : b + 1, label].max()) for a, b in bounds
                    ]
        if variant != AS_TRAINED:
            scored.curves[variant] = {"": _sum(list(curves.values()))}
    return scored


def detection_figures(recordings: Sequence[Scored]) -> dict[str, Any]:
    """From the detections that `classify` gives."""
    counts: dict[str, list[list[Any]]] = defaultdict(list)
    misses, false_alarms = [], []
    for one in recordings:
        for name, truth in one.truths.items():
            own = [event for event in one.events if event.label == name]
            (found,), false, (wrong,) = truth.check(times_of(own, name), np.zeros(len(own), int))
            hours = covered(one.extents, truth.judged).sum() / 3600
            counts[name].append([found.sum(), wrong, len(found), false.sum(), hours])
            peaks = one.peaks.get(name, [0.0] * len(found))
            missed = [
                Event._make([name, *truth.labels[n], peaks[n]]) for n in np.flatnonzero(~found)
            ]
            invented = [own[n] for n in np.flatnonzero(false)]
            misses += _worst(one, missed, 1)
            false_alarms += _worst(one, invented, -1)
    groups = np.unique([one.example.group for one in recordings], return_inverse=True)[1]
    tables = {name: np.array(rows, float) for name, rows in counts.items()}
    everything = np.sum(list(tables.values()), axis=0)
    everything[:, -1] = np.max(list(tables.values()), axis=0)[:, -1]
    return {
        "all": _figures(everything, groups),
        "classes": {name: _figures(table, groups) for name, table in tables.items()},
        "misses": sorted(misses, key=lambda m: m["confidence"])[:_MOST_MISTAKES],
        "false_alarms": sorted(false_alarms, key=lambda m: -m["confidence"])[:_MOST_MISTAKES],
    }


def _figures(table: Floats, groups: Ints) -> dict[str, Any]:
    found, wrong, labelled, false, hours = table.sum(axis=0).tolist()
    low, high = metrics.share_interval(*(np.bincount(groups, column) for column in table.T[:2]))
    return {
        "labelled": round(labelled),
        "found": round(found),
        "wrong": round(wrong),
        "precision": found / (found + wrong) if found + wrong else None,
        "precision_interval": [low, high],
        "recall": found / labelled if labelled else None,
        "f1": 2 * found / (found + wrong + labelled) if labelled else None,
        "false_per_hour": false / hours if hours else None,
        "hours": hours,
    }


def _worst(one: Scored, events: list[Event], sign: int) -> list[dict[str, Any]]:
    """Only one for each recording and class, so that one bad night does not fill the list."""
    return [
        {"recording": one.example.name, "label": label}
        | {"start_s": round(float(start_s), 3), "end_s": round(float(end_s), 3)}
        | {"confidence": round(confidence, 4)}
        for label, start_s, end_s, confidence in sorted(events, key=lambda e: sign * e[3])[:1]
    ]


def curves(recordings: Sequence[Scored]) -> dict[str, list[dict[str, float]]]:
    """For each class with labels: precision and recall at the thresholds that detect anything."""
    return {
        name: [
            {"threshold": threshold, "precision": found / (found + wrong), "recall": found / count}
            for threshold, (found, wrong) in zip(THRESHOLDS.tolist(), total.tolist(), strict=True)
            if found + wrong
        ]
        for name in recordings[0].model.classes
        if (count := sum(len(one.truths[name].labels) for one in recordings if name in one.truths))
        for total in [_sum([one.curves[AS_TRAINED].get(name, 0) for one in recordings])]
    }


def steps(recordings: Sequence[Scored]) -> dict[str, dict[str, float]]:
    """Each variant's F1 at its best threshold, and how far that is from the model's own.

    Training drops rows that add little, so a variant is judged on the folds that have it.
    """
    found = {}
    for variant in dict.fromkeys(name for one in recordings for name in one.curves):
        some = [one for one in recordings if variant in one.curves]
        labelled = sum(len(truth.labels) for one in some for truth in one.truths.values())
        if labelled and some[0].model.detector:
            totals = (
                _sum([curve for one in some for curve in one.curves[name].values()])
                for name in (variant, AS_TRAINED)
            )
            f1, own = (float(np.max(2 * t[:, 0] / (t.sum(axis=1) + labelled))) for t in totals)
            found[variant] = {"f1": f1, "change": f1 - own, "labelled": labelled}
    return dict(sorted(found.items(), key=lambda item: (item[0] != AS_TRAINED, item[0])))


def _sum(parts: list[Any]) -> Floats:
    total: Floats = sum(parts, np.zeros((len(THRESHOLDS), 2)))
    return total
