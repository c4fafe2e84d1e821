"""Cross-validating by group, or testing a trained model on new recordings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from features.arrays import Ints
from stream_app.errors import InputError, StridulaError
from stream_app.evaluation.detection import Scored, score
from stream_app.evaluation.listening import listen
from stream_app.evaluation.trial import Trial, try_model
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.registry import COMBINERS, MEMBERSHIP_COMBINERS
from stream_app.model.inputs import Example
from stream_app.model.model import Model
from stream_app.model.overview import fusion_name
from stream_app.training.calibrating import fit_sharpness
from stream_app.training.folds import deal_folds
from stream_app.training.learn import Settings, describe, fit
from stream_app.training.table import SYNTHETIC

FOLDS = 5

type Progress = Callable[[float], None]


@dataclass
class Validation:
    """What each recording gave, with a model that had not learned from it."""

    folds: int | None
    skip: Callable[[str], None]
    recordings: list[Scored] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)

    @property
    def model(self) -> Model:
        """The one tested, or the last fold's."""
        return self.recordings[-1].model

    def test(
        self, model: Model, examples: Sequence[Example], held: HeldOut | None, progress: Progress
    ) -> None:
        """Other combiners are fitted on `held`, the profiles that the model's own learned from."""
        combiners = {fusion_name(model): (model.combiner, model.sharpness)}
        for name, kind in COMBINERS.items():
            if held is not None and name not in combiners:
                fitted = kind.fit(held)
                combiners[name] = (
                    fitted,
                    fit_sharpness(fitted, held) if name in MEMBERSHIP_COMBINERS else 1,
                )
        for done, example in enumerate(examples, 1):
            try:
                hearing = listen(model, example)
                self.recordings.append(score(model, example, hearing))
                self.trials += filter(None, [try_model(model, example, hearing, combiners)])
            except InputError as error:
                self.skip(str(error) if example.name in str(error) else f"{example.name}: {error}")
            progress(done / len(examples))
        if not self.recordings:
            raise StridulaError("none of the recordings could be used")


def cross_validate(
    examples: Sequence[Example],
    settings: Settings,
    progress: Progress,
    skip: Callable[[str], None],
    count: int | None = None,
) -> Validation:
    """Excerpts are picked and described once. Everything else is fitted anew without each fold."""
    folds = _folds(examples, count)
    numbers = np.unique(folds).tolist()
    if len(numbers) < 2:
        raise StridulaError("cross-validation needs labelled recordings in two groups or folds")

    def part(first: float, share: float) -> Progress:
        return lambda done: progress((first + share * done) / (len(numbers) + 0.2))

    described = describe(examples, settings, part(0, 0.2), skip)
    table, validation = described.table, Validation(len(numbers), skip)
    read = set(table.examples.tolist())  # the others were skipped, or only say what is absent
    usable = [n in read or all(span.absent for span in e.spans) for n, e in enumerate(examples)]
    for place, fold in enumerate(numbers):
        if not (tested := np.flatnonzero((folds == fold) & usable).tolist()):
            continue
        rows = (folds[table.examples] != fold) | (table.examples == SYNTHETIC)
        if not (table.learnable & (table.labels < len(described.classes)))[rows].any():
            raise StridulaError("cross-validation needs labelled recordings in two groups or folds")
        takes = [take for take in described.takes if folds[take.example] != fold]
        training = replace(described, table=table[rows], takes=takes)
        model, held = fit(training, settings, part(place + 0.2, 0.8))
        validation.test(model, [examples[n] for n in tested], held, part(place + 1, 0.2))
    return validation


def validate_model(
    model: Model, examples: Sequence[Example], progress: Progress, skip: Callable[[str], None]
) -> Validation:
    """A label is a class of the model's if it differs from it only by case."""
    spelt = {name.casefold(): name for name in model.classes}

    def respelt(example: Example) -> Example:
        spans = (
            s
            if s.label in model.classes
            else replace(s, label=spelt.get(s.label.casefold(), s.label))
            for s in example.spans
        )
        return replace(example, spans=tuple(spans))

    validation = Validation(None, skip)
    validation.test(model, list(map(respelt, examples)), None, progress)
    return validation


def _folds(examples: Sequence[Example], count: int | None) -> Ints:
    """Each example's fold: the manifest's, unless a `count` is given."""
    if count or all(example.fold is None for example in examples):
        pairs = [
            (number, label, example.group)
            for number, example in enumerate(examples)
            for label in {span.label for span in example.spans if not span.absent} or {""}
        ]
        numbers, labels, groups = map(np.array, zip(*pairs, strict=True))
        folds = np.zeros(len(examples), int)
        folds[numbers] = deal_folds(labels, groups, count or FOLDS)
        return folds
    given: dict[str, str] = {}
    for example in examples:
        if example.fold is None:
            raise StridulaError(f"{example.name} has no fold; give every row a fold, or none")
        if given.setdefault(example.group, example.fold) != example.fold:
            raise StridulaError(
                f"{example.name} is in fold {example.fold} and the rest of its group in fold "
                f"{given[example.group]}; keep a group in one fold"
            )
    return np.unique([given[example.group] for example in examples], return_inverse=True)[1]
