"""A scikit-learn estimator that joins any classifiers, each on its own columns, by any combiner."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.utils import _safe_indexing  # public and documented, despite its name
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from features.arrays import Array, Floats, Ints
from stream_app.classifiers.estimators import Member
from stream_app.errors import InputError
from stream_app.fusion.examples import make_held_out
from stream_app.fusion.registry import COMBINERS, DEFAULT_COMBINER, MEMBERSHIP_COMBINERS

TIE_BREAK = 1e-9  # the mean rule settles ties, which would otherwise go to the first class


def _gives_memberships(ensemble: FusionClassifier) -> bool:
    return ensemble.combiner in MEMBERSHIP_COMBINERS


class FusionClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The combiner learns from out-of-fold profiles; the classifiers then refit on everything.

    `estimators` holds (name, classifier, columns), where columns is a slice, a list of indices or
    of a data frame's names, or None for all. `cv` is a number of folds or a splitter.
    """

    def __init__(
        self,
        estimators: Sequence[tuple[str, Any, Any]],
        combiner: str = DEFAULT_COMBINER,
        *,
        combiner_options: dict[str, Any] | None = None,
        cv: Any = 5,
    ) -> None:
        self.estimators = estimators
        self.combiner = combiner
        self.combiner_options = combiner_options
        self.cv = cv

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Rows that share a value in `groups` never fall on both sides of a fold."""
        if self.combiner not in COMBINERS:
            raise InputError(f"no combiner is called {self.combiner!r}; use {', '.join(COMBINERS)}")
        if not 0 < len({name for name, _, _ in self._triples()}) == len(self.estimators):
            raise InputError("estimators must list (name, classifier, columns), each name once")
        checked, y = validate_data(self, X, y, dtype=None, ensure_all_finite=False)
        check_classification_targets(y)
        X = X if hasattr(X, "columns") else checked
        self.classes_, labels = np.unique(y, return_inverse=True)

        profiles = np.zeros((len(labels), len(self.estimators), len(self.classes_)))
        tested = np.zeros(len(labels), bool)
        for train, test in self._splits(labels, groups):
            members = self._fit_members(_safe_indexing(X, train), labels[train])
            profiles[test], tested[test] = self._profiles(members, _safe_indexing(X, test)), True
        groups = None if groups is None else np.asarray(groups)[tested]
        self.held_out_ = make_held_out(profiles[tested], labels[tested], groups)
        self.combiner_ = COMBINERS[self.combiner].fit(self.held_out_, **self.combiner_options or {})
        self.members_ = self._fit_members(X, labels)
        return self

    def profiles(self, X: Any) -> Floats:
        """The decision profiles, (inputs, classifiers, classes)."""
        check_is_fitted(self, "members_")
        checked = validate_data(self, X, reset=False, dtype=None, ensure_all_finite=False)
        return self._profiles(self.members_, X if hasattr(X, "columns") else checked)

    @available_if(_gives_memberships)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        return self._scores(X)

    @available_if(lambda self: not _gives_memberships(self))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Floats:
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> Array:
        top = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[top])

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep=False)
        if deep:
            for name, estimator, _ in self._triples():
                params[name] = estimator
                params |= {f"{name}__{key}": val for key, val in estimator.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """A classifier's name replaces it, and NAME__OPTION sets one of its options."""
        self.estimators = params.pop("estimators", self.estimators)
        if any(name in params for name, _, _ in self._triples()):
            self.estimators = [(n, params.pop(n, old), cols) for n, old, cols in self.estimators]
        super().set_params(**params)
        return self

    def _triples(self) -> list[tuple[str, Any, Any]]:
        """By scikit-learn's rules, only `fit` may complain of a malformed parameter."""
        entries = self.estimators if isinstance(self.estimators, list | tuple) else []
        return [entry for entry in entries if isinstance(entry, tuple) and len(entry) == 3]

    def _splits(self, labels: Ints, groups: ArrayLike | None) -> Iterator[tuple[Ints, Ints]]:
        if groups is None:
            yield from check_cv(self.cv, labels, classifier=True).split(labels, labels)
            return
        groups = np.unique(np.asarray(groups), return_inverse=True)[1]
        if isinstance(self.cv, int):
            splitter = StratifiedGroupKFold(min(self.cv, groups.max() + 1))
        else:
            splitter = check_cv(self.cv, labels, classifier=True)
        for train, test in splitter.split(labels, labels, groups):
            if np.isin(groups[test], groups[train]).any():
                raise InputError("cv splits a group; give a number of folds or a group splitter")
            if len(test):
                yield train, test

    def _fit_members(self, X: Any, labels: Ints) -> list[Member]:
        return [
            Member.fit(_columns(X, columns), labels, len(self.classes_), estimator=estimator)
            for _, estimator, columns in self.estimators
        ]

    def _profiles(self, members: list[Member], X: Any) -> Floats:
        pairs = zip(members, self.estimators, strict=True)
        return np.stack([m.memberships(_columns(X, columns)) for m, (*_, columns) in pairs], axis=1)

    def _scores(self, X: Any) -> Floats:
        profiles = self.profiles(X)
        fused = self.combiner_.fuse(profiles)
        scores: Floats = fused + TIE_BREAK * (profiles.mean(axis=1) - fused)
        return scores


def _columns(X: Any, columns: Any) -> Any:
    return X if columns is None else _safe_indexing(X, columns, axis=1)
