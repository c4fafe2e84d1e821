"""Ranks, ties, the untrained rank rules, class set reduction and multistage systems."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from sklearn.metrics import top_k_accuracy_score

from stream_app.errors import InputError
from stream_app.fusion import ties
from stream_app.fusion.examples import make_held_out
from stream_app.fusion.multistage import Multistage
from stream_app.fusion.rank_rules import BordaCount, HighestRank
from stream_app.fusion.ranking import find_redundancy, oracle_accuracy, top_n_accuracy
from stream_app.fusion.reduction import Intersection, Union
from stream_app.fusion.rules import MajorityVote
from tests.support.profiles import noisy_held_out

seeds = pytest.mark.parametrize("seed", range(4))


def with_true_ranks(ranks, n_classes=6):
    """Class 0 is always true, and has the given (inputs, classifiers) ranks."""
    profiles = np.tile(-np.arange(n_classes, dtype=float), (*np.shape(ranks), 1))
    profiles[..., 0] = 0.5 - np.array(ranks)
    return make_held_out(profiles, np.zeros(len(ranks), int))


def test_ranks_agree_with_scipy_across_blocks():
    scores = np.random.default_rng(0).integers(9, size=(900, 3, 30)).astype(float)
    first, last = ties.rank_range(scores)
    assert_array_equal(first, rankdata(-scores, "min", axis=-1))
    assert_array_equal(last, rankdata(-scores, "max", axis=-1))
    for depth in (0, 1, 7, 30):
        assert_array_equal(ties.within_top(scores, depth), last <= depth)


@pytest.mark.parametrize(
    ("depth", "expected"),
    [(1, [0, 1, 0, 0, 0]), (2, [0.5, 2, 0, 0.5, 0]), (4, [2.5, 4, 0.5, 2.5, 0.5])],
)
def test_equals_share_their_rank_scores(depth, expected):
    assert_allclose(ties.rank_scores(np.array([[0.2, 0.6, 0, 0.2, 0]]), depth), [expected])


def test_a_tie_earns_its_chance():
    scores = np.array([[0.7, 0.3, 0, 0, 0, 0]])
    for label in range(2, 6):
        assert_allclose(top_n_accuracy(scores, np.array([label])), [0, 0, 0.25, 0.75, 1])


def test_top_n_accuracy_agrees_with_scikit_learn():
    held_out = noisy_held_out()
    scores, weights = held_out.profiles[:, 2], np.arange(400.0)
    expected = [
        top_k_accuracy_score(held_out.labels, scores, k=k, sample_weight=weights) for k in (1, 3)
    ]
    assert_allclose(
        top_n_accuracy(held_out.profiles, held_out.labels, (1, 3), weights)[2], expected
    )


def test_the_oracle_takes_the_best_classifier_for_each_input():
    held_out = with_true_ranks([[1, 6], [5, 2], [4, 4], [3, 1]])
    assert_allclose(oracle_accuracy(held_out.profiles, held_out.labels), [0.5, 0.75, 0.75, 1, 1])


def test_highest_rank_and_borda_count():
    profile = np.array([[[9, 5, 3, 1], [0, 0.6, 0.4, 0]]])
    assert_array_equal(HighestRank().fuse(profile), [[-1, -1, -2, -4]])
    assert_array_equal(BordaCount().fuse(profile), [[3.5, 5, 3, 0.5]])


@seeds
def test_highest_rank_keeps_a_class_of_rank_k_within_k_times_m(seed):
    profiles = noisy_held_out(50, n_classes=40, seed=seed, kept=[None, 5][seed % 2]).profiles
    best = ties.rank_range(profiles)[1].min(axis=1)
    assert np.all(ties.rank_range(HighestRank().fuse(profiles))[1] <= best * 4)


def test_borda_count_of_two_classes_is_the_majority_vote():
    profiles = noisy_held_out(n_classes=2).profiles
    assert_allclose(BordaCount().fuse(profiles) / 4, MajorityVote().fuse(profiles))


def test_leaving_out_a_classifier_that_borda_finds_redundant_never_hurts():
    n_found = 0
    for seed in range(200):
        held_out = noisy_held_out(2, n_classes=4, seed=seed)
        for index in np.flatnonzero(BordaCount.redundant(held_out)):
            both = (held_out.profiles, np.delete(held_out.profiles, index, axis=1))
            before, after = (
                ties.true_rank_range(BordaCount().fuse(p), held_out.labels) for p in both
            )
            assert np.all(np.array(after) <= before)
            n_found += 1
    assert n_found > 20


def test_thresholds_and_redundancy_worked_by_hand():
    held_out = with_true_ranks([[1, 3, 6], [4, 2, 5], [3, 5, 4], [2, 1, 3]])
    assert_array_equal(Intersection.fit(held_out).thresholds, [4, 5, 6])
    assert_array_equal(Union.fit(held_out).thresholds, [3, 2, 0])
    assert_array_equal(Union.fit(held_out, coverage=0.75).thresholds, [1, 2, 0])
    found = find_redundancy(held_out).by_method
    assert found["intersection"] == found["union"] == found["highest-rank"] == (2,)
    assert found["borda"] == ()  # on the third input the last classifier corrects the second


def test_a_perfect_classifier_is_never_the_redundant_one():
    found = find_redundancy(with_true_ranks([[1, 3], [1, 6], [1, 2]]))
    assert set(found.by_method.values()) == {(1,)}
    assert found.wald is None
    assert "separate" in found.note


@seeds
@pytest.mark.parametrize("reduction", [Intersection, Union])
@pytest.mark.parametrize("coverage", [1, 0.9])
def test_reductions_keep_the_true_class_of_their_examples(seed, reduction, coverage):
    held_out = noisy_held_out(200, (3, 3, 2), 40, seed, kept=[None, 30][seed % 2])
    candidates = reduction.fit(held_out, coverage=coverage).candidates(held_out.profiles)
    assert candidates[np.arange(200), held_out.labels].mean() >= coverage
    assert candidates.sum(axis=1).mean() < 20


def test_later_stages_are_asked_only_about_survivors():
    held_out = noisy_held_out(300, (3, 3, 3, 3, 3), 30)
    system = Multistage.fit(held_out, stages=[(0, 1), (2,), (3, 4)])
    asked = {}

    def score(classifier, wanted):
        asked[classifier] = wanted
        return held_out.profiles[:, classifier][wanted]

    memberships = system.run(score, 300, 30)
    assert asked[0].all()
    assert_array_equal(asked[2], system.reducing[0].reduction.candidates(held_out.profiles[:, :2]))
    assert np.all(asked[3] <= asked[2])
    assert asked[3].sum() < asked[2].sum() < asked[0].sum() / 2
    assert_array_equal(memberships > 0, asked[4])
    assert top_n_accuracy(memberships, held_out.labels, (1,)) > 0.9

    scrambled = held_out.profiles.copy()
    scrambled[:, 3][~asked[3]] = 9
    refitted = Multistage.fit(
        dataclasses.replace(held_out, profiles=scrambled), stages=[(0, 1), (2,), (3, 4)]
    )
    assert_array_equal(refitted.fuse(scrambled), memberships)


def test_agreement_chooses_the_later_classifiers():
    held_out = noisy_held_out()
    system = Multistage.fit(held_out, stages=[(0, 1), (2, 3)], if_agreed=(0,))
    asked = {}

    def score(classifier, wanted):
        asked[classifier] = wanted.any(axis=1)
        return held_out.profiles[:, classifier][wanted]

    memberships, choices = system.run(score, 400, 6), held_out.profiles.argmax(axis=2)
    agreed = choices[:, 0] == choices[:, 1]
    assert_array_equal(asked[2], ~agreed)
    assert_array_equal(memberships.argmax(axis=1)[agreed], choices[agreed, 0])


@pytest.mark.parametrize("stages", [[(0, 1)], [(0,), ()], [(0,), (4,)]])
def test_impossible_stages_are_refused(stages):
    with pytest.raises(InputError, match="stages"):
        Multistage.fit(noisy_held_out(), stages=stages)
