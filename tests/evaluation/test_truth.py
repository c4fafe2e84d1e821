import numpy as np
import pytest

from stream_app.evaluation.truth import Truth, covered

ALL = np.array([[0.0, 100]])


def check(truth, *events):
    found, false, wrong = truth.check(np.array(events, float), np.zeros(len(events), int))
    return found[0].tolist(), false.tolist(), wrong[0]


def labelled(*labels, calls, judged=ALL, tagged=False):
    times = np.array(labels, float).reshape(-1, 2)
    return Truth(times, np.full(len(labels), calls), judged, tagged, grace_s=2)


@pytest.mark.parametrize("seed", range(10))
def test_cover_is_that_of_counting_seconds(seed):
    these, others = np.sort(np.random.default_rng(seed).integers(30, size=(2, 6, 2)))
    seconds = {second for pair in others for second in range(*pair)}
    expected = [len(seconds & set(range(*pair))) for pair in these]
    assert covered(these.astype(float), others.astype(float)).tolist() == expected


def test_a_call_is_found_once_and_only_what_touches_none_is_false():
    truth = labelled((0, 2), (10, 12), (20, 21), calls=True)
    twice, mistimed, invented = [(0, 1), (1, 2)], (11.8, 13), (50, 51)
    found, false, wrong = check(truth, *twice, mistimed, invented)
    assert (found, false, wrong) == ([True, False, False], [False, False, False, True], 3)


def test_a_long_label_is_found_by_any_detections_in_it():
    truth = labelled((0, 10), (10, 20), (40, 50), calls=False)
    assert check(truth, (1, 2), (3, 4), (8, 15)) == ([True, True, False], [False] * 3, 0)


def test_an_alarm_that_never_ends_finds_nothing():
    assert check(labelled((40, 50), calls=False), (0, 100)) == ([False], [True], 1)


def test_a_tagged_file_is_wrong_once():
    assert check(labelled(calls=False, tagged=True), (1, 2), (3, 4)) == ([], [True, True], 1)


def test_outside_what_is_judged_nothing_is_wrong():
    truth = labelled(calls=False, judged=np.array([[0.0, 5]]))
    assert check(truth, (1, 2), (7, 8)) == ([], [True, False], 1)


def test_trials_do_not_borrow_each_others_detections():
    truth = labelled((0, 10), (20, 30), calls=False)
    found, _, wrong = truth.check(np.array([[1.0, 2], [21, 22], [60, 61]]), np.array([0, 2, 2]), 3)
    assert found.tolist() == [[True, False], [False, False], [False, True]]
    assert wrong.tolist() == [0, 0, 1]
