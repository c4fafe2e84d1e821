"""The C-step classifiers as scikit-learn estimators. They wrap the code that models run."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from features.arrays import Array, Floats, Ints
from stream_app.classifiers import fuzzy_bagging, polynomial
from stream_app.classifiers.classifier import Classifier
from stream_app.classifiers.fuzzy_knn import FuzzyKnn
from stream_app.fusion.polynomial import DEGREE, MAX_TERMS
from stream_app.fusion.rows import one_hot, softmax


class _CoreEstimator(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    @abstractmethod
    def _fit_core(self, vectors: Floats, labels: Ints, n_classes: int) -> Classifier: ...

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        vectors, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.core_ = self._fit_core(vectors, labels, len(self.classes_))
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        vectors = self._checked(X)
        return self.core_.memberships(vectors)

    def predict(self, X: ArrayLike) -> Array:
        top = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[top])

    def _checked(self, X: Any) -> Floats:
        # scikit-learn's validation takes longer than answering one query, so clean arrays skip it.
        if not (
            type(X) is np.ndarray
            and hasattr(self, "core_")
            and not hasattr(self, "feature_names_in_")
            and X.dtype.kind == "f"
            and X.shape[1:] == (self.n_features_in_,)
            and len(X)
            and np.isfinite(X).all()
        ):
            check_is_fitted(self)
            X = validate_data(self, X, reset=False, dtype=np.float64)
        return np.asarray(X, np.float64)


class FuzzyKnnClassifier(_CoreEstimator):
    """Fuzzy k-NN. With `keller`, training labels are softened by their own neighbours."""

    def __init__(self, k: int = 15, *, fuzzifier: float = 2.0, keller: bool = False) -> None:
        self.k = k
        self.fuzzifier = fuzzifier
        self.keller = keller

    def _fit_core(self, vectors: Floats, labels: Ints, n_classes: int) -> Classifier:
        return FuzzyKnn.fit(vectors, labels, n_classes, np.ones(len(labels)), **self.get_params())


class PolynomialClassifier(_CoreEstimator):
    """Schürmann's polynomial classifier, with at most `max_terms` monomials."""

    def __init__(
        self, degree: int = DEGREE, *, max_terms: int = MAX_TERMS, ridge: float = polynomial.RIDGE
    ) -> None:
        self.degree = degree
        self.max_terms = max_terms
        self.ridge = ridge

    def _fit_core(self, vectors: Floats, labels: Ints, n_classes: int) -> Classifier:
        weights = np.ones(len(labels))
        return polynomial.Polynomial.fit(vectors, labels, n_classes, weights, **self.get_params())


class FuzzyBaggingClassifier(_CoreEstimator):
    """FuzzyBagging over any scikit-learn classifier; by default fuzzy k-NN."""

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_members: int = fuzzy_bagging.N_MEMBERS,
        share: float = fuzzy_bagging.SHARE,
        fuzzifier: float = fuzzy_bagging.FUZZIFIER,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.n_members = n_members
        self.share = share
        self.fuzzifier = fuzzifier
        self.random_state = random_state

    def _fit_core(self, vectors: Floats, labels: Ints, n_classes: int) -> Classifier:
        base = FuzzyKnnClassifier() if self.estimator is None else self.estimator
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        sets = fuzzy_bagging.training_sets(
            vectors, labels, self.n_members, self.share, self.fuzzifier, seed
        )
        members = (Member.fit(vectors[s], labels[s], n_classes, estimator=base) for s in sets)
        return fuzzy_bagging.FuzzyBagging(tuple(members))


class Member:
    """Any scikit-learn classifier as a source of memberships, also for classes it never saw."""

    def __init__(self, estimator: Any, n_classes: int) -> None:
        self.estimator = estimator
        self.n_classes = n_classes

    @classmethod
    def fit(
        cls,
        vectors: Any,
        labels: Ints,
        n_classes: int,
        weights: Floats | None = None,
        *,
        estimator: Any = None,
    ) -> Self:
        options = {} if weights is None else {"sample_weight": weights}
        return cls(clone(estimator).fit(vectors, labels, **options), n_classes)

    def memberships(self, vectors: Any) -> Floats:
        if hasattr(self.estimator, "predict_proba"):
            known = self.estimator.predict_proba(vectors)
        elif hasattr(self.estimator, "decision_function"):
            margins = self.estimator.decision_function(vectors)
            known = softmax(margins if margins.ndim == 2 else np.outer(margins, [0, 1]))
        else:
            return one_hot(self.estimator.predict(vectors), self.n_classes)
        memberships = np.zeros((len(known), self.n_classes))
        memberships[:, self.estimator.classes_] = known
        return memberships
