import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from stream_app.classifiers.ensemble import FusionClassifier
from stream_app.classifiers.estimators import (
    FuzzyBaggingClassifier,
    FuzzyKnnClassifier,
    PolynomialClassifier,
)
from stream_app.errors import InputError
from stream_app.fusion.ranking import top_n_accuracy
from stream_app.fusion.registry import COMBINERS

WINE, CULTIVARS = scale(load_wine().data), load_wine().target
PAIR = [("knn", FuzzyKnnClassifier(), None), ("bayes", GaussianNB(), None)]


@pytest.mark.parametrize(
    "estimator",
    [
        FuzzyKnnClassifier(),
        FuzzyKnnClassifier(keller=True),
        PolynomialClassifier(),
        FuzzyBaggingClassifier(n_members=3),
        FuzzyBaggingClassifier(DecisionTreeClassifier(random_state=0), n_members=3),
        FusionClassifier(PAIR, cv=3),
        FusionClassifier(PAIR, "borda", cv=3),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_fuzzy_knn_with_fuzzifier_3_is_distance_weighted_knn():
    ours = FuzzyKnnClassifier(7, fuzzifier=3).fit(WINE[::2], CULTIVARS[::2])
    theirs = KNeighborsClassifier(7, weights="distance").fit(WINE[::2], CULTIVARS[::2])
    assert_allclose(ours.predict_proba(WINE[1::2]), theirs.predict_proba(WINE[1::2]), atol=1e-5)


@pytest.mark.parametrize("combiner", COMBINERS)
def test_any_combiner_joins_classifiers_of_any_kind(combiner):
    estimators = [
        ("probabilities", LogisticRegression(), slice(0, 5)),
        ("margins", RidgeClassifier(), [5, 6, 9, 12]),
        ("labels", OutputCodeClassifier(GaussianNB(), code_size=4, random_state=0), None),
    ]
    names = np.array(["c", "a", "b"])[CULTIVARS]
    ensemble = FusionClassifier(estimators, combiner, cv=2).fit(WINE[::2], names[::2])
    assert ensemble.score(WINE[1::2], names[1::2]) > 0.88


def test_each_classifier_sees_its_own_columns_of_a_data_frame():
    frame = pd.DataFrame(WINE, columns=load_wine().feature_names).assign(note="text")
    estimators = [("a", GaussianNB(), ["hue", "proline"]), ("b", GaussianNB(), ["alcohol"])]
    ensemble = FusionClassifier(estimators).fit(frame, CULTIVARS)
    alone = GaussianNB().fit(frame[["alcohol"]], CULTIVARS).predict_proba(frame[["alcohol"]])
    assert_array_equal(ensemble.profiles(frame)[:, 1], alone)


def repeated_noise():
    """Labels that can only be had from another row of the same group."""
    rng = np.random.default_rng(0)
    groups = np.tile(np.arange(100), 4)
    return rng.normal(size=(100, 5))[groups], groups % 2, groups


def test_groups_do_not_leak_into_the_held_out_profiles():
    X, y, groups = repeated_noise()
    ensemble = FusionClassifier([("knn", FuzzyKnnClassifier(1), None)])
    leaked, honest = ensemble.fit(X, y).held_out_, ensemble.fit(X, y, groups).held_out_
    assert top_n_accuracy(leaked.profiles[:, 0], y, (1,)) == 1
    assert top_n_accuracy(honest.profiles[:, 0], y, (1,)) < 0.65


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_splitter_that_ignores_groups_is_refused():
    with pytest.raises(InputError, match="splits a group"):
        FusionClassifier(PAIR, cv=KFold(3)).fit(*repeated_noise())


def test_a_class_with_one_group_is_still_predicted():
    groups = np.where(CULTIVARS == 0, -1, np.arange(len(CULTIVARS)) % 10)
    ensemble = FusionClassifier(PAIR, "mean").fit(WINE, CULTIVARS, groups)
    assert not ensemble.held_out_.profiles[CULTIVARS == 0, :, 0].any()
    assert ensemble.score(WINE, CULTIVARS) > 0.95


def test_a_tied_vote_does_not_go_to_the_first_class():
    estimators = [("a", GaussianNB(), [0]), ("b", GaussianNB(), [1])]
    forward = FusionClassifier(estimators, "vote").fit(WINE, CULTIVARS).predict(WINE)
    backward = FusionClassifier(estimators, "vote").fit(WINE, -CULTIVARS).predict(WINE)
    assert_array_equal(forward, -backward)


def test_a_grid_search_reaches_the_members():
    grid = {"knn__k": [3], "bayes": [RidgeClassifier()], "combiner": ["logistic"]}
    ensemble = FusionClassifier(PAIR, combiner_options={"depth": 2})
    best = GridSearchCV(ensemble, grid, cv=2).fit(WINE, CULTIVARS).best_estimator_
    assert best.members_[0].estimator.k == 3
    assert isinstance(best.members_[1].estimator, RidgeClassifier)
    assert best.combiner_.depth == 2
