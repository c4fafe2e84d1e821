"""Alarms from normal data, and channels that are dead or stuck. All but the pump is synthetic."""

import numpy as np
import pytest
from msgspec.structs import replace

from stream_app.api import (
    Engine,
    Example,
    Readings,
    Span,
    StridulaError,
    classify,
    load_model,
    save_model,
    train,
)
from stream_app.model.normal import differences
from stream_app.temporal.events import Cutting, Events, Heard
from tests.support import pump
from tests.support.environment import shared_data
from tests.support.models import example, movement

pytestmark = pytest.mark.filterwarnings("ignore::stream_app.errors.StridulaWarning")

NAMES = ("flow", "shake", "heat", "load")
FLOW, SHAKE, HEAT, LOAD = range(4)
FAULT = slice(300, 500)


def plant(seconds, seed, start_s=0):
    """A steady flow, a vibration, a temperature that drifts, and a load that cycles slowly."""
    times = np.arange(seconds, dtype=float) + start_s
    values = np.random.default_rng(seed).normal([30, 0, 60, 5], [1, 1, 0.05, 0.2], (seconds, 4))
    values[:, HEAT] += times / 300
    values[:, LOAD] += np.sin(times / 8)
    return Readings(stream="plant", times=times - start_s, values=values, names=NAMES)


def faulty(channel, shift=0, gain=1, seed=1):
    readings = plant(700, seed, start_s=600)
    readings.values[FAULT, channel] = readings.values[FAULT, channel] * gain + shift
    return readings


@pytest.fixture(scope="module")
def model():
    return train([example("healthy", plant(600, 0), "normal")])


def during(results):
    return [r for r in results if FAULT.start <= r.start_s and r.end_s <= FAULT.stop]


def test_drift_far_past_what_was_seen_is_no_fault(model):
    later = plant(5000, 2, start_s=600)
    assert model.normal.drifting == ("heat",)
    assert {result.label for result in classify(model, later)} == {"normal"}
    assert not list(classify(model, later, "event"))


@pytest.mark.parametrize(
    ("channel", "change"),
    [(FLOW, {"shift": -5}), (SHAKE, {"gain": 6}), (LOAD, {"shift": 4}), (HEAT, {"shift": 80})],
)
def test_a_departure_is_unknown_and_names_its_channel(model, channel, change):
    results = list(classify(model, faulty(channel, **change)))
    assert {(r.label, r.departing) for r in during(results)} == {("unknown", (NAMES[channel],))}
    assert all((r.departure > 1) == (r.label == "unknown") for r in results)
    assert {r.label for r in results if r.end_s <= 300 or r.start_s >= 500} == {"normal"}
    (whole,) = classify(model, faulty(channel, **change), "file")
    assert (whole.label, whole.departing[0]) == ("unknown", NAMES[channel])


def test_a_detection_begins_with_the_first_result_and_is_told_at_once(model):
    readings, engine, told = faulty(FLOW, -8), Engine(model, None), []
    for row, time in enumerate(readings.times):
        rows = slice(row, row + 1)
        engine.push(replace(readings, times=readings.times[rows], values=readings.values[rows]))
        told += [(time, detection) for detection in engine.drain().detections]
    first = next(result for result in classify(model, readings) if result.label == "unknown")
    time, detection = told[0]
    assert (detection.start_s, detection.end_s) == (300, first.end_s)
    assert (detection.label, detection.departing) == ("unknown", ("flow",))
    assert detection.departure == first.departure
    assert time <= first.end_s + model.hop_s
    assert [d.continues for _, d in told] == [False] + [True] * (len(told) - 1)
    whole = [replace(d, path="plant") for d in classify(model, readings, "event")]
    assert [d for _, d in told] == whole


def test_a_lower_threshold_for_normal_raises_fewer_alarms(model):
    tolerant = model.with_thresholds({"normal": 0.001})
    assert not list(classify(tolerant, faulty(FLOW, -5), "event"))


def test_normal_may_have_two_states_and_neither_hides_a_fault():
    def switching(seed):
        readings = plant(1600, seed)
        readings.values[readings.times // 200 % 2 == 1, FLOW] += 40
        return readings

    model, between = train([example("both", switching(0), "normal")]), plant(200, 3)
    assert np.mean([result.label == "normal" for result in classify(model, switching(1))]) > 0.97
    between.values[:, FLOW] += 20
    assert {result.departing for result in classify(model, between)} == {("flow",)}


@pytest.mark.parametrize("value", [np.nan, 0.3])
def test_a_dead_or_stuck_channel_is_named_and_the_others_still_alarm(model, value):
    readings = faulty(FLOW, -5)
    readings.values[100:, SHAKE] = value
    results = [result for result in classify(model, readings) if result.start_s > 110]
    assert {result.missing for result in results} == {("shake",)}
    assert {result.departing for result in during(results)} == {("flow",)}
    assert {result.label for result in results if result.end_s <= 300} == {"normal"}
    assert {detection.missing for detection in classify(model, readings, "event")} == {("shake",)}


def test_a_flow_that_stops_dead_is_an_alarm(model):
    results = during(classify(model, faulty(FLOW, gain=0)))
    assert {(result.label, result.departing) for result in results} == {("unknown", ("flow",))}


@pytest.mark.parametrize("value", [np.nan, 7.0])
@pytest.mark.parametrize("channel", range(3))
def test_a_class_is_known_without_one_channel(sensor_model, channel, value):
    walk = movement("walk", 12, 9)
    walk.values[:, channel] = value
    found = {(result.label, result.missing) for result in classify(sensor_model, walk)}
    assert found == {("walk", (walk.names[channel],))}


def test_a_known_fault_has_its_name_and_a_new_one_is_unknown():
    def blocked(seed):
        readings = plant(300, seed)
        readings.values[:, FLOW] -= 6
        return readings

    model = train(
        [example(f"n{seed}", plant(300, seed), "Healthy") for seed in range(2, 5)]
        + [example(f"b{seed}", blocked(seed), "blocked") for seed in range(5, 8)]
    )
    assert {detection.label for detection in classify(model, blocked(8), "event")} == {"blocked"}
    assert {d.label for d in classify(model, faulty(SHAKE, gain=8), "event")} == {"unknown"}


def test_hold_times_follow_how_seldom_a_channel_changes():
    readings = plant(600, 0)
    readings.values[np.arange(600) % 15 > 0, FLOW] = np.nan
    readings.values[:, LOAD] = readings.times // 100
    assert train([example("seldom", readings, "normal")]).extractor.holds_s == (30, 0, 16, 200)


def test_a_stored_model_alarms_alike(model, tmp_path):
    save_model(model, tmp_path / "m")
    readings = faulty(FLOW, -5)
    assert list(classify(load_model(tmp_path / "m"), readings)) == list(classify(model, readings))


def test_too_little_of_normal_is_refused():
    with pytest.raises(StridulaError, match="at least 96 s"):
        train([example("short", plant(60, 0), "normal")])


def test_differences_are_from_the_mean_of_the_nearest_by_the_measures_present():
    random = np.random.default_rng(0)
    references, points = random.normal(size=(50, 3, 4)), random.normal(size=(6, 3, 4))
    points[::2, 1] = np.nan
    for point, found in zip(points, differences(points, references)[0], strict=True):
        nearest = np.argsort(np.nansum((references - point) ** 2, axis=(1, 2)))[:8]
        away = np.nan_to_num(point - references[nearest].mean(axis=0))
        assert found == pytest.approx(np.abs(away))


def test_skabs_protocol():
    shared_data("pump")
    f1, false_alarms = pump.scores()
    assert f1 >= 0.86
    assert false_alarms <= 0.07


def test_marked_events_of_one_class_are_not_taken_for_normal():
    spans = Span("leak", 100, 300), Span("leak", 400, 550)
    assert train([Example("marked", plant(600, 0), spans, "marked")]).normal is None


def test_training_data_may_have_a_dead_stretch_and_a_constant_channel():
    def with_setpoint(readings):
        readings.values[:, LOAD] = 5
        return readings

    healthy = with_setpoint(plant(600, 0))
    healthy.values[200:300, SHAKE] = np.nan
    model = train([example("patchy", healthy, "normal")])
    results = list(classify(model, with_setpoint(faulty(FLOW, -5))))
    assert {result.departing for result in during(results)} == {("flow",)}
    assert {(r.label, r.missing) for r in results if r.end_s <= 300} == {("normal", ())}


@pytest.mark.parametrize("seed", range(20))
def test_a_restarted_reader_gives_the_same_pieces_of_an_alarm(seed):
    random = np.random.default_rng(seed)
    labels = np.repeat(random.choice([None, 0, 1], 12), random.integers(1, 20, 12))

    def read(first, stop):
        events, told = Events(Cutting(8, 3), first == 0, prompt=True), []
        for n in range(first, stop):
            heard = [] if labels[n] is None else [Heard(n, labels[n], 1.0, True, None, None)]
            pieces = events.add(range(n, n + 1), heard)
            told += [(n, p.label, p.first, p.stop, p.continues) for p in pieces]
        return events, told

    _, whole = read(0, len(labels))
    for killed in range(1, len(labels)):
        _, again = read(max(read(0, killed)[0].needed_moment, 0), len(labels))
        assert set(again) <= set(whole)
        assert {piece for piece in whole if piece[0] >= killed} <= set(again)


def test_a_restless_machine_does_not_deafen_the_alarm_for_a_calm_one():
    restless = plant(600, 5)
    restless.values[:, FLOW] = np.random.default_rng(0).normal(120, 15, 600)
    calm = [example(f"calm {seed}", plant(600, seed), "normal") for seed in (0, 2, 3)]
    model = train([*calm, example("restless", restless, "normal")])
    assert {r.departing for r in during(classify(model, faulty(FLOW, -10)))} == {("flow",)}
