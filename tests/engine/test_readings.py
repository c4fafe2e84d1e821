import numpy as np
import pytest
from msgspec.structs import replace
from numpy.testing import assert_allclose

from stream_app.engine.engine import Engine
from stream_app.engine.grid import Grid
from stream_app.engine.replay import replay
from stream_app.errors import InputError
from stream_app.model.inputs import Chunk
from tests.support.models import SENSOR_CHANNELS, movement


def rows(readings, which, **changes):
    return replace(readings, times=readings.times[which], values=readings.values[which], **changes)


def rough(seed, start_s):
    """Jitter, lost readings, missing values, and a hole from 14 s to 20 s."""
    random, readings = np.random.default_rng(seed), movement("walk", 40, seed + 10, start_s)
    kept = (random.random(2000) > 0.05) & (np.abs(readings.times - start_s - 17) > 3)
    values = np.where(random.random((2000, 3)) < 0.02, np.nan, readings.values)
    times = readings.times + random.uniform(-0.004, 0.004, 2000)
    return rows(replace(readings, times=times, values=values), kept)


def essence(records):
    return [(r.start_s, r.end_s, r.start, r.label, r.confidence) for r in records]


def test_the_grid_interpolates_short_holes_and_breaks_at_long_ones(sensor_model):
    grid, steps = Grid(sensor_model.extractor), np.array([0.5, 2.5, 2.0, 4, 100, 101])
    values = np.column_stack([steps * 2, steps, steps])
    values[1, 1] = np.nan
    grid.add(steps, values)
    (first, before), (second, after) = grid.take(final=True)
    assert (first, second) == (1, 100)
    assert_allclose(before, np.outer([1, 2, 3, 4], [2, 1, 1]))
    assert_allclose(after, np.outer([100, 101], [2, 1, 1]))


@pytest.mark.parametrize("start_s", [0, -23.4, 1.8e9 + 0.31])
@pytest.mark.parametrize("size", [1, 7, 300])
def test_messages_of_any_size_give_the_results_of_the_table(sensor_model, start_s, size):
    readings = replace(rough(size, start_s), utc=start_s > 1e9)
    engine, results, detections = Engine(sensor_model), [], []
    for first in range(0, len(readings.times), size):
        end = first + size >= len(readings.times)
        engine.push(rows(readings, slice(first, first + size), end=end))
        output = engine.drain()
        results += output.results
        detections += output.detections
    assert essence(results) == essence(replay(sensor_model, readings, "x"))
    assert essence(detections) == essence(replay(sensor_model, readings, "x", "event"))
    assert len(results) >= 22
    assert {result.top for result in results} == {"walk"}
    assert not any(r.start_s < start_s + 20 and r.end_s > start_s + 14.1 for r in results)


def test_channels_are_matched_by_name(sensor_model):
    readings = movement("run", 10, 9)
    values = np.column_stack([readings.values[:, ::-1], readings.times])
    shuffled = replace(readings, values=values, names=("AZ", "Ay", "ax", "battery"))
    assert list(replay(sensor_model, shuffled, "x")) == list(replay(sensor_model, readings, "x"))
    with pytest.raises(InputError, match="missing: ax, ay, az"):
        list(replay(sensor_model, replace(readings, names=("x", "y", "z")), "x"))


def test_evenly_spaced_chunks_equal_timed_readings(sensor_model):
    readings, engine = movement("run", 10, 9), Engine(sensor_model)
    engine.push(
        Chunk(stream="a", samples=readings.values, rate=50, offset=0, names=SENSOR_CHANNELS)
    )
    assert essence(engine.drain().results) == essence(replay(sensor_model, readings, "x"))


def test_an_unfamiliar_movement_is_unknown(sensor_model):
    readings = movement("walk", 10, 9)
    shaken = replace(readings, values=np.random.default_rng(0).normal(3, 4, (500, 3)))
    assert {result.label for result in replay(sensor_model, shaken, "x")} == {"unknown"}
    assert {result.label for result in replay(sensor_model, readings, "x")} == {"walk"}
