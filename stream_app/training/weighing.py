"""A detector's D-step, T-step and threshold, from what its rows said of held-out scenes.

Each value starts from a prior, and moves as far as the number of held-out labels allows.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from features.arrays import Bools, Floats, Ints
from stream_app.fusion.regression import Observations
from stream_app.model.decisions import sigmoid
from stream_app.model.detector import Detector, counted, unusual
from stream_app.temporal.rules import median_in_clips
from stream_app.training.candidates import Candidates, Trial

_WEIGHT_RIDGE = 30.0
_LEAST_SHARE = 0.08  # a finder with less say than this is not worth its time
_MOST_NEGATIVES = 60_000
_LEVELS = np.linspace(-4, 6, 101)
_LASTING_LEVELS = -3, -2, -1.5, -1, -0.5, 0, 1, 2
_SPANS = 1, 3, 5
_THRESHOLD_RANGE = 0.3, 0.9
_PRIOR_SLACK = 2.0  # calls fade in and out, and with less slack they fall into pieces
_PRIOR_PULL = 0.15  # the F1 given up for a squared unit from the priors, if there is one label


class Held(NamedTuple):
    """What a detector is given, for a trial's scenes; and how many groups show each class."""

    rows: list[Floats]
    owners: Ints
    excess: Floats
    groups: Ints


def prior_weights(by_moment: list[bool]) -> Floats:
    """Where some rows follow single moments, those of whole windows only give their setting."""
    weights = np.where(by_moment, 1.0, 0.25)
    weights[-1] /= 2  # the k-NNs take one class to exclude the others
    shares: Floats = weights / weights.sum()
    return shares


def weigh(
    detector: Detector, trial: Trial, held: Held, needed: list[list[int]]
) -> tuple[Detector, Ints]:
    """The detector with templates and weights for the rows that earn a place, and those rows.

    One row of each list in `needed` always stays.
    """
    profiles, excess, outcomes, weights = _observations(trial, held)
    present, absent = (
        np.average(profiles[side], 0, weights[side]) for side in (outcomes, ~outcomes)
    )
    design = np.column_stack([profiles - (present + absent) / 2, -excess, np.ones(len(excess))])
    prior, kept = np.r_[detector.weights, detector.wariness, 0], np.arange(len(present))
    while True:
        columns = np.r_[kept, -2, -1]
        ridge = np.r_[np.full(len(kept) + 1, _WEIGHT_RIDGE), 1e-3]
        values = Observations(design[:, columns], outcomes, weights).fit(ridge, prior[columns])[0]
        shares = values[: len(kept) - 1] / values[:-2].clip(0).sum()
        for rows in needed:
            if len(staying := np.flatnonzero(np.isin(kept, rows))) == 1:
                shares[staying] = np.inf
        if shares.min() >= _LEAST_SHARE:
            break
        kept = np.delete(kept, shares.argmin())
    fitted = replace(
        detector, weights=values[:-2].clip(1e-3), present=present[kept], absent=absent[kept]
    )
    return replace(
        fitted, wariness=max(float(values[-2]), detector.wariness / 2), bias=float(values[-1])
    ), kept


def _observations(trial: Trial, held: Held) -> tuple[Floats, Floats, Bools, Floats]:
    """A profile for each bag and class: all that are present, and a sample of the absent."""
    random = np.random.default_rng(0)
    rows = [
        row if len(row) == len(held.owners) else counted(row, held.owners)[held.owners]
        for row in held.rows
    ]
    rows = [np.maximum.reduceat(row, trial.firsts) for row in rows]
    # Near misses teach the most, so they are the likeliest to be drawn.
    interest = sigmoid(np.mean(rows, axis=0)) * (trial.targets == 0) + 1e-4
    chances = np.where(
        trial.targets > 0, 1, np.minimum(interest * _MOST_NEGATIVES / interest.sum(), 1)
    )
    bags, labels = np.nonzero((trial.targets >= 0) & (random.random(chances.shape) < chances))
    outcomes = trial.targets[bags, labels] > 0
    weights = trial.weights[trial.bag_scenes[bags]] / chances[bags, labels]
    weights *= 3 * held.groups.sum() / weights[outcomes].sum()  # moments of a group are much alike
    excess = np.minimum.reduceat(unusual(held.excess)[held.owners], trial.firsts)
    return np.column_stack([row[bags, labels] for row in rows]), excess[bags], outcomes, weights


def time(
    detector: Detector, trial: Trial, held: Held, span: int | None
) -> tuple[Detector, float, Candidates]:
    """The detector with its T-step and calibrated; its threshold; and what it then reports."""
    odds, fine = (
        detector.fuse(held.rows, held.owners, held.excess),
        len(held.owners) > len(held.excess),
    )
    best = -np.inf
    for tried in (span,) if span else _SPANS if fine else _SPANS[1:2]:
        steady = median_in_clips(odds, trial.lengths, tried)
        for lasting in _LASTING_LEVELS if fine else _LEVELS[:1]:
            found = trial.events(steady, lasting, (tried - 1) / 2) if fine else trial.bags(steady)
            levels = _LEVELS[lasting <= _LEVELS]
            # The peak of F1 is noisy, and where the classes lie far apart it is a plateau.
            merits = np.mean([found.f1(levels + shift) for shift in np.linspace(-0.6, 0.6, 5)], 0)
            doubt = levels**2 / 4 + (levels - lasting - _PRIOR_SLACK) ** 2 * fine
            merits -= _PRIOR_PULL * doubt / np.sqrt(found.wanted.sum() + 1)
            if merits.max() > best:
                best, level = float(merits.max()), levels[merits.argmax()]
                chosen = tried, level - lasting if fine else 0.5, level, found
    tried, slack, level, found = chosen
    design = np.column_stack([found.odds - level, np.ones(len(found.odds))])
    slope, shift = Observations(design, found.right, found.weights).fit(
        np.array([30, 3]), np.array([1, 0])
    )[0]
    slope, threshold = (
        np.clip(slope, 0.5, 1.5),
        round(float(np.clip(sigmoid(shift), *_THRESHOLD_RANGE)), 2),
    )
    detector = replace(
        detector,
        weights=detector.weights * slope,
        wariness=float(detector.wariness * slope),
        bias=float((detector.bias - level) * slope + np.log(threshold / (1 - threshold))),
        span=tried,
        slack=float(slack * slope),
    )
    return detector, threshold, found.only(found.odds >= level)
