import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from stream_app.classifiers import fuzzy_bagging
from stream_app.classifiers.polynomial import Polynomial
from stream_app.classifiers.registry import CLASSIFIERS
from stream_app.fusion.rows import one_hot, onto_simplex

VECTORS, LABELS = make_blobs(300, n_features=20, centers=4, cluster_std=6, random_state=0)
ONES = np.ones(300)
every = pytest.mark.parametrize("name", CLASSIFIERS)


@every
def test_memberships_are_right_and_bit_identical_in_any_batch(name):
    vectors = VECTORS.astype(np.float32)
    fitted = CLASSIFIERS[name].fit(vectors[:200], LABELS[:200], 5, ONES[:200])
    whole = fitted.memberships(vectors[200:])
    assert whole.shape == (100, 5)
    assert whole.min() >= 0
    assert_allclose(whole.sum(axis=1), 1)
    assert np.mean(whole.argmax(axis=1) == LABELS[200:]) > 0.9
    assert_array_equal([fitted.memberships(row[None])[0] for row in vectors[200:]], whole)
    assert fitted.memberships(vectors[:0]).shape == (0, 5)


@every
def test_class_order_does_not_matter(name):
    forward = CLASSIFIERS[name].fit(VECTORS, LABELS, 4, ONES).memberships(VECTORS + 1)
    backward = CLASSIFIERS[name].fit(VECTORS, 3 - LABELS, 4, ONES).memberships(VECTORS + 1)
    assert_allclose(forward, backward[:, ::-1], atol=1e-9)


@every
def test_a_class_of_weight_zero_is_never_chosen(name):
    fitted = CLASSIFIERS[name].fit(VECTORS, LABELS, 4, (LABELS != 1).astype(float))
    assert 1 not in fitted.memberships(VECTORS).argmax(axis=1)


@every
def test_identical_vectors_give_memberships(name):
    vectors = np.full((6, 3), 0.1)
    fitted = CLASSIFIERS[name].fit(vectors, np.arange(6) % 2, 2, ONES[:6])
    assert_allclose(fitted.memberships(vectors + 1), 0.5)


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_the_polynomial_is_least_squares_on_all_monomials(degree):
    vectors = VECTORS[:, :4]
    ours = Polynomial.fit(vectors, LABELS, 4, ONES, degree=degree, ridge=1e-10)
    theirs = make_pipeline(PolynomialFeatures(degree), LinearRegression())
    expected = onto_simplex(theirs.fit(vectors, one_hot(LABELS, 4)).predict(vectors + 1))
    assert_allclose(ours.memberships(vectors + 1), expected, atol=1e-6)


@pytest.mark.parametrize("degree", [1, 2, 4])
@pytest.mark.parametrize("max_terms", [2, 3, 30, 100])
def test_the_number_of_terms_is_bounded(degree, max_terms):
    fitted = Polynomial.fit(VECTORS, LABELS, 4, ONES, degree=degree, max_terms=max_terms)
    assert 2 <= len(fitted.mapping.factors) <= max_terms


def test_fuzzy_c_means_reaches_bezdeks_fixed_point():
    m = fuzzy_bagging.FUZZIFIER
    memberships = fuzzy_bagging.fuzzy_c_means(VECTORS, 4, m, seed=0)
    centres = [np.average(VECTORS, axis=0, weights=column**m) for column in memberships.T]
    distances = np.linalg.norm(VECTORS[:, None] - centres, axis=2)
    ratios = distances[:, :, None] / distances[:, None, :]
    assert_allclose(memberships, 1 / (ratios ** (2 / (m - 1))).sum(axis=2), atol=1e-3)
    assert np.median(memberships.max(axis=1)) > 0.6


def test_a_member_gets_the_part_of_each_class_nearest_its_cluster():
    line = np.r_[0:10, 100:110].astype(float)[:, None]
    sets = fuzzy_bagging.training_sets(line, np.arange(20) % 2, 2, 0.632, 2, seed=0)
    left, right = sorted(sets, key=sum)
    assert_array_equal(np.bincount(left % 2), [7, 7])
    assert set(range(10)) <= set(left)
    assert set(range(10, 20)) <= set(right)


def test_the_maximum_rule_and_its_ties():
    soft = np.array([[[0.9, 0.1]], [[0.2, 0.8]], [[0.2, 0.8]]])
    assert_allclose(fuzzy_bagging.maximum_rule(soft), [[9 / 17, 8 / 17]], atol=1e-5)
    assert fuzzy_bagging.maximum_rule(soft.round()).argmax() == 1
