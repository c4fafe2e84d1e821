"""Fitting what comes after the D-step, on held-out windows only.

Each value starts from a prior and moves as far as the number of held-out groups allows, so a
class with one recording still gets a sensible one.
"""

from dataclasses import replace

import numpy as np

from features.arrays import Bools, Floats, Ints
from stream_app.fusion.combiner import Combiner, HeldOut
from stream_app.fusion.regression import Observations
from stream_app.model.decisions import Calibration, Familiarity, logit
from stream_app.model.model import Model, sharpened
from stream_app.temporal.rules import integrated, sum_by, sum_in_clips
from stream_app.training.fitting import OutOfFold
from stream_app.training.table import WindowTable

PRIOR_CALIBRATION = Calibration(intercept=0.0, membership_slope=0.75, excess_slope=0.0, limit=1.75)
_CALIBRATION_RIDGE = np.array([1.0, 30.0, 8.0])  # few groups can tell the level, but not the slopes
PRIOR_THRESHOLD = 0.3
_THRESHOLD_RANGE = (0.2, 0.5)
_PRIOR_STRANGENESS = (-7.0, 1.3)
_LEAST_STRANGENESS = -8.0
_PRIOR_GROUPS = 3
_CRISP_ODDS = np.geomspace(2, 40, 16)  # log odds given to a unanimous profile
_PRIOR_CRISP_ODDS = 7.0
_AVERAGING_GAIN = 1.3  # what suits one window is too timid once the T-step has averaged several


def group_weights(groups: Ints) -> Floats:
    """Weights that add up to 1 in each group."""
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    weights: Floats = 1 / sizes[members]
    return weights


def fit_sharpness(combiner: Combiner, held_out: HeldOut) -> float:
    _, members, classes = held_out.profiles.shape
    unanimous = np.repeat(np.eye(classes)[:32, None], members, axis=1)
    logs = np.sort(np.log(combiner.fuse(unanimous) + 1e-4))
    lead = max(float(np.median(logs[:, -1] - logs[:, -2])), 1e-9)
    step = len(held_out.labels) // 4000 + 1
    rows = slice(None, None, step)
    fused, labels = combiner.fuse(held_out.profiles[rows]), held_out.labels[rows]
    weights = held_out.weights[rows] * step

    def loss(odds: float) -> float:
        chances = sharpened(fused, odds / lead)[np.arange(len(labels)), labels]
        return float(
            _PRIOR_GROUPS * np.log(odds / _PRIOR_CRISP_ODDS) ** 2 - weights @ np.log(chances + 1e-3)
        )

    return float(_AVERAGING_GAIN * min(_CRISP_ODDS, key=loss) / lead)


def fit_familiarity(held: OutOfFold, n_classes: int) -> Familiarity:
    rows = held.table.learnable & (held.table.labels < n_classes)
    labels, values = held.table.labels[rows], held.strangeness[rows]
    weights = group_weights(held.table.groups[rows] * n_classes + labels)
    prior_centre, prior_spread = _PRIOR_STRANGENESS
    overall = (weights @ values + prior_centre) / (weights.sum() + 1)
    counts = np.bincount(labels, weights, n_classes) + _PRIOR_GROUPS
    centres = (np.bincount(labels, weights * values, n_classes) + _PRIOR_GROUPS * overall) / counts
    squares = weights @ (values - centres[labels]) ** 2 + _PRIOR_GROUPS * prior_spread**2
    spread = float(np.sqrt(squares / (weights.sum() + _PRIOR_GROUPS)))
    # Examples that are all alike mostly share a recorder or a place, which the next one will not.
    # And a class that the model hardly knows must not take in every strange sound.
    centres = np.maximum(np.minimum(centres, np.median(centres) + spread / 4), _LEAST_STRANGENESS)
    return Familiarity(centres, min(spread, prior_spread))


def calibrated(model: Model, table: WindowTable, evidence: Floats) -> Model:
    """The model with confidences and thresholds that fit these held-out original windows."""
    clips, first_rows = table.clips(), np.unique(table.clips(), return_index=True)[1]
    recent = sum_in_clips(evidence, clips, model.span)[table.learnable]
    windows, files = table[table.learnable], table[first_rows]
    model = replace(
        model,
        window_calibration=_fit_calibration(model, recent, windows),
        file_calibration=_fit_calibration(model, sum_by(evidence, clips), files),
    )
    decisions = model.decide(recent, model.window_calibration)
    right = decisions.top == windows.labels
    thresholds = [
        _threshold(decisions.confidence, right & (windows.labels == label), windows.groups)
        for label in range(len(model.classes))
    ]
    return replace(model, thresholds=tuple(thresholds))


def _fit_calibration(model: Model, evidence: Floats, table: WindowTable) -> Calibration:
    """Logistic regression of the top class's being right."""
    with_rest, excess = integrated(evidence, model.integration)
    memberships = with_rest[:, :-1]
    right = memberships.argmax(axis=1) == table.labels
    inputs = np.column_stack([np.ones(len(right)), logit(memberships.max(axis=1)), excess])
    weights = group_weights(table.groups * len(model.classes) + table.labels)
    prior = PRIOR_CALIBRATION
    start = np.array([prior.intercept, prior.membership_slope, prior.excess_slope])
    values = Observations(inputs, right, weights).fit(_CALIBRATION_RIDGE, start).coefficients
    # More membership or more familiarity must never mean less confidence.
    return Calibration(
        float(values[0]), max(float(values[1]), 0.5), min(float(values[2]), 0), prior.limit
    )


def _threshold(confidences: Floats, right: Bools, groups: Ints) -> float:
    """Low enough to keep nine in ten of the class's right decisions."""
    count = len(np.unique(groups[right]))
    wanted = float(np.quantile(confidences[right], 0.1)) if count else PRIOR_THRESHOLD
    wanted = float(np.clip(wanted, *_THRESHOLD_RANGE))
    return round((count * wanted + _PRIOR_GROUPS * PRIOR_THRESHOLD) / (count + _PRIOR_GROUPS), 2)
