"""What a recording's labels say of each class, and which detections they bear out."""

from typing import NamedTuple

import numpy as np

from features.arrays import Bools, Floats, Ints
from stream_app.evaluation.events import matches
from stream_app.model.inputs import Example, Span, is_background
from stream_app.model.model import Model
from stream_app.model.normal import is_normal
from stream_app.model.results import UNKNOWN
from stream_app.training.takes import LONGEST_CALL_S, LONGEST_SONG_S

LEAST_OVERLAP = 0.3  # of their union, for a detection to be a labelled call
_SHORTEST_S = 1e-3  # a point label is given this length


class Outcome(NamedTuple):
    """`found` is (trials, labels), `false` marks detections, and `wrong` counts for each trial."""

    found: Bools
    false: Bools
    wrong: Ints


class Truth(NamedTuple):
    """One class in one recording. `labels` and `judged` are (stretches, 2), in seconds.

    Labels that are `calls` need a detection each, with their times. The others only say that the
    class is somewhere in there. Outside what is `judged`, nothing is known of the class. In a
    `tagged` recording a class is right once, so it is wrong once at most.
    """

    labels: Floats
    calls: Bools
    judged: Floats
    tagged: bool
    grace_s: float

    def check(self, events: Floats, trials: Ints, count: int = 1) -> Outcome:
        """Judge `count` sets of detections at once; `trials` says which set each is in."""
        calls, loose = np.flatnonzero(self.calls), self.labels[~self.calls]
        found = np.zeros((count, len(self.labels)), bool)
        hits = matches(events, self.labels[calls], LEAST_OVERLAP)
        found[trials[hits >= 0], calls[hits[hits >= 0]]] = True
        matched = found.sum(axis=1)

        # An alarm that never ends touches every fault, so most of a detection must lie in labels.
        lengths, inside = events[:, 1] - events[:, 0], covered(events, loose)
        within = (inside > 0) & (lengths - inside <= np.maximum(lengths / 2, self.grace_s))
        if within.any():
            shifts = np.arange(count)[:, None] * 2 * max(events.max(), loose.max())
            apart = (loose + shifts[:, None]).reshape(-1, 2), (events + shifts[trials])[within]
            found[:, ~self.calls] = covered(*apart).reshape(count, -1) > 0

        open_to_doubt = ~within & (covered(events, self.judged) >= lengths / 2)
        false = open_to_doubt & (covered(events, self.labels[calls]) == 0)
        wrong = np.bincount(trials[open_to_doubt | (hits >= 0)], minlength=count) - matched
        return Outcome(found, false, np.minimum(wrong, 1) if self.tagged else wrong)


def covered(stretches: Floats, others: Floats) -> Floats:
    """How many seconds of each stretch lie in any of the others."""
    if not len(others):
        return np.zeros(len(stretches))
    order = np.argsort(edges := others.ravel())
    inside = np.cumsum(1 - 2 * (order % 2))[:-1] > 0
    so_far = np.append(0, np.cumsum(np.diff(edges[order]) * inside))
    starts, ends = np.interp(stretches, edges[order], so_far).T
    return np.asarray(ends - starts)


def truths(model: Model, example: Example, length_s: float) -> dict[str, Truth]:
    """For each class that the model has detections of. Its alarms are the class `unknown`."""

    def times(spans: list[Span]) -> Floats:
        pairs = [(s.start_s or 0, length_s if s.end_s is None else s.end_s) for s in spans]
        return np.array([(a, max(b, a + _SHORTEST_S)) for a, b in pairs], float).reshape(-1, 2)

    marked = [span for span in example.spans if not span.absent]
    normal = model.classes[model.normal.label] if model.normal else None
    tagged = any(
        s.start_s is None and s.label != normal and not is_background(s.label) for s in marked
    )
    # As in training: unmarked sound is a negative, unless the labels only say what is absent.
    whole = [Span("")] if model.is_audio and (marked or not example.spans) else marked
    longest_s = LONGEST_SONG_S if model.extractor.moments > 1 else LONGEST_CALL_S

    def truth(own: list[Span], judged: list[Span]) -> Truth:
        labels = times(own)
        calls = np.array([model.is_audio and span.start_s is not None for span in own], bool)
        calls &= labels[:, 1] - labels[:, 0] <= longest_s
        return Truth(labels, calls, times(judged), tagged, 2 * model.window_s)

    found = {
        name: truth(
            [span for span in marked if span.label == name],
            whole + [span for span in example.spans if span.absent and span.label == name],
        )
        for name in model.classes
        if not (is_background(name) or (model.normal and is_normal(name)))
    }
    if model.normal:
        faults = [span for span in marked if span.label not in model.classes]
        well = [span for span in marked if span.label == normal]
        found[UNKNOWN] = truth(faults, faults + well)
    return found
