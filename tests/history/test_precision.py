import numpy as np
import pytest
from scipy.stats import binomtest

from stream_app.history.precision import estimate


@pytest.mark.parametrize("right", [0, 7, 20])
def test_with_every_hit_reviewed_it_is_clopper_and_pearsons_interval(right):
    found = estimate("a", 0, np.ones(20, bool), np.arange(20) < right)
    assert found.estimate == right / 20
    assert (found.low, found.high) == pytest.approx(binomtest(right, 20).proportion_ci())


def test_the_best_hits_do_not_vouch_for_the_rest():
    best = np.arange(1000) >= 980
    found = estimate("a", 0, best, best)
    assert found.estimate is None
    assert found.low < 0.05


def test_the_interval_holds_the_truth_when_the_best_are_reviewed_most():
    random, held, errors = np.random.default_rng(0), [], []
    for _ in range(300):
        right = random.random(1000) < np.linspace(0.1, 1, 1000)
        reviewed = (np.arange(1000) >= 960) | (random.random(1000) < 0.04)
        found = estimate("a", 0, reviewed, right)
        held.append(found.low <= right.mean() <= found.high)
        errors.append(found.estimate - right.mean())
    assert np.mean(held) >= 0.95
    assert abs(np.mean(errors)) < 0.02  # the plain share of the reviews is 0.2 too high
