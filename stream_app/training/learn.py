"""From labelled examples to a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import NoReturn

import numpy as np

from features.arrays import Floats
from features.audio.extractor import AudioExtractor
from features.extractor import Extractor
from stream_app.classifiers.registry import CLASSIFIERS, DEFAULT_CLASSIFIER
from stream_app.errors import InputError, StridulaError
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.registry import COMBINERS, DEFAULT_COMBINER, MEMBERSHIP_COMBINERS
from stream_app.model.encoders import open_encoder
from stream_app.model.inputs import Example, is_background
from stream_app.model.model import ClassSummary, Model
from stream_app.temporal.rules import DEFAULT_RULE, RULES, sum_by
from stream_app.training import calibrating
from stream_app.training.design import design_extractor
from stream_app.training.detecting import with_detector
from stream_app.training.fitting import OutOfFold, fit_ensemble, out_of_fold
from stream_app.training.mixing import Take
from stream_app.training.normality import with_normal
from stream_app.training.table import WindowTable, describe_examples

MOST_CLASSES = 500
_WINDOW_RANGE_S = (0.002, 3600)
_LONGEST_SPAN = 101
_SHARE_OF_DESCRIBING = 0.2


@dataclass(frozen=True)
class Settings:
    """`window_s` and `span`, the K of the T-step, follow the labels unless they are given."""

    classifier: str = DEFAULT_CLASSIFIER
    fusion: str = DEFAULT_COMBINER
    integration: str = DEFAULT_RULE
    window_s: float | None = None
    span: int | None = None
    encoder: str | PathLike[str] | None = None
    encoder_rate: float | None = None

    def __post_init__(self) -> None:
        choices = {"classifier": CLASSIFIERS, "fusion": MEMBERSHIP_COMBINERS, "integration": RULES}
        for setting, names in choices.items():
            if (name := getattr(self, setting)) not in names:
                raise StridulaError(
                    f"there is no {setting} {name!r}; choose from {', '.join(names)}"
                )
        shortest, longest = _WINDOW_RANGE_S
        if self.window_s is not None and not shortest <= self.window_s <= longest:
            raise StridulaError(f"the window must last from {shortest} to {longest} seconds")
        if self.span is not None and not 1 <= self.span <= _LONGEST_SPAN:
            raise StridulaError(f"the T-step must span from 1 to {_LONGEST_SPAN} windows")


@dataclass(frozen=True)
class TrainingSet:
    classes: tuple[str, ...]
    extractor: Extractor
    table: WindowTable
    takes: Sequence[Take]


def refuse(message: str) -> NoReturn:
    raise InputError(message)


def train(
    examples: Sequence[Example],
    progress: Callable[[float], None] | None = None,
    *,
    settings: Settings | None = None,
    skip: Callable[[str], None] = refuse,
) -> Model:
    """`skip` is told of each example that cannot be read; by default that is an error."""
    report, settings = progress or (lambda _: None), settings or Settings()
    described = describe(examples, settings, lambda done: report(done * _SHARE_OF_DESCRIBING), skip)
    learned = described.table.labels[described.table.learnable]
    for label in np.setdiff1d(np.arange(len(described.classes)), learned):
        raise StridulaError(
            f"the class {described.classes[label]!r} has no usable window: its recordings are "
            "unreadable or silent, or its labels lie outside them; mend them or leave it out"
        )
    model, _ = fit(
        described, settings, lambda done: report(1 - (1 - done) * (1 - _SHARE_OF_DESCRIBING))
    )
    report(1)
    return model


def describe(
    examples: Sequence[Example],
    settings: Settings,
    progress: Callable[[float], None],
    skip: Callable[[str], None],
) -> TrainingSet:
    spans = [span for example in examples for span in example.spans]
    classes = tuple(sorted({span.label for span in spans if not span.absent}))
    if all(map(is_background, classes)):
        raise StridulaError(
            "there is nothing to learn: give recordings of a class besides background"
        )
    if len(classes) > MOST_CLASSES:
        raise StridulaError(
            f"there are {len(classes)} classes, past the limit of {MOST_CLASSES}; check the labels"
        )
    extractor = design_extractor(examples, settings.window_s)
    if encoder := open_encoder(settings.encoder, settings.encoder_rate):
        if not isinstance(extractor, AudioExtractor):
            raise StridulaError("an encoder hears sound, and these are sensor tables; leave it out")
        extractor = extractor.with_encoder(encoder)
    return TrainingSet(
        classes, extractor, *describe_examples(extractor, examples, classes, progress, skip)
    )


def fit(
    described: TrainingSet, settings: Settings, progress: Callable[[float], None] = lambda _: None
) -> tuple[Model, HeldOut]:
    """The model, and the out-of-fold profiles that its D-step learned from."""
    classes, extractor, table = described.classes, described.extractor, described.table
    classifier = CLASSIFIERS[settings.classifier]
    held = out_of_fold(extractor, table, len(classes), classifier)
    profiles = _fusion_examples(held)
    combiner = COMBINERS[settings.fusion].fit(profiles)
    model = Model(
        classes=classes,
        extractor=extractor,
        ensemble=fit_ensemble(extractor, table, np.arange(len(table)), len(classes), classifier),
        combiner=combiner,
        sharpness=calibrating.fit_sharpness(combiner, profiles),
        format_1_templates=np.zeros(0),
        integration=settings.integration,
        span=settings.span or _usual_span(extractor),
        shortest_event=1,
        familiarity=calibrating.fit_familiarity(held, len(classes)),
        window_calibration=calibrating.PRIOR_CALIBRATION,
        file_calibration=calibrating.PRIOR_CALIBRATION,
        thresholds=(calibrating.PRIOR_THRESHOLD,) * len(classes),
        summary=(),
    )
    rows = held.table.original & (held.table.labels < len(classes))
    windows = held.table[rows]
    evidence = model.weigh(held.profiles[rows], held.strangeness[rows], windows.levels).evidence
    model = calibrating.calibrated(model, windows, evidence)
    model = replace(model, summary=_summary(model, table, windows, evidence))
    if model.is_audio:
        return with_detector(model, described.takes, held, settings.span, progress), profiles
    return with_normal(model, table), profiles


def _fusion_examples(held: OutOfFold) -> HeldOut:
    table, profiles = held.table[held.table.learnable], held.profiles[held.table.learnable]
    _, members, columns = profiles.shape
    rest = table.labels == columns - 1
    if rest.all():
        return _presumed_examples(members, columns)
    weights = calibrating.group_weights(table.groups * columns + table.labels)
    if rest.any():  # however many noises were made up, they count as one usual class
        weights[rest] *= weights[~rest].sum() / (columns - 1) / weights[rest].sum()
    return HeldOut(profiles, table.labels, table.groups, weights)


def _presumed_examples(members: int, columns: int) -> HeldOut:
    """With nothing held out, one unanimous profile for each class, too light to move a prior."""
    profiles = np.repeat(np.eye(columns)[:, None], members, axis=1)
    return HeldOut(profiles, np.arange(columns), np.arange(columns), np.full(columns, 1e-3))


def _usual_span(extractor: Extractor) -> int:
    if "condition" in extractor.features:  # alarms are prompt, and their windows overlap already
        return 1
    return 5 if isinstance(extractor, AudioExtractor) else 3


def _summary(
    model: Model, table: WindowTable, held: WindowTable, evidence: Floats
) -> tuple[ClassSummary, ...]:
    everything, clips = table.without_vectors()[table.original], held.clips()
    tops = model.decide(sum_by(evidence, clips), model.file_calibration).top[clips]
    all_clips = everything.clips()
    return tuple(
        ClassSummary(
            name,
            groups=len(np.unique(everything.groups[everything.labels == label])),
            clips=len(np.unique(all_clips[everything.labels == label])),
            held_out=len(np.unique(clips[held.labels == label])),
            right=len(np.unique(clips[(held.labels == label) & (tops == label)])),
        )
        for label, name in enumerate(model.classes)
    )
