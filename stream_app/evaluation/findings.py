"""Everything that `evaluate` reports, as plain data."""

from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from features.arrays import Bools, Floats, Ints
from stream_app.evaluation import detection, metrics, suspects
from stream_app.evaluation.events import EventScore, labelled_events, score_events
from stream_app.evaluation.text import by_top
from stream_app.evaluation.thresholds import thresholds_for
from stream_app.evaluation.trial import Trial, best_own
from stream_app.evaluation.validation import Validation
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.ranking import TOPS, find_redundancy
from stream_app.fusion.ties import top_n_hits
from stream_app.model.inputs import is_background
from stream_app.model.model import Model
from stream_app.model.overview import fusion_name
from stream_app.training.calibrating import group_weights


def findings(validation: Validation, precision: float | None = None) -> dict[str, Any]:
    """The keys on naming are left out if no label is a class of the model's."""
    model, recordings = validation.model, validation.recordings
    labels = {span.label for one in recordings for span in one.example.spans if not span.absent}
    events = EventScore.total(
        score_events(one.events, labelled)
        for one in recordings
        if (labelled := [e for e in labelled_events(one.example) if e.label in one.truths])
    )
    found: dict[str, Any] = {
        "folds": validation.folds,
        "recordings": len(recordings),
        "groups": len({one.example.group for one in recordings}),
        "fusion": fusion_name(model),
        "other_labels": sorted(n for n in labels - set(model.classes) if not is_background(n)),
        "detection": detection.detection_figures(recordings)
        | {"curves": detection.curves(recordings), "steps": detection.steps(recordings)},
        "events": events.figures() if events.labelled else None,
    }
    if precision:
        found |= {"precision": precision, "thresholds": thresholds_for(precision, recordings)}
    return found | (_naming(Trial.join(validation.trials), model) if validation.trials else {})


def _naming(trial: Trial, model: Model) -> dict[str, Any]:
    clips, windows = trial.clips, trial.windows
    right, ranks = clips.tops == clips.labels, _rank_tables(trial, model.features)
    return {
        "accuracy": round(float(right.mean()), 6),
        "combiners": {name: row["top1"] for name, row in ranks["combiners"].items()},
        "per_file": _accuracy(right, clips.groups),
        "per_window": _accuracy(windows.integrated, windows.groups),
        "per_window_before_t_step": _accuracy(windows.alone, windows.groups),
        **_by_class(clips.labels, clips.tops, model.classes),
        "named": float(clips.named.mean()),
        "calibration_error": metrics.calibration_error(clips.confidence, right),
        "confidence_auroc": metrics.ranking_power(clips.confidence, right),
        "reliability": metrics.reliability(clips.confidence, right)[:, :2].tolist(),
        "top_n": ranks,
        **_redundancy(trial, model.features),
        "mislabelled": suspects.mislabelled(clips, model.classes),
        "duplicated": suspects.duplicated(clips),
    }


def _accuracy(right: Bools, groups: Ints) -> dict[str, Any]:
    low, high = metrics.interval(right, groups)
    return {"accuracy": float(right.mean()), "low": low, "high": high, "count": len(right)}


def _by_class(labels: Ints, tops: Ints, classes: tuple[str, ...]) -> dict[str, Any]:
    every = np.arange(len(classes))
    columns = precision_recall_fscore_support(
        labels, tops, labels=every, average=None, zero_division=0
    )
    rows = zip(*(column.tolist() for column in columns), strict=True)
    matrix = confusion_matrix(labels, tops, labels=every) if len(every) > 1 else [[len(labels)]]
    return {
        "macro_f1": float(columns[2][columns[3] > 0].mean()),
        "classes": {
            name: dict(zip(("precision", "recall", "f1", "count"), row, strict=True))
            for name, row in zip(classes, rows, strict=True)
        },
        "confusion": np.asarray(matrix).tolist(),
    }


def _rank_tables(trial: Trial, features: tuple[str, ...]) -> dict[str, dict[str, dict[str, float]]]:
    def hits(scores: Floats) -> Floats:
        return top_n_hits(scores, best_own(scores, trial.clips.own), TOPS)

    members = np.array(list(map(hits, trial.clips.profiles.swapaxes(0, 1))))
    tables = {"features": dict(zip(features, map(by_top, members.mean(axis=1)), strict=True))}
    for (family, name), scores in trial.alternatives.items():
        tables.setdefault(family, {})[name] = by_top(hits(scores).mean(axis=0))
    return tables | {"oracle": {"best feature": by_top(members.max(axis=0).mean(axis=0))}}


def _redundancy(trial: Trial, features: tuple[str, ...]) -> dict[str, Any]:
    """The joint member repeats all the others, so it is left out of the question."""
    profiles, labels, names = trial.sample
    if profiles.shape[2] < 2:
        return {"redundant": {}, "wald": {}, "wald_note": "there is only one class"}
    groups = np.unique(names, return_inverse=True)[1]
    found = find_redundancy(HeldOut(profiles[:, :-1], labels, groups, group_weights(groups)))
    wald = (
        zip(features, found.wald.weights, found.wald.p_values, strict=False) if found.wald else ()
    )
    return {
        "redundant": {
            test: [features[i] for i in which] for test, which in found.by_method.items()
        },
        "wald": {name: {"weight": float(weight), "p": float(p)} for name, weight, p in wald},
        "wald_note": found.note,
    }
