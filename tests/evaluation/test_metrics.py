import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from stream_app.evaluation.events import Event, score_events
from stream_app.evaluation.metrics import calibration_error, interval, share_interval


def test_the_interval_of_independent_clips_is_the_binomial_one():
    right = np.arange(400) < 300
    assert interval(right, np.arange(400)) == pytest.approx(proportion_confint(300, 400), abs=0.01)


def test_clips_of_one_group_count_once():
    low, high = interval(np.arange(400) < 300, np.arange(400) // 20)
    assert (low, high) == pytest.approx(proportion_confint(15, 20), abs=0.05)


def test_a_perfect_score_is_not_called_certain():
    expected = proportion_confint(8, 8, method="wilson")
    assert interval(np.ones(8, bool), np.arange(8)) == pytest.approx(expected, abs=1e-3)


def test_calibration_error_by_hand():
    confidence = np.repeat([0.3, 0.9], 10)
    right = np.array([True, False] * 5 + [True] * 10)
    assert calibration_error(confidence, right) == pytest.approx((0.2 + 0.1) / 2)


def test_an_event_needs_its_label_and_half_the_union():
    labelled = [Event("a", 0, 2), Event("a", 4, 6), Event("b", 8, 9)]
    detected = [Event("a", 0, 1), Event("a", 1, 2), Event("a", 5.1, 6), Event("a", 8, 9)]
    figures = score_events(detected, labelled).figures()
    assert (figures["precision"], figures["recall"], figures["f1"]) == (1 / 4, 1 / 3, 2 / 7)


@pytest.mark.parametrize("right", [0, 30, 40])
def test_independent_detections_have_clopper_and_pearsons_interval(right):
    hits = (np.arange(40) < right) * 1.0
    expected = proportion_confint(right, 40, method="beta")
    assert share_interval(hits, 1 - hits) == pytest.approx(np.nan_to_num(expected), abs=0.005)


def test_many_detections_in_few_or_unlike_groups_prove_little():
    assert share_interval(np.array([500.0, 500]), np.zeros(2))[0] < 0.2
    right = np.array([100.0] * 9 + [0])
    assert share_interval(right, 100 - right)[0] < 0.6
