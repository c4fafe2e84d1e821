"""Thresholds that give a wanted precision, and how far the recordings bear that out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from features.arrays import Floats
from stream_app.evaluation.detection import Scored, detection_figures
from stream_app.evaluation.events import detected_events
from stream_app.evaluation.metrics import share_interval
from stream_app.evaluation.sweep import AS_TRAINED, THRESHOLDS
from stream_app.temporal.rules import sum_by


def thresholds_for(precision: float, recordings: Sequence[Scored]) -> dict[str, dict[str, Any]]:
    """The figures are those of classifying the recordings again, with these thresholds."""
    groups = np.unique([one.example.group for one in recordings], return_inverse=True)[1]
    nothing, chosen = np.zeros((len(THRESHOLDS), 2)), {}
    usual = np.median([one.model.thresholds for one in recordings], axis=0).round(3).tolist()
    for name, now in zip(recordings[0].model.classes, usual, strict=True):
        if any(name in one.truths for one in recordings):
            counts = np.array([one.curves[AS_TRAINED].get(name, nothing) for one in recordings])
            chosen[name] = _choose(precision, sum_by(counts, groups), now)
    models = {id(one.model): one.model for one in recordings}
    models = {key: model.with_thresholds(chosen) for key, model in models.items()}
    again = [
        replace(one, events=detected_events(models[id(one.model)], one.example))
        for one in recordings
    ]
    figures = detection_figures(again)["classes"]
    return {
        name: {"threshold": threshold, "verdict": _verdict(precision, figures[name])}
        | figures[name]
        for name, threshold in chosen.items()
    }


def _choose(precision: float, counts: Floats, now: float) -> float:
    """`counts` is (groups, thresholds, 2). Without proof, a threshold is never lowered."""
    found, wrong = counts.sum(axis=0).T
    proven = np.array([share_interval(*column)[0] for column in counts.transpose(1, 2, 0)])
    likely = (found > 0) & (found >= precision * (found + wrong)) & (now <= THRESHOLDS)
    if not len(
        places := np.flatnonzero(proven >= precision if proven.max() >= precision else likely)
    ):
        return now
    best = min(places, key=lambda n: (-found[n], wrong[n], abs(THRESHOLDS[n] - now)))
    return float(THRESHOLDS[best])


def _verdict(precision: float, figures: dict[str, Any]) -> str:
    if figures["precision_interval"][0] >= precision:
        return "shown"
    if not figures["labelled"]:
        return "no labels"
    return "too few to tell" if (figures["precision"] or 0) >= precision else "not reached"
