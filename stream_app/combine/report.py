"""The comparison of classifiers and combiners, as data and as text."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from features.arrays import Ints
from stream_app.combine.fitted import check_method
from stream_app.combine.panel import Panel, reads_ranks
from stream_app.errors import InputError
from stream_app.evaluation.comparison import compare_combiners, splits
from stream_app.evaluation.text import best_first, by_top, table
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.linear import AhpAverage
from stream_app.fusion.ranking import find_redundancy, oracle_accuracy, top_n_accuracy
from stream_app.fusion.registry import COMBINERS, MAPPINGS, REDUCTIONS
from stream_app.training.folds import deal_folds

N_FOLDS = 5
MAPPING_CLASSES = 200  # past this, the methods that are quadratic in classes run only on request


def compare(panel: Panel, methods: Sequence[str], coverage: float) -> dict[str, Any]:
    """Cross-validate `methods`, by default all that suit the number of classes."""
    left_out = [] if methods or len(panel.classes) <= MAPPING_CLASSES else list(MAPPINGS)
    methods = methods or [name for name in (*COMBINERS, *REDUCTIONS) if name not in left_out]
    for method in methods:
        check_method(method, panel)
    ranks = panel.held_out("borda")
    folds = _folds(panel, ranks)
    combiners = [name for name in dict.fromkeys(methods) if name in COMBINERS]
    accuracy = compare_combiners(ranks, folds, filter(reads_ranks, combiners))
    if others := [name for name in combiners if not reads_ranks(name)]:
        accuracy |= compare_combiners(panel.held_out("mean"), folds, others)
    singles = top_n_accuracy(ranks.profiles, ranks.labels)
    return {
        "inputs": len(folds),
        "classes": len(panel.classes),
        "folds": len(np.unique(folds)),
        "classifiers": dict(zip(panel.classifiers, map(by_top, singles), strict=True)),
        "combiners": {name: by_top(accuracy[name]) for name in combiners},
        "oracle": by_top(oracle_accuracy(ranks.profiles, ranks.labels)),
        "left_out": left_out,
        "reductions": {
            name: _reduction(name, ranks, folds, coverage) for name in REDUCTIONS if name in methods
        },
        **_weights(ranks, panel.classifiers),
    }


def _folds(panel: Panel, held_out: HeldOut) -> Ints:
    if "fold" in panel.facts:
        return panel.numbered("fold")
    if held_out.groups.max() == 0:
        raise InputError("there is only one input or group; a comparison needs at least two")
    return deal_folds(held_out.labels, held_out.groups, N_FOLDS)


def _reduction(name: str, held_out: HeldOut, folds: Ints, coverage: float) -> dict[str, float]:
    n_left = n_right = 0
    for training, inside in splits(held_out, folds):
        reduction = REDUCTIONS[name].fit(training, coverage=coverage)
        kept = reduction.candidates(held_out.profiles[inside])
        n_left += int(kept.sum())
        n_right += int(kept[np.arange(len(kept)), held_out.labels[inside]].sum())
    return {"classes_left": n_left / len(folds), "true_class_kept": n_right / len(folds)}


def _weights(held_out: HeldOut, names: Sequence[str]) -> dict[str, Any]:
    found, ahp = find_redundancy(held_out), AhpAverage.fit(held_out)
    columns = {"ahp": ahp.weights}
    if wald := found.wald:
        columns |= {"logistic": wald.weights, "wald": wald.statistics, "p": wald.p_values}
    return {
        "weights": {
            name: {column: float(values[index]) for column, values in columns.items()}
            for index, name in enumerate(names)
        },
        "consistency_index": ahp.consistency_index,
        "redundant": {test: [names[i] for i in which] for test, which in found.by_method.items()},
        "wald_note": found.note,
    }


def describe(report: dict[str, Any]) -> Iterator[str]:
    """The lines of the report, best combiner first."""
    width = max(20, *map(len, report["classifiers"]))

    yield f"{report['inputs']:,} inputs, {report['classes']:,} classes, {report['folds']} folds"
    yield from table("Classifier", report["classifiers"], width)
    ranked = best_first(report["combiners"]) | {"(oracle)": report["oracle"]}
    yield from table("Combiner", ranked, width)
    if report["left_out"]:
        yield f"Slow with so many classes; ask with --method: {', '.join(report['left_out'])}"
    if report["reductions"]:
        yield ""
    for name, found in report["reductions"].items():
        left, kept = found["classes_left"], found["true_class_kept"]
        yield f"The {name} leaves {left:.1f} classes on average, the true one for {kept:.1%}."
    yield from table("Weights", report["weights"], width, ".3g")
    yield f"AHP consistency index: {report['consistency_index']:.3f}"
    yield ""
    for test, names in report["redundant"].items():
        yield f"Redundant for {test}: {', '.join(names) or 'none'}"
    if report["wald_note"]:
        yield f"No test for logistic: {report['wald_note']}"
