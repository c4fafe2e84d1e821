"""Readings as plants send them. The grid's samples are compared with those worked out by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from features.sensors.extractor import SensorExtractor
from stream_app.engine.grid import Grid

STEPS = np.arange(300.0)
VALUES = np.random.default_rng(0).normal(size=(300, 3))


def extractor(rate=1, **timing):
    """Windows of 32 steps, so holes of up to 8 are bridged."""
    return SensorExtractor(rate, 1 / rate, 32, 16, (), tuple("abc"), (0,) * 3, (1,) * 3, **timing)


def gridded(steps, values, size=1, **settings):
    """The offsets and samples, taken after every `size` readings."""
    grid, pieces = Grid(extractor(**settings)), []
    for first in range(0, len(steps), size):
        grid.add(steps[first : first + size], values[first : first + size])
        pieces += grid.take()
    pieces += grid.take(final=True)
    offsets = [at + np.arange(len(samples)) for at, samples in pieces]
    return np.concatenate(offsets), np.concatenate([samples for _, samples in pieces])


def one_tag_at_a_time(batch):
    order = [
        (row, column)
        for first in range(0, len(STEPS), batch)
        for column in range(3)
        for row in range(first, first + batch)
    ]
    rows, columns = np.array(order).T
    return STEPS[rows], np.where(columns[:, None] == np.arange(3), VALUES[rows], np.nan)


def every_30th(late, repeated):
    places = np.r_[STEPS, STEPS[29::30] + late + 0.5]
    rows = np.r_[STEPS, STEPS[29::30]].astype(int)
    kept = np.r_[(STEPS % 30 != 29) | repeated, np.ones(10, bool)]
    rows = rows[kept][np.argsort(places[kept])]
    return STEPS[rows], VALUES[rows]


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize(
    "readings",
    [every_30th(0, True), every_30th(10, True), every_30th(10, False), one_tag_at_a_time(30)],
    ids=["repeated", "repeated late", "late", "batches of tags"],
)
def test_disorder_within_the_lateness_changes_nothing(readings, size):
    offsets, samples = gridded(*readings, size)
    assert_array_equal(offsets, STEPS)
    assert_array_equal(samples, VALUES)


def test_the_user_may_allow_more_lateness():
    assert not np.array_equal(gridded(*every_30th(25, False))[1], VALUES)
    assert_array_equal(gridded(*every_30th(25, False), lateness_s=25)[1], VALUES)
    assert_array_equal(gridded(*one_tag_at_a_time(100), lateness_s=100)[1], VALUES)


def test_complete_readings_are_not_kept_waiting():
    grid = Grid(extractor())
    grid.add(STEPS[:40], VALUES[:40])
    [(offset, samples)] = grid.take()
    assert (offset, len(samples)) == (0, 40)


@pytest.mark.parametrize("size", [1, 1000])
def test_a_dead_channel_is_held_briefly_and_then_missing(size):
    values = VALUES.copy()
    values[100:200, 1] = values[:, 2] = np.nan
    _, samples = gridded(STEPS, values, size)
    values[100:108, 1] = values[99, 1]
    assert_array_equal(samples, values)


@pytest.mark.parametrize("size", [1, 1000])
def test_values_sent_on_change_are_held(size):
    levels = np.column_stack([STEPS // 15, STEPS // 70, STEPS // 23])
    sent = np.where(np.diff(levels, axis=0, prepend=-1), levels, np.nan)
    rows = ~np.isnan(sent).all(axis=1)
    offsets, samples = gridded(STEPS[rows], sent[rows], size, holds_s=(80,) * 3)
    assert_array_equal(offsets, STEPS)
    assert_array_equal(samples, levels)


@pytest.mark.parametrize("size", [1, 1000])
def test_readings_stamped_in_whole_seconds_are_spread_over_them(size):
    values = np.column_stack([VALUES[:, :2], np.ones(300)])
    offsets, samples = gridded(STEPS // 50 * 50, values, size, rate=50)
    assert_array_equal(offsets, STEPS)
    assert_allclose(samples, values)


@pytest.mark.parametrize("seed", range(40))
def test_it_does_not_matter_when_samples_are_taken(seed):
    random = np.random.default_rng(seed)
    steps = np.cumsum(
        random.choice([0, 0.5, 1, 1, 1, 1, 1, 1, 1, 2, 5, 12, 60], 300) ** random.choice([0.1, 1])
    )
    steps -= (random.random(300) < 0.1) * random.integers(0, 25, 300)
    values = np.where(random.random((300, 3)) < random.choice([0, 0.1, 0.95], 3), np.nan, VALUES)
    holds_s = tuple(random.choice([0, 20, 90], 3))
    singly, at_once = (gridded(steps, values, size, holds_s=holds_s) for size in (1, 1000))
    assert_array_equal(singly[0], at_once[0])
    assert_array_equal(singly[1], at_once[1])
