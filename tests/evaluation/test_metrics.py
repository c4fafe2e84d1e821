import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from stream_app.evaluation.events import Event, score_events
from stream_app.evaluation.metrics import calibration_error, interval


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
