"""A multistage system: early stages reduce the class set, the last one ranks what is left.

Each stage sees only the surviving classes (Ho, Hull and Srihari, 1994), so with `run` a costly
classifier need not score the others at all.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from features.arrays import Bools, Floats
from stream_app.errors import InputError
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.logistic import LogisticRanks
from stream_app.fusion.reduction import Reduction, Union
from stream_app.fusion.rows import softmax
from stream_app.fusion.ties import top_choices

# Given a classifier's index and an (inputs, classes) mask, the scores of the masked entries,
# in row-major order.
Scorer = Callable[[int, Bools], Floats]


@dataclass(frozen=True)
class ReducingStage:
    classifiers: tuple[int, ...]
    reduction: Reduction

    def narrow(self, profiles: Floats, alive: Bools) -> Bools:
        """An input that would lose all its classes keeps them instead."""
        kept = alive & self.reduction.candidates(profiles)
        return np.where(kept.any(axis=1, keepdims=True), kept, alive)


@dataclass(frozen=True)
class RankingStage:
    classifiers: tuple[int, ...]
    model: LogisticRanks

    @classmethod
    def fit(cls, held_out: HeldOut, classifiers: Sequence[int], alive: Bools) -> Self:
        profiles = _ask(_reader(held_out.profiles), classifiers, alive)
        return cls(tuple(classifiers), LogisticRanks.fit(replace(held_out, profiles=profiles)))

    def logits(self, score: Scorer, alive: Bools) -> Floats:
        return np.where(alive, self.model.logits(_ask(score, self.classifiers, alive)), -np.inf)


@dataclass(frozen=True)
class Multistage:
    reducing: tuple[ReducingStage, ...]
    last: RankingStage
    last_if_agreed: RankingStage | None

    @classmethod
    def fit(
        cls,
        held_out: HeldOut,
        *,
        stages: Sequence[Sequence[int]] | None = None,
        if_agreed: Sequence[int] | None = None,
        reduction: type[Reduction] = Union,
        coverage: float = 0.99,
    ) -> Self:
        """`stages` lists each stage's classifiers; by default all of them reduce, then all rank.

        `if_agreed` replaces the last stage's classifiers for inputs on which those of the stage
        before it share a top choice.
        """
        n_inputs, n_classifiers, n_classes = held_out.profiles.shape
        stages = stages or [range(n_classifiers)] * 2
        named = [*stages, *([] if if_agreed is None else [if_agreed])]
        if len(stages) < 2 or not all(s and set(s) <= set(range(n_classifiers)) for s in named):
            raise InputError(
                f"give two or more stages, each of classifiers from 0 to {n_classifiers - 1}"
            )
        alive = np.ones((n_inputs, n_classes), bool)
        reducing = []
        for classifiers in stages[:-1]:
            profiles = _ask(_reader(held_out.profiles), classifiers, alive)
            # A true class that is already lost must not stretch the later thresholds.
            in_reach = alive[np.arange(n_inputs), held_out.labels]
            examples = replace(held_out, profiles=profiles, weights=held_out.weights * in_reach)
            stage = ReducingStage(tuple(classifiers), reduction.fit(examples, coverage=coverage))
            alive = stage.narrow(profiles, alive)
            reducing.append(stage)
        return cls(
            tuple(reducing),
            RankingStage.fit(held_out, stages[-1], alive),
            None if if_agreed is None else RankingStage.fit(held_out, if_agreed, alive),
        )

    def fuse(self, profiles: Floats) -> Floats:
        return self.run(_reader(profiles), len(profiles), profiles.shape[2])

    def run(self, score: Scorer, n_inputs: int, n_classes: int) -> Floats:
        """Return memberships, asking `score` only for the entries that each stage needs."""
        alive = np.ones((n_inputs, n_classes), bool)
        for stage in self.reducing:
            profiles = _ask(score, stage.classifiers, alive)
            alive = stage.narrow(profiles, alive)
        if self.last_if_agreed is None:
            return softmax(self.last.logits(score, alive))
        choices = top_choices(profiles)
        agreed = np.all((choices == choices[:, :1]) & (choices >= 0), axis=1, keepdims=True)
        easy = self.last_if_agreed.logits(score, alive & agreed)
        return softmax(np.where(agreed, easy, self.last.logits(score, alive & ~agreed)))


def _reader(profiles: Floats) -> Scorer:
    return lambda classifier, wanted: profiles[:, classifier][wanted]


def _ask(score: Scorer, classifiers: Sequence[int], alive: Bools) -> Floats:
    """The classifiers' profiles, with the classes that are out tied in last place."""
    profiles = np.full((len(alive), len(classifiers), alive.shape[1]), -np.inf)
    for place, classifier in enumerate(classifiers):
        profiles[:, place][alive] = np.maximum(score(classifier, alive), np.finfo(float).min)
    return profiles
