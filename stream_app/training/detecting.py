"""Giving a model of sound its detector."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import numpy as np
from threadpoolctl import threadpool_limits

from features.arrays import Array, Bools, Floats, Ints
from features.audio.encoder import ENCODER
from features.audio.extractor import AudioExtractor
from features.extractor import View
from stream_app.model.detector import WHOLE_WINDOW, Detector, Finder, Findings
from stream_app.model.model import Assessment, Model
from stream_app.temporal.rules import sum_by
from stream_app.training import weighing
from stream_app.training.candidates import Trial
from stream_app.training.finding import fit_network, held_out_rows
from stream_app.training.fitting import FOLDS, OutOfFold
from stream_app.training.mixing import Take
from stream_app.training.scenes import Scenes, stage, unpacked
from stream_app.training.table import THREADS

_LOCATING = "band songs", "call shapes"
_PRIOR_BIAS = -1.0  # finders are shown far more calls than a real recording holds
_PRIOR_THRESHOLD = 0.5
# In spreads. A tag does not say which part of a clip is the animal, so a finder may take the hiss
# behind it for the class; held-out songs and choruses are hardly ever this strange.
_STRANGEST_SONG = 2.5
_CROWDING = 0.4  # in log odds: mixtures hold more faint singers than recordings do
# For a song and for a short call, which leaves most of its window to a site that may well be new.
_PRIOR_WARINESS = 1.0, 0.5


def with_detector(
    model: Model,
    takes: Sequence[Take],
    naming: OutOfFold,
    span: int | None,
    progress: Callable[[float], None],
) -> Model:
    extractor = model.extractor
    assert isinstance(extractor, AudioExtractor)
    if not any(take.labels for take in takes):
        return replace(model, extractor=replace(extractor, views=(), encoder=None))
    folds = np.array([naming.folds.get(take.group, take.group % FOLDS) for take in takes])
    fine, jobs = extractor.moments > 1, count(2)
    with threadpool_limits(1), ThreadPoolExecutor(THREADS) as pool:
        scenes = stage(extractor, takes, folds, len(model.classes), pool)
        views = list(scenes.values)

        def done() -> None:
            progress(next(jobs) / (len(views) * (FOLDS + 1) + 1))

        detector = _prior(scenes, span or (1 if fine else 3))
        model = model.with_thresholds({}, _PRIOR_THRESHOLD)
        numbers, known = _testable(scenes, naming, fine)
        trial = Trial(scenes, numbers, known, extractor.hop_s / extractor.moments)
        if (trial.targets > 0).any() and (trial.targets == 0).any():
            rows = held_out_rows(scenes, numbers, pool, done)
            model, detector, views = _tried(
                model, detector, scenes, numbers, trial, rows, naming, span
            )
        everything = np.ones(len(scenes.folds), bool)
        networks = pool.map(lambda view: fit_network(scenes, view, everything), views)
        detector = replace(detector, finders=tuple(map(Finder, views, networks, strict=True)))
    if not fine:
        detector = replace(detector, limit=_STRANGEST_SONG, bias=detector.bias - _CROWDING)
    return replace(
        model,
        extractor=replace(extractor, views=tuple(v for v in views if v != WHOLE_WINDOW)),
        detector=detector,
        span=1 + math.ceil((detector.span - 1) / extractor.moments),
    )


def _prior(scenes: Scenes, span: int) -> Detector:
    sizes = [*map(len, scenes.values.values()), len(scenes.levels)]
    weights = weighing.prior_weights([size == len(scenes.owners) for size in sizes])
    fine = len(scenes.owners) > len(scenes.levels)
    present = np.full(len(weights), 3.0)
    return Detector((), weights, present, -present, _PRIOR_BIAS, _PRIOR_WARINESS[fine], span, 1)


def _testable(scenes: Scenes, naming: OutOfFold, fine: bool) -> tuple[Ints, Bools]:
    """The scenes to try a detector on, and for each the classes that the other folds hold.

    Timed calls are judged only as recorded, since mixing blurs where they begin and end.
    """
    shown = np.zeros((FOLDS, scenes.by_window.targets.shape[1]), int)
    for take, fold in zip(scenes.takes, scenes.folds, strict=False):
        shown[fold, list(take.labels)] = 1
    known = shown.sum(axis=0) > shown
    folds = scenes.folds[: len(scenes.takes) if fine else None]
    usable = np.isin(folds, list(naming.ensembles)) & known.any(axis=1)[folds]
    numbers = np.flatnonzero(usable & scenes.heard[: len(folds)])
    return numbers, known[folds[numbers]]


def _tried(
    model: Model,
    detector: Detector,
    scenes: Scenes,
    numbers: Ints,
    trial: Trial,
    rows: dict[str, Floats],
    naming: OutOfFold,
    span: int | None,
) -> tuple[Model, Detector, list[str]]:
    """The model with thresholds and held-out counts, its detector, and the views that it keeps."""
    windows = np.flatnonzero(np.isin(scenes.owning(WHOLE_WINDOW), numbers))
    owners = np.repeat(np.arange(len(windows)), np.bincount(scenes.owners)[windows])
    named = _named(model, scenes, windows, naming)
    odds, excess = model.named_odds(named)
    shown = Counter(label for _, label in {(t.group, c) for t in scenes.takes for c in t.labels})
    held = weighing.Held(
        [*rows.values(), odds.astype("f4")], owners, excess, np.array([*shown.values()])
    )
    views = list(rows)
    locating = _LOCATING[model.extractor.moments > 1 :]
    needed = [list(map(views.index, locating)), *[[views.index(v)] for v in views if v == ENCODER]]
    detector, kept = weighing.weigh(detector, trial, held, needed)
    held = held._replace(rows=[held.rows[row] for row in kept])
    detector, threshold, found = weighing.time(detector, trial, held, span)
    model = replace(model.with_thresholds({}, threshold), detector=detector)
    tested: Array
    right: Array
    if model.extractor.moments > 1:
        tested, right = (
            found.wanted,
            np.bincount(found.labels[found.right], minlength=len(model.classes)),
        )
    else:
        findings = Findings(
            detector.fuse(held.rows, owners, excess), owners, [], View(excess), excess
        )
        tested, right = _named_rightly(
            model, scenes, numbers, trial, named._replace(findings=findings)
        )
    summary = tuple(
        replace(row, held_out=int(one), right=int(other)) if reported else row
        for row, one, other, reported in zip(
            model.summary, tested, right, model.reported, strict=True
        )
    )
    return replace(model, summary=summary), detector, [views[row] for row in kept[:-1]]


def _named(model: Model, scenes: Scenes, windows: Ints, naming: OutOfFold) -> Assessment:
    """What the k-NNs that never met their folds make of these windows."""
    folds = scenes.folds[scenes.owning(WHOLE_WINDOW)[windows]]
    evidence = np.zeros((len(windows), len(model.classes) + 3))
    votes = np.zeros((len(windows), len(model.classes)))
    for fold, ensemble in naming.ensembles.items():
        rows = np.flatnonzero(folds == fold)
        for part in np.array_split(rows, len(rows) // 512 + 1) if len(rows) else ():
            vectors = unpacked(scenes.values[WHOLE_WINDOW][windows[part], 0])
            weighed = model.weigh(*ensemble.assess(vectors), scenes.levels[windows[part]])
            evidence[part], votes[part] = weighed.evidence, weighed.votes
    return Assessment(np.zeros(0), evidence, votes)


def _named_rightly(
    model: Model, scenes: Scenes, numbers: Ints, trial: Trial, assessment: Assessment
) -> tuple[Ints, Ints]:
    """For each class: its held-out recordings, and those whose top class is one of their own."""
    recorded = [scenes.takes[number] for number in numbers if number < len(scenes.takes)]
    examples = np.repeat([take.example for take in recorded], trial.lengths[: len(recorded)])
    own, places = np.unique(examples, return_inverse=True)
    tops = model.decide_whole(sum_by(model.whole_evidence(assessment)[: len(places)], places)).top
    labels = np.zeros((len(own), len(model.classes)), bool)
    for take, known in zip(recorded, trial.known, strict=False):
        labels[np.searchsorted(own, take.example), list(take.labels)] |= known[list(take.labels)]
    return labels.sum(axis=0), labels[labels[np.arange(len(own)), tops]].sum(axis=0)
