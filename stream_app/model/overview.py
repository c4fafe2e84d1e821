"""What a model is and how far to trust it, in words."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from stream_app.classifiers.registry import CLASSIFIERS
from stream_app.fusion.registry import COMBINERS
from stream_app.model.inputs import Example, Readings, is_background
from stream_app.model.model import ClassSummary, Model

_WEAK = 0.6
_FEWEST_CLIPS, _FEWEST_CALLS, _FEWEST_GROUPS = 5, 20, 3
_LEAST_UNMARKED = 0.1  # of a recording with timed labels, to count as the site's own sound


def fusion_name(model: Model) -> str:
    return next(name for name, kind in COMBINERS.items() if kind is type(model.combiner))


def _counts_calls(model: Model) -> bool:
    return model.extractor.moments > 1


def _tested(model: Model) -> list[ClassSummary]:
    """Background has clips to be named, but no calls to be found."""
    rows = (row for row in model.summary if row.held_out)
    return [row for row in rows if not (_counts_calls(model) and is_background(row.name))]


def facts(model: Model) -> dict[str, Any]:
    held_out = sum(row.held_out for row in _tested(model))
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
        "fusion": fusion_name(model),
        "detector": model.shares if model.detector else None,
        "integration": model.integration,
        "span": model.span,
        "thresholds": dict(zip(model.classes, model.thresholds, strict=True)),
        "held_out_accuracy": sum(row.right for row in _tested(model)) / held_out
        if held_out
        else None,
        "held_out_counts": "calls" if _counts_calls(model) else "clips",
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
    tested, calls = _tested(model), _counts_calls(model)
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
    if calls and tested:
        lines.append(
            f"Held-out calls found: {right / clips:.1%} ({right} of {clips}). "
            "`stridula evaluate` also counts the false detections."
        )
    elif len(model.classes) == 1 and not calls:
        lines.append(
            "With one class there is no accuracy to measure; add a background class for one."
        )
    elif tested:
        lines.append(f"Held-out accuracy: {right / clips:.1%} ({right} of {clips} clips).")
    if weak := [row for row in tested if row.right < _WEAK * row.held_out]:
        names = ", ".join(f"{row.name} ({row.right}/{row.held_out})" for row in weak)
        lines.append(f"Weak classes, which need more recordings: {names}.")
    if untested := [row.name for row in model.summary if not row.held_out]:
        lack = "timed labels in a second" if calls else "a second"
        lines.append(f"Not tested, for lack of {lack} recording or group: {', '.join(untested)}.")
    fewest, unit = (_FEWEST_CALLS, "calls") if calls else (_FEWEST_CLIPS, "clips")
    if few := [
        f"{row.name} ({row.clips} from {row.groups})"
        for row in model.summary
        if (row.clips < fewest or row.groups < _FEWEST_GROUPS) and not is_background(row.name)
    ]:
        lines.append(
            f"Too few examples, under {fewest} {unit} from {_FEWEST_GROUPS} recordings or groups: "
            f"{', '.join(few)}."
        )
    return lines


def lacks_site(examples: Sequence[Example]) -> bool:
    """Whether all the sound is labelled as some class, which leaves only those as negatives."""
    for example in examples:
        if isinstance(example.source, Readings):
            return False
        length_s = example.source.frames / example.source.rate
        marked_s = sum(
            length_s if span.end_s is None else span.end_s - (span.start_s or 0)
            for span in example.spans
            if not (span.absent or is_background(span.label))
        )
        if marked_s < (1 - _LEAST_UNMARKED) * length_s:
            return False
    return True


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
    steps = [f"T-step: {model.integration} of the last {model.span} windows"]
    if detector := model.detector:
        shares = ", ".join(f"{name} {share:.0%}" for name, share in model.shares.items())
        moment_s = model.hop_s / model.extractor.moments
        steps = [
            f"T-step: {model.integration} over a file",
            f"Detector's rows: {shares}",
            f"Detector's T-step: median of the last {detector.span} × {moment_s:.3g} s",
        ]
    heading = "Held-out found" if _counts_calls(model) else "Held-out right"
    return "\n".join(
        [
            f"Model {model.hash}: {outline(model)}",
            f"Features: {', '.join(model.features)}",
            f"C-step: {known['classifier']}; D-step: {known['fusion']}; {steps[0]}",
            *steps[1:],
            *held_out_lines(model),
            "",
            f"{'Class':{width}}  Groups  Clips  {heading}   Threshold",
            *rows,
        ]
    )
