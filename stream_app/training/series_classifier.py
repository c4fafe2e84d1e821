"""A whole sensor model as a scikit-learn classifier of series."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from features.arrays import Array, Floats
from features.extractor import Stretch
from stream_app.classifiers.registry import DEFAULT_CLASSIFIER
from stream_app.fusion.registry import DEFAULT_COMBINER
from stream_app.model.inputs import Example, Readings, Span
from stream_app.temporal.rules import DEFAULT_RULE, sum_by
from stream_app.training.learn import Settings, TrainingSet, fit, refuse
from stream_app.training.sensor_design import sensor_extractor
from stream_app.training.table import describe_examples

_CASES_AT_ONCE = 128


class SeriesClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """X is (cases, channels, time), (cases, time), or a list of cases of unequal length.

    `window` counts steps, and by default holds the longest case. NaN is a missing value.
    """

    def __init__(
        self,
        window: int | None = None,
        *,
        classifier: str = DEFAULT_CLASSIFIER,
        fusion: str = DEFAULT_COMBINER,
        integration: str = DEFAULT_RULE,
    ) -> None:
        self.window = window
        self.classifier = classifier
        self.fusion = fusion
        self.integration = integration

    def fit(self, X: Any, y: ArrayLike) -> Self:
        cases, y = _cases(X), column_or_1d(y)
        check_consistent_length(cases, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class; give cases of at least two")
        # By number, so that no label has the meaning that `normal` or `noise` has in a folder.
        classes = tuple(map(str, range(len(self.classes_))))
        names = tuple(map(str, range(cases[0].shape[1])))
        examples = []
        for number, (values, label) in enumerate(zip(cases, labels, strict=True)):
            name, times = f"case {number}", np.arange(len(values), dtype=float)
            readings = Readings(stream=name, times=times, values=values, names=names)
            examples.append(Example(name, readings, (Span(classes[label]),), name))
        settings = Settings(self.classifier, self.fusion, self.integration, self.window)
        extractor = sensor_extractor(examples, self.window, whole=self.window is None)
        described = describe_examples(extractor, examples, classes, lambda _: None, refuse)
        self.model_, _ = fit(TrainingSet(classes, extractor, *described), settings)
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        model, extractor = self.model_, self.model_.extractor
        cases, sums = _cases(X, len(model.channels)), []
        for first in range(0, len(cases), _CASES_AT_ONCE):
            padded = [extractor.padded(case, 1) for case in cases[first : first + _CASES_AT_ONCE]]
            counts = [extractor.windows_before(len(case), 1) for case in padded]
            stretches = [Stretch(case, 1, 0, 0, n) for case, n in zip(padded, counts, strict=True)]
            evidence = model.assess(extractor.describe(stretches)).evidence
            sums.append(sum_by(evidence, np.repeat(np.arange(len(counts)), counts)))
        return model.decide(np.concatenate(sums), model.file_calibration).memberships

    def predict(self, X: Any) -> Array:
        top = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[top])


def _cases(X: Any, channels: int | None = None) -> list[Floats]:
    """Each as (time, channels), with gaps bridged and any NaN that pads its end removed."""
    cases, X = [], X if isinstance(X, list | tuple) else np.asarray(X)
    complete = isinstance(X, np.ndarray) and X.dtype.kind == "f" and np.isfinite(X).all()
    for number, given in enumerate(X):
        case = np.array(given, float, copy=None, ndmin=2)
        channels = channels or len(case)
        if case.ndim != 2 or len(case) != channels or case.shape[1] < 2:
            raise ValueError(
                f"case {number} has the shape {case.shape}; expected ({channels} channels, time), "
                "with at least two steps"
            )
        if not complete and not (known := np.isfinite(case)).all():
            if not known.any():
                raise ValueError(f"case {number} has no finite value")
            steps = np.arange(np.flatnonzero(known.any(axis=0))[-1] + 1)
            case = np.array(
                [
                    np.interp(steps, np.flatnonzero(ok), row[ok]) if ok.any() else steps * np.nan
                    for row, ok in zip(case, known, strict=True)
                ]
            )
        cases.append(case.T)
    if not cases:
        raise ValueError("X has no cases")
    return cases
