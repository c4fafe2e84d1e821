"""The detections at every threshold at once, for a model and for variants of its detector."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from features.arrays import Floats, Ints
from stream_app.engine.recorder import MOST_WIDENING, WIDENING
from stream_app.evaluation.listening import Hearing
from stream_app.model.decisions import logit, sigmoid
from stream_app.model.detector import NEVER
from stream_app.model.model import Model
from stream_app.temporal.rules import median_in_clips, sum_in_clips

THRESHOLDS = np.unique(sigmoid(np.arange(-3, 7, 0.25)).round(3))
AS_TRAINED = "as trained"


def variants(model: Model, hearing: Hearing) -> Iterator[tuple[str, Floats]]:
    """Yield names, and confidences as (moments, classes). The model's own come first."""
    detector, findings = model.detector, hearing.assessment.findings
    if not (detector and findings):
        evidence = sum_in_clips(hearing.assessment.evidence, hearing.runs, model.span)
        decided = model.decide(evidence, model.window_calibration)
        on_top = decided.top[:, None] == np.arange(len(model.classes))
        yield AS_TRAINED, decided.confidences * on_top
        return
    weights, rows = detector.weights, np.eye(len(detector.rows))
    changed = {AS_TRAINED: detector}
    for name, row in zip(detector.rows, rows, strict=True):
        rest = weights * (1 - row)
        changed[f"only {name}"] = replace(detector, weights=row * weights.sum())
        changed[f"without {name}"] = replace(detector, weights=rest * weights.sum() / rest.sum())
    changed["a plain mean as D-step"] = replace(
        detector, weights=np.full(len(rows), weights.mean()), wariness=0
    )
    other = ("without the T-step", 1) if detector.span > 1 else ("with a T-step of 3", 3)
    changed[other[0]] = replace(detector, span=other[1])
    excess, sizes = (
        model.named_odds(hearing.assessment)[1],
        np.bincount(hearing.runs[hearing.owners]),
    )
    for name, variant in changed.items():
        heard = findings.rows
        if name.startswith("only"):  # alone, a row of whole windows must speak for a class too
            heard = [row[findings.owners] if len(row) == len(excess) else row for row in heard]
        odds = np.where(findings.odds == NEVER, NEVER, variant.fuse(heard, findings.owners, excess))
        steady = median_in_clips(odds, sizes, variant.span)
        # Events are moved back by the lag of the model's own T-step, so the others get that lag.
        places = np.arange(len(odds)) + (variant.span - detector.span) // 2
        yield name, sigmoid(steady[places.clip(0, len(odds) - 1)])


def events_at_thresholds(model: Model, hearing: Hearing, track: Floats) -> tuple[Floats, Ints]:
    """From one class's confidences: (events, 2) in seconds, and each one's place in `THRESHOLDS`.

    With a detector these are the engine's events. Without one the engine drops a few brief ones.
    """
    detector, fine = model.detector, model.extractor.moments > 1
    lasting = sigmoid(logit(THRESHOLDS) - detector.slack) if detector else THRESHOLDS
    edges = np.diff(track >= lasting[:, None], prepend=False, append=False)
    trials, bounds = (places.reshape(-1, 2) for places in np.nonzero(edges))
    sure = np.maximum.reduceat(np.append(track, 0), bounds.ravel())[::2] >= THRESHOLDS[trials[:, 0]]
    bounds, moment_s = bounds[sure], model.hop_s / model.extractor.moments
    lag = (detector.span - 1) / 2 if detector else model.span // 2 * (not model.normal)
    wider = 0.5 + np.minimum(WIDENING * np.diff(bounds), MOST_WIDENING) * fine
    events = hearing.middles_s[bounds - np.arange(2)] + (wider * [-1, 1] - lag) * moment_s
    events[bounds == 0], events[bounds == len(track)] = 0, np.inf
    events[:, 1] = np.maximum(events[:, 1], events[:, 0].clip(0) + moment_s)
    return events.clip(0, hearing.extents.max()), trials[sure, 0]
