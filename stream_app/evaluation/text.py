"""The findings of `evaluate`, in sentences and terminal tables."""

import shlex
from collections.abc import Iterator
from typing import Any

from features.arrays import Floats
from stream_app.fusion.ranking import TOPS
from stream_app.model.results import UNKNOWN

FAMILIES = {
    "features": "k-NN alone",
    "combiners": "Combiner (D-step)",
    "integration": "T-step rule",
    "orders": "Order of the steps",
    "oracle": "Oracle",
}
_ACCURACIES = {
    "per_file": "Accuracy per file",
    "per_window": "Per window",
    "per_window_before_t_step": "Before the T-step",
}
_MOST_SUSPECTS = 8
_VERDICTS = {
    "too few to tell": "Too few detections or groups to show it",
    "not reached": "The precision was not reached",
    "no labels": "Without a label to judge by",
}

type Findings = dict[str, Any]
type Rows = list[tuple[str, ...]]


def method(found: Findings) -> str:
    size = f"{found['recordings']:,} recordings in {found['groups']:,} groups"
    way = f"cross-validated over {found['folds']} folds" if found["folds"] else "on a trained model"
    if not found["other_labels"]:
        return f"{size}, {way}."
    role = "faults" if UNKNOWN in found["detection"]["classes"] else "none of its classes"
    others = _few(found["other_labels"])
    return f"{size}, {way}. It lacks these labels, which count as {role}: {others}."


def _few(names: list[str]) -> str:
    return ", ".join(names[:20]) + f" and {len(names) - 20} more" * (len(names) > 20)


def _shown(value: float | None, style: str = ".1%") -> str:
    return "-" if value is None else format(value, style)


def _precision(row: Findings) -> tuple[str, str]:
    low, high = row["precision_interval"]
    return _shown(row["precision"]), f"{low:.0%} to {high:.0%}" if row["precision"] else "-"


def class_name(label: str) -> str:
    return "(alarms)" if label == UNKNOWN else label


def detection_tables(found: Findings) -> dict[str, Rows]:
    """By title; the first row of each is its header."""
    detection = found["detection"]
    classes = [*detection["classes"].items(), ("All classes", detection["all"])]
    tables: dict[str, Rows] = {
        f"Detections in {detection['all']['hours'] * 60:,.1f} minutes": [
            ("Class", "Labels", "Precision", "95% interval", "Recall", "False an hour"),
            *(
                (
                    class_name(name),
                    str(row["labelled"]),
                    *_precision(row),
                    _shown(row["recall"]),
                    _shown(row["false_per_hour"], ",.1f"),
                )
                for name, row in classes
            ),
        ]
    }
    if detection["steps"]:
        tables["What each row and step of the detector adds"] = [
            ("Detector", "Best F1", "Change", "Labels"),
            *(
                (name, f"{row['f1']:.1%}", f"{row['change']:+.1%}", str(row["labelled"]))
                for name, row in detection["steps"].items()
            ),
        ]
    if "thresholds" in found:
        tables[f"Thresholds for a precision of {found['precision']:g}"] = [
            (
                "Class",
                "Threshold",
                "Precision",
                "95% interval",
                "Recall",
                "Recall before",
                "Verdict",
            ),
            *(
                (
                    name,
                    f"{row['threshold']:g}",
                    *_precision(row),
                    _shown(row["recall"]),
                    _shown(detection["classes"][name]["recall"]),
                    row["verdict"],
                )
                for name, row in found["thresholds"].items()
            ),
        ]
    return tables


def advice(found: Findings) -> Iterator[str]:
    """Where the wanted precision is in doubt, and the options that set the thresholds."""
    rows = found.get("thresholds", {})
    for verdict, words in _VERDICTS.items():
        if names := [name for name, row in rows.items() if row["verdict"] == verdict]:
            yield f"{words}: {_few(names)}."
    if rows:
        yield "Store the thresholds with -o MODEL, or give these options to any command:"
        yield " ".join(
            f"--threshold {shlex.quote(f'{n}={r["threshold"]:g}')}" for n, r in rows.items()
        )


def mistakes(found: Findings) -> dict[str, list[str]]:
    return {
        title: [
            f"{one['recording']} at {one['start_s']:g} to {one['end_s']:g} s: "
            f"{class_name(one['label'])} ({one['confidence']:.2f})"
            for one in found["detection"][key]
        ]
        for key, title in (("misses", "Worst misses"), ("false_alarms", "Worst false alarms"))
    }


def headlines(found: Findings) -> Iterator[tuple[str, str, str]]:
    """A name, a figure and a remark."""
    for key, name in _ACCURACIES.items():
        figure = found[key]
        remark = f"95% interval {figure['low']:.1%} to {figure['high']:.1%}"
        yield name, f"{figure['accuracy']:.1%}", remark
    yield "Macro-F1", f"{found['macro_f1']:.1%}", "every class counts alike"
    yield "Given a label", f"{found['named']:.1%}", "the rest are unknown"
    power = found["confidence_auroc"]
    remark = "" if power is None else f"AUROC of right against wrong {power:.2f}"
    yield "Calibration error", f"{found['calibration_error']:.3f}", remark
    if events := found["events"]:
        remark = f"precision {events['precision']:.1%}, recall {events['recall']:.1%}"
        yield "Event F1, exact times", f"{events['f1']:.1%}", remark


def redundancy(found: Findings) -> str:
    if "logistic" not in found["redundant"]:
        return f"No test of redundant features: {found['wald_note']}."
    names = ", ".join(found["redundant"]["logistic"]) or "none"
    return f"Features that add nothing to the others (Wald test): {names}."


def suspicions(found: Findings) -> dict[str, list[str]]:
    twins = []
    for pair in found["duplicated"]:
        faults = {"different labels": pair["same_label"], "different groups": pair["same_group"]}
        remark = ", ".join(fault for fault, same in faults.items() if not same)
        twins.append(" and ".join(pair["recordings"]) + (f" ({remark})" if remark else ""))
    return {
        "May be mislabelled": [
            f"{clip['recording']}: labelled {clip['label']}, seems {clip['seems']} "
            f"({clip['confidence']:.2f})"
            for clip in found["mislabelled"]
        ],
        "Look like duplicates": twins,
    }


def by_top(accuracy: Floats) -> dict[str, float]:
    return {f"top{top}": round(float(share), 6) for top, share in zip(TOPS, accuracy, strict=True)}


def best_first(rows: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    return dict(sorted(rows.items(), key=lambda item: -item[1]["top1"]))


def lines(found: Findings) -> Iterator[str]:
    """What most users came for is last, where a terminal leaves it in view."""
    yield method(found)
    lists = mistakes(found)
    if "accuracy" in found:
        width = max(22, *map(len, found["classes"]))
        yield "\nNaming clips by the k-NNs alone"
        for family, title in FAMILIES.items():
            yield from table(title, best_first(found["top_n"][family]), width)
        yield f"\n{redundancy(found)}\n\nNaming {found['per_file']['count']:,} clips\n"
        for name, figure, remark in headlines(found):
            yield f"{name:{width}}{figure:>10}  {remark}"
        yield from table("Class", found["classes"], width)
        lists = suspicions(found) | lists
    yield ""
    for title, items in lists.items():
        yield f"{title}:{'' if items else ' none'}"
        yield from (f"  {item}" for item in items[:_MOST_SUSPECTS])
        if len(items) > _MOST_SUSPECTS:
            yield "  and more, in --json and --report"
    for title, rows in detection_tables(found).items():
        yield f"\n{title}\n"
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        for name, *cells in rows:
            yield "  ".join([name.ljust(first), *map(str.rjust, cells, widths, strict=True)])
    yield from (f"\n{line}" for line in advice(found))


def table(
    title: str, rows: dict[str, dict[str, float]], width: int, style: str = ".1%"
) -> Iterator[str]:
    """A blank line, a header and the rows. Whole numbers are counts."""
    yield ""
    yield title.ljust(width) + "".join(f"{key:>10}" for key in next(iter(rows.values())))
    for name, row in rows.items():
        cells = (f"{value:>10{'' if isinstance(value, int) else style}}" for value in row.values())
        yield name.ljust(width) + "".join(cells)
