"""Logistic regression on ranks, its Wald tests, and dynamic selection."""

import dataclasses
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression
from statsmodels.discrete.discrete_model import Logit

from stream_app.fusion.dynamic import DynamicSelection, agreement_grades
from stream_app.fusion.examples import make_held_out, select
from stream_app.fusion.logistic import LogisticRanks
from stream_app.fusion.ranking import top_n_accuracy
from stream_app.fusion.regression import Observations
from stream_app.fusion.rows import one_hot
from stream_app.fusion.wald import NoWaldTestError, wald_test
from tests.support.profiles import noisy_held_out


def test_weights_and_clustered_errors_agree_with_statsmodels():
    held_out = noisy_held_out(300, n_classes=15)
    held_out = dataclasses.replace(held_out, groups=held_out.groups // 5 * 7)
    scores = np.maximum(4 - rankdata(-held_out.profiles, axis=2), 0)
    design = np.column_stack([np.ones(4500), scores.transpose(0, 2, 1).reshape(-1, 4)])
    clusters = {"groups": np.repeat(held_out.groups, 15), "use_correction": False}
    model = Logit(one_hot(held_out.labels, 15).ravel(), design)
    expected = model.fit(disp=False, cov_type="cluster", cov_kwds=clusters)

    test = wald_test(held_out, depth=3)
    assert_allclose(test.weights, expected.params[1:], rtol=1e-6)
    assert_allclose(test.standard_errors, expected.bse[1:] * np.sqrt(60 / 59), rtol=1e-6)
    logits = LogisticRanks.fit(held_out, depth=3).logits(held_out.profiles)
    assert_allclose(logits.ravel(), design @ expected.params, atol=0.01)


def test_useless_misleading_constant_and_repeated_classifiers_are_redundant():
    held_out = noisy_held_out(skills=(2, 0, -1, 1.5))
    profiles = held_out.profiles
    profiles = np.concatenate([profiles, profiles[:, :1], np.ones((400, 1, 6))], axis=1)
    test = wald_test(dataclasses.replace(held_out, profiles=profiles))
    assert_array_equal(test.redundant(), [False, True, True, False, True, True])
    assert test.p_values[2] < 0.001  # significant, but against the true class


def test_repeating_inputs_within_a_group_adds_no_evidence():
    held_out = noisy_held_out(100)
    repeated = select(held_out, np.repeat(np.arange(100), 10))
    assert_allclose(wald_test(repeated).statistics, wald_test(held_out).statistics)


def test_a_useless_classifier_is_found_significant_one_time_in_twenty():
    tests = [wald_test(noisy_held_out(80, (1.5, 0), seed=seed)) for seed in range(200)]
    assert 0.02 <= np.mean([test.p_values[1] < 0.05 for test in tests]) <= 0.1


@pytest.mark.parametrize("held_out", [noisy_held_out(skills=(9, 1)), noisy_held_out(n_classes=1)])
def test_separable_data_has_no_wald_statistics(held_out):
    with pytest.raises(NoWaldTestError, match="separate"):
        wald_test(held_out)


def test_nor_has_data_that_is_separable_in_part():
    # The true class is always in the first classifier's top two, which it does not order.
    held_out = noisy_held_out(skills=(9, 1))
    sure = held_out.profiles[:, 0].round()
    held_out.profiles[:, 0] = (sure + np.roll(sure, 1, axis=1)) / 2
    with pytest.raises(NoWaldTestError, match="separate"):
        wald_test(held_out)


def test_one_group_has_no_wald_statistics():
    with pytest.raises(NoWaldTestError, match="two independent groups"):
        wald_test(dataclasses.replace(noisy_held_out(), groups=np.zeros(400, int)))


def test_four_classifiers_have_twelve_grades():
    profiles = np.eye(4)[list(product(range(4), repeat=4))]
    assert len(np.unique(agreement_grades(profiles, np.array([1, 2, 4, 8])), axis=0)) == 12


def test_two_against_two_goes_to_the_more_trusted_pair_and_a_tied_top_agrees_with_none():
    profiles = np.eye(3)[[[0, 1, 1, 0], [0, 0, 1, 2]]]
    profiles[1, 0] = [0.5, 0.5, 0]
    grades = agreement_grades(profiles, np.array([5, 3, 4, 1]))
    assert_array_equal(grades, [[0, 1, 1, 0], [0, 0, 0, 0]])


def test_rare_grades_use_the_static_model():
    held_out = noisy_held_out()
    dynamic = DynamicSelection.fit(held_out, min_examples=401).fuse(held_out.profiles)
    assert_allclose(dynamic, LogisticRanks.fit(held_out).fuse(held_out.profiles))


def test_dynamic_selection_learns_whom_to_trust_in_each_grade():
    def examples(seed):
        # When the first two agree they share a mistake; otherwise the first is right.
        held_out = noisy_held_out(600, (9, 0, 2), 12, seed)
        profiles = held_out.profiles
        profiles[::2, 0] = profiles[::2, 1]
        return make_held_out(profiles, held_out.labels)

    train, test = examples(0), examples(1)
    static, dynamic = (
        top_n_accuracy(method.fit(train).fuse(test.profiles), test.labels, (1,))[0]
        for method in (LogisticRanks, DynamicSelection)
    )
    assert dynamic > static + 0.05


def test_the_regression_agrees_with_scikit_learn_and_heeds_its_prior():
    random = np.random.default_rng(0)
    design, weights = random.normal(size=(200, 3)), random.uniform(0, 2, 200)
    outcomes = design @ [1, -2, 0] > random.logistic(size=200)
    seen = Observations(design, outcomes, weights)
    reference = LogisticRegression(alpha=4, fit_intercept=False, tol=1e-10)
    reference.fit(design, outcomes, sample_weight=weights)
    assert seen.fit(4.0).coefficients == pytest.approx(reference.coef_[0], abs=1e-5)

    ridge, prior = np.array([1.0, 30, 0]), np.array([0.5, 0.5, 9])
    found = seen.fit(ridge, prior).coefficients
    pull = (weights * (outcomes - 1 / (1 + np.exp(-design @ found)))) @ design
    assert pull == pytest.approx(ridge * (found - prior), abs=1e-8)
