"""Cross-validating by group, or testing a trained model on new recordings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from features.arrays import Ints
from stream_app.errors import StridulaError
from stream_app.evaluation.events import EventScore, detected_events, labelled_events, score_events
from stream_app.evaluation.trial import Trial, try_model
from stream_app.model.inputs import Example
from stream_app.model.model import Model
from stream_app.training.folds import deal_folds
from stream_app.training.learn import Settings, describe, fit
from stream_app.training.table import SYNTHETIC, WindowTable, describe_examples

FOLDS = 5
_SHARE_OF_DESCRIBING = 0.3


@dataclass(frozen=True)
class Validation:
    """`model` is the one tested, or the last fold's."""

    examples: Sequence[Example]
    model: Model
    trial: Trial
    events: EventScore
    folds: int | None


def cross_validate(
    examples: Sequence[Example],
    settings: Settings,
    progress: Callable[[float], None],
    skip: Callable[[str], None],
) -> Validation:
    """Features are computed once. Everything else is fitted anew without each fold."""
    described = describe(
        examples, settings, lambda done: progress(done * _SHARE_OF_DESCRIBING), skip
    )
    table, n_classes = described.table, len(described.classes)
    folds = _folds(examples, table)
    tested = table.original & (table.labels < n_classes)
    numbers = np.unique(folds[tested])
    if len(numbers) < 2:
        raise StridulaError("cross-validation needs labelled recordings in two groups or folds")
    trials, scores = [], []
    for done, fold in enumerate(numbers, 1):
        tried = set(table.groups[folds == fold].tolist())
        takes = [take for take in described.takes if take.group not in tried]
        model, held_out = fit(replace(described, table=table[folds != fold], takes=takes), settings)
        windows = table[tested & (folds == fold)]
        trials.append(try_model(model, windows, held_out))
        scores.append(_event_score(model, examples, windows))
        progress(_SHARE_OF_DESCRIBING + (1 - _SHARE_OF_DESCRIBING) * done / len(numbers))
    return Validation(examples, model, Trial.join(trials), EventScore.total(scores), len(numbers))


def validate_model(
    model: Model,
    examples: Sequence[Example],
    progress: Callable[[float], None],
    skip: Callable[[str], None],
) -> Validation:
    labels = {span.label for example in examples for span in example.spans}
    if foreign := sorted(labels - set(model.classes)):
        raise StridulaError(
            f"the model has no class {', '.join(map(repr, foreign[:5]))}; "
            "spell the labels as `stridula info` does, or leave those recordings out"
        )
    table, _ = describe_examples(
        model.extractor, examples, model.classes, progress, skip, augment=False
    )
    windows = table[table.labels < len(model.classes)]
    if not len(windows):
        raise StridulaError("the recordings have no labels to test against")
    trial = try_model(model, windows, None)
    return Validation(examples, model, trial, _event_score(model, examples, windows), None)


def _folds(examples: Sequence[Example], table: WindowTable) -> Ints:
    """Each row's fold. Synthetic rows are in none, and so are always learned from."""
    real = table.examples != SYNTHETIC
    folds = np.full(len(table), -1)
    if all(example.fold is None for example in examples):
        folds[real] = deal_folds(table.labels[real], table.groups[real], FOLDS)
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
    numbers = np.unique([given[example.group] for example in examples], return_inverse=True)[1]
    folds[real] = numbers[table.examples[real]]
    return folds


def _event_score(model: Model, examples: Sequence[Example], windows: WindowTable) -> EventScore:
    return EventScore.total(
        score_events(detected_events(model, examples[index]), labelled)
        for index in np.unique(windows.examples)
        if (labelled := labelled_events(examples[index]))
    )
