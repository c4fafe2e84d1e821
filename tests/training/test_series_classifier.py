"""Shapes, on synthetic series: a bump that rises fast and falls slowly, or the other way round."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, cross_val_score

from features.sensors.shape import Shape, banks
from features.sensors.windows import SensorWindows
from stream_app.api import Readings, classify, train
from stream_app.training.series_classifier import SeriesClassifier
from tests.support.models import example


def bumps(count, lengths, seed):
    random, labels = np.random.default_rng(seed), np.resize(["noise", "normal"], count)
    cases = []
    for label in labels:
        times = np.linspace(0, 1, random.choice(lengths))
        bump = np.interp(times, [0.1, 0.25 if label == "noise" else 0.75, 0.9], [0, 1, 0])
        cases.append(random.normal([bump, 0 * bump], 0.1))
    return cases, labels


def test_it_works_in_scikit_learns_searches():
    cases, labels = bumps(12, [24], 0)
    assert cross_val_score(SeriesClassifier(), np.array(cases), labels, cv=2).min() == 1
    search = GridSearchCV(SeriesClassifier(), {"window": [None, 16]}, cv=2, error_score="raise")
    search.fit(np.array(cases), labels)
    new, truth = bumps(20, [24], 1)
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(new), truth)


@pytest.mark.parametrize("lengths", [[5], range(6, 12), range(40, 70)])
def test_series_may_be_short_or_unequal(lengths):
    fitted, (cases, labels) = SeriesClassifier().fit(*bumps(12, lengths, 0)), bumps(20, lengths, 1)
    chances = fitted.predict_proba(cases)
    assert_array_equal(fitted.classes_[chances.argmax(axis=1)], labels)
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(fitted.predict_proba(cases[3:4]), chances[3:4])
    padded = np.pad(cases[3], ((0, 0), (0, 9)), constant_values=np.nan)
    assert_array_equal(fitted.predict_proba([padded]), chances[3:4])


def test_a_case_of_another_shape_is_named():
    cases, labels = bumps(6, [16], 0)
    with pytest.raises(ValueError, match=r"case 0 has the shape \(1, 16\); expected \(2 channels"):
        SeriesClassifier().fit(cases, labels).predict([cases[0][:1]])


def test_train_takes_series_with_a_shared_course_whole(sensor_model):
    def readings(case):
        return Readings(stream="", times=np.arange(case.shape[1]), values=case.T, names=("x", "y"))

    cases, labels = bumps(10, range(80, 100), 0)
    names = np.where(labels == "noise", "fast", "slow").tolist()
    model = train([example(str(n), readings(cases[n]), names[n]) for n in range(10)])
    assert model.extractor.whole and not sensor_model.extractor.whole
    new, _ = bumps(2, [90], 1)
    assert [r.top for case in new for r in classify(model, readings(case))] == ["fast", "slow"]


@pytest.mark.parametrize("length", [13, 32, 201])
def test_shape_is_numpys_convolutions(length):
    values = np.random.default_rng(0).normal(size=(3, 2, length)).astype(np.float32)
    found = Shape(6)(SensorWindows(values, np.zeros((3, 2), bool))).reshape(3, 6, 5, 16)[2]
    both = np.vstack([values[2], np.diff(values[2], prepend=values[2, :, :1])])
    for statistics, mix, dilation, filters in zip(found, *banks(6, 2, length, 6), strict=True):
        spaced = np.zeros((8 * dilation + 1, 16))
        spaced[::dilation] = filters[:9]
        series = np.pad(mix @ both, 4 * dilation)
        response = np.array([np.correlate(series, taps) for taps in spaced.T]).T[
            :: 1 + length // 200
        ]
        size, positive = np.sqrt((response**2).mean(axis=0)), response.clip(0)
        lowest = np.minimum(response.min(axis=1, keepdims=True), -size / 20)
        expected = [
            ((response / size - filters[9]) * 20).clip(0, 1).mean(axis=0),
            (1 - (response - lowest) / size * 20).clip(0).mean(axis=0),
            positive.max(axis=0),
            *(half.sum(axis=0) / len(response) for half in np.array_split(positive, 2)),
        ]
        assert_allclose([statistics[0], *statistics[1:] ** 2], expected, atol=1e-4)
