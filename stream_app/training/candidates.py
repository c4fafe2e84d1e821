"""What a detector would report in held-out scenes, and which of those reports are right."""

from typing import NamedTuple

import numpy as np

from features.arrays import Bools, Floats, Ints
from stream_app.engine.recorder import WIDENING
from stream_app.training.scenes import Scenes

_LEAST_OVERLAP = 0.35  # of their union, for an event to be a labelled call


class Candidates(NamedTuple):
    """Each one's highest log odds and class, and the class of each label that could be found."""

    odds: Floats
    right: Bools
    labels: Ints
    weights: Floats
    wanted: Floats

    def only(self, rows: Bools) -> Candidates:
        odds, right, labels, weights, wanted = self
        return Candidates(odds[rows], right[rows], labels[rows], weights[rows], wanted)

    def f1(self, thresholds: Floats) -> Floats:
        order = np.argsort(-self.odds)
        reported = np.r_[0, np.cumsum(self.weights[order])]
        found = np.r_[0, np.cumsum((self.weights * self.right)[order])]
        passing = np.searchsorted(-self.odds[order], -thresholds)
        f1: Floats = 2 * found[passing] / (reported[passing] + self.wanted.sum() + 1e-9)
        return f1


class Trial:
    """The `numbers` of some scenes, side by side. `known` is (scenes, classes): which classes the
    finders that judge a scene had met."""

    def __init__(self, scenes: Scenes, numbers: Ints, known: Bools, moment_s: float) -> None:
        lessons, self.lengths = scenes.by_moment, scenes.moments[numbers]
        bags = np.isin(lessons.scenes, numbers)
        self.sizes, self.known = lessons.sizes[bags], known
        self.firsts = np.cumsum(self.sizes) - self.sizes
        self.bag_scenes = np.searchsorted(numbers, lessons.scenes[bags])
        self.targets = np.where(known[self.bag_scenes], lessons.targets[bags], -1)
        self.starts = np.cumsum(self.lengths) - self.lengths
        # However many scenes were made up, they count no more than the recorded ones.
        recorded = numbers < len(scenes.takes)
        self.weights = np.where(
            recorded, 1, np.minimum(recorded.sum() / ((~recorded).sum() or 1), 1)
        )
        calls = [
            (mark.label, *(start + np.clip(np.array(mark[1:3]) / moment_s, 0, length)))
            for place, (start, length) in enumerate(zip(self.starts, self.lengths, strict=True))
            if recorded[place]
            for mark in scenes.takes[numbers[place]].marks
            if not (mark.loose or mark.absent) and known[place, mark.label]
        ]
        self._calls = np.array(calls).reshape(-1, 3)

    def bags(self, odds: Floats) -> Candidates:
        """A class is reported in a bag, or it is not."""
        peaks = np.maximum.reduceat(odds, self.firsts)
        rows, labels = np.nonzero((self.targets >= 0) & (peaks > -6))
        weights = self.weights[self.bag_scenes]
        wanted = weights @ (self.targets > 0)
        right = self.targets[rows, labels] > 0
        return Candidates(peaks[rows, labels], right, labels, weights[rows], wanted)

    def events(self, odds: Floats, lasting: float, lag: float) -> Candidates:
        """Runs of moments with log odds above `lasting`, against the timed labels."""
        labels, moments = np.nonzero(lasting < odds.T)
        wanted = np.bincount(self._calls[:, 0].astype(int), minlength=odds.shape[1]).astype(float)
        if not len(labels):
            return Candidates(np.zeros(0), np.zeros(0, bool), labels, np.zeros(0), wanted)
        places = labels * len(odds) + moments
        firsts = np.flatnonzero((np.diff(places, prepend=-2) > 1) | np.isin(moments, self.starts))
        lengths = np.diff(firsts, append=len(places))
        peaks = np.maximum.reduceat(odds[moments, labels], firsts)
        starts = places[firsts] - lag - WIDENING * lengths
        stops = starts + lengths * (1 + 2 * WIDENING)
        right = np.zeros(len(firsts), bool)
        begins, ends = (self._calls[:, 1:] + self._calls[:, :1] * len(odds)).T
        nearest = np.searchsorted(places[firsts], (begins + ends) / 2) + np.arange(-2, 1)[:, None]
        nearest = nearest.clip(0, len(firsts) - 1)
        shared = np.minimum(ends, stops[nearest]) - np.maximum(begins, starts[nearest])
        overlap = shared / (np.maximum(ends, stops[nearest]) - np.minimum(begins, starts[nearest]))
        best = np.take_along_axis(nearest, overlap.argmax(axis=0)[None], 0)[0]
        right[best[overlap.max(axis=0) >= _LEAST_OVERLAP]] = True
        # Where a class is only tagged, or nothing is known, an event is neither right nor wrong.
        bags = np.searchsorted(self.firsts, moments[firsts], "right") - 1
        targets = self.targets[bags, labels[firsts]]
        judged = right | (targets == 0) | ((targets == 1) & (self.sizes[bags] == 1))
        weights = self.weights[self.bag_scenes[bags]]
        return Candidates(peaks, right, labels[firsts], weights, wanted).only(judged)
