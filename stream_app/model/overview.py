"""What a model is and how far to trust it, in words."""

from dataclasses import asdict
from typing import Any

from stream_app.classifiers.registry import CLASSIFIERS
from stream_app.fusion.registry import COMBINERS
from stream_app.model.model import Model

_WEAK = 0.6


def facts(model: Model) -> dict[str, Any]:
    held_out = sum(row.held_out for row in model.summary)
    classifier = type(model.ensemble.members[0].classifier)
    return {
        "model": model.hash,
        "classes": model.classes,
        "channels": model.channels,
        "rate": model.rate,
        "window_s": model.window_s,
        "hop_s": model.hop_s,
        "features": model.features,
        "classifier": next(name for name, kind in CLASSIFIERS.items() if kind is classifier),
        "fusion": next(name for name, kind in COMBINERS.items() if kind is type(model.combiner)),
        "integration": model.integration,
        "span": model.span,
        "thresholds": dict(zip(model.classes, model.thresholds, strict=True)),
        "held_out_accuracy": sum(row.right for row in model.summary) / held_out
        if held_out
        else None,
        "held_out": [asdict(row) for row in model.summary],
    }


def outline(model: Model) -> str:
    count = len(model.classes)
    source = "sound" if model.is_audio else f"channels {', '.join(model.channels)}"
    if encoder := getattr(model.extractor, "encoder", None):
        source += f" (also through {encoder.place})"
    return (
        f"{count} class{'es' * (count > 1)}, {source} at {model.rate:g} Hz, "
        f"windows of {model.window_s:.3g} s every {model.hop_s:.3g} s"
    )


def held_out_lines(model: Model) -> list[str]:
    tested = [row for row in model.summary if row.held_out]
    right, clips = sum(row.right for row in tested), sum(row.held_out for row in tested)
    lines = []
    if model.normal:
        lines.append(
            f"What departs from {model.classes[model.normal.label]} is an alarm, labelled unknown."
        )
        if drifting := model.normal.drifting:
            lines.append(f"Drift is allowed for in the level of: {', '.join(drifting)}.")
        if len(model.classes) == 1:
            return lines
    if len(model.classes) == 1:
        lines.append(
            "With one class there is no accuracy to measure; add a background class for one."
        )
    elif tested:
        lines.append(f"Held-out accuracy: {right / clips:.1%} ({right} of {clips} clips).")
    if weak := [row for row in tested if row.right < _WEAK * row.held_out]:
        names = ", ".join(f"{row.name} ({row.right}/{row.held_out})" for row in weak)
        lines.append(f"Weak classes, which need more recordings: {names}.")
    if untested := [row.name for row in model.summary if not row.held_out]:
        lines.append(f"Not tested, for lack of a second recording or group: {', '.join(untested)}.")
    return lines


def full_text(model: Model) -> str:
    known = facts(model)
    width = max(len("Class"), *map(len, model.classes))
    rows = [
        f"{row.name:{width}}  {row.groups:6}  {row.clips:5}  "
        f"{f'{row.right}/{row.held_out}' if row.held_out else '-':>14}  "
        f"{threshold if reported else 'background':>10}"
        for row, threshold, reported in zip(
            model.summary, model.thresholds, model.reported, strict=True
        )
    ]
    return "\n".join(
        [
            f"Model {model.hash}: {outline(model)}",
            f"Features: {', '.join(model.features)}",
            f"C-step: {known['classifier']}; D-step: {known['fusion']}; "
            f"T-step: {model.integration} of the last {model.span} windows",
            *held_out_lines(model),
            "",
            f"{'Class':{width}}  Groups  Clips  Held-out right   Threshold",
            *rows,
        ]
    )
