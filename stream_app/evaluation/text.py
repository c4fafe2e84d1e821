"""The findings of `evaluate`, in sentences and terminal tables."""

from collections.abc import Iterator
from typing import Any

from features.arrays import Floats
from stream_app.fusion.ranking import TOPS

FAMILIES = {
    "features": "Feature alone",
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
_MOST_SUSPECTS = 15

Findings = dict[str, Any]


def method(found: Findings) -> str:
    size = f"{found['per_file']['count']:,} clips in {found['groups']:,} groups"
    way = f"cross-validated over {found['folds']} folds" if found["folds"] else "on a trained model"
    return f"{size}, {len(found['classes'])} classes, {way}"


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
        yield "Event F1", f"{events['f1']:.1%}", remark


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
    width = max(22, *map(len, found["classes"]))
    yield method(found)
    yield ""
    for name, figure, remark in headlines(found):
        yield f"{name:{width}}{figure:>10}  {remark}"
    yield from table("Class", found["classes"], width)
    for family, title in FAMILIES.items():
        yield from table(title, best_first(found["top_n"][family]), width)
    yield ""
    yield redundancy(found)
    for title, items in suspicions(found).items():
        yield f"{title}: {len(items) or 'none'}"
        yield from (f"  {item}" for item in items[:_MOST_SUSPECTS])
        if len(items) > _MOST_SUSPECTS:
            yield "  and more, in --json and --report"


def table(
    title: str, rows: dict[str, dict[str, float]], width: int, style: str = ".1%"
) -> Iterator[str]:
    """A blank line, a header and the rows. Whole numbers are counts."""
    yield ""
    yield title.ljust(width) + "".join(f"{key:>10}" for key in next(iter(rows.values())))
    for name, row in rows.items():
        cells = (f"{value:>10{'' if isinstance(value, int) else style}}" for value in row.values())
        yield name.ljust(width) + "".join(cells)
