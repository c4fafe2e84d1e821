"""Everything that `evaluate` reports, as plain data."""

from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from features.arrays import Bools, Ints
from stream_app.evaluation import metrics, suspects
from stream_app.evaluation.text import by_top
from stream_app.evaluation.trial import Trial
from stream_app.evaluation.validation import Validation
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.ranking import find_redundancy, oracle_accuracy, top_n_accuracy
from stream_app.model.overview import facts
from stream_app.training.calibrating import group_weights


def findings(validation: Validation) -> dict[str, Any]:
    model, trial, examples = validation.model, validation.trial, validation.examples
    clips, windows = trial.clips, trial.windows
    tops = clips.memberships.argmax(axis=1)
    right = tops == clips.labels
    ranks = _rank_tables(trial, model.features)
    return {
        "accuracy": round(float(right.mean()), 6),
        "combiners": {name: row["top1"] for name, row in ranks["combiners"].items()},
        "fusion": facts(model)["fusion"],
        "folds": validation.folds,
        "groups": len(np.unique(clips.groups)),
        "per_file": _accuracy(right, clips.groups),
        "per_window": _accuracy(windows.integrated == windows.labels, windows.groups),
        "per_window_before_t_step": _accuracy(windows.alone == windows.labels, windows.groups),
        **_by_class(clips.labels, tops, model.classes),
        "named": float(clips.named.mean()),
        "calibration_error": metrics.calibration_error(clips.confidence, right),
        "confidence_auroc": metrics.ranking_power(clips.confidence, right),
        "reliability": metrics.reliability(clips.confidence, right)[:, :2].tolist(),
        "events": validation.events.figures() if validation.events.labelled else None,
        "top_n": ranks,
        **_redundancy(trial, model.features),
        "mislabelled": suspects.mislabelled(clips, examples, model.classes),
        "duplicated": suspects.duplicated(clips, examples),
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
    profiles, labels = trial.clips.profiles, trial.clips.labels
    tables = {
        "features": dict(zip(features, map(by_top, top_n_accuracy(profiles, labels)), strict=True))
    }
    for (family, name), scores in trial.alternatives.items():
        tables.setdefault(family, {})[name] = by_top(top_n_accuracy(scores, labels))
    return tables | {"oracle": {"best feature": by_top(oracle_accuracy(profiles, labels))}}


def _redundancy(trial: Trial, features: tuple[str, ...]) -> dict[str, Any]:
    """The joint member repeats all the others, so it is left out of the question."""
    windows = trial.windows
    if windows.profiles.shape[2] < 2:
        return {"redundant": {}, "wald": {}, "wald_note": "there is only one class"}
    weights = group_weights(windows.groups)
    found = find_redundancy(
        HeldOut(windows.profiles[:, :-1], windows.labels, windows.groups, weights)
    )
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
