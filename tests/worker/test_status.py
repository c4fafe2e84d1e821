"""A stream that delivers messages has results, or a status that says why not."""

import logging

import numpy as np
import pytest
from msgspec.structs import replace

from stream_app.cli.timing_options import with_timing
from stream_app.kafka.messages import encode
from tests.support.bench import Bench, as_messages, assert_restarts_change_nothing
from tests.support.models import CRICKET_RATE
from tests.support.plants import START_S, workout
from tests.support.traffic import synthetic_night

WORKOUT = workout(seconds=10)
STEPS = np.arange(len(WORKOUT.times))
CHUNKS = [replace(c, end=False) for c in synthetic_night(CRICKET_RATE, 5).chunks("s", 0.25)]


def blank(first, columns):
    values = WORKOUT.values.copy()
    values[first:, columns] = np.nan
    return replace(WORKOUT, values=values)


def timed(times):
    return replace(WORKOUT, times=times.astype(float), utc=bool(times[0] >= START_S))


def live(model, messages, seconds=30):
    """Deliver the messages evenly over `seconds`, and wait a little."""
    bench = Bench(model)
    for group in np.array_split(np.arange(len(messages)), seconds):
        bench.append(*[messages[at] for at in group]).work(1)
    return bench.work(10)


@pytest.mark.parametrize(
    ("readings", "cause", "words"),
    [
        (blank(0, 1), "missing_channels", "ay"),
        (blank(450, 2), "missing_channels", "az"),
        (replace(WORKOUT, names=("ax", "AY", "other")), "missing_channels", "az"),
        (timed(START_S + STEPS / 5), "too_slow", "0.2 s apart, and were 0.02 s"),
    ],
)
def test_poorer_results_come_with_their_cause(sensor_model, readings, cause, words):
    bench = live(sensor_model, as_messages(readings, 10))
    status = bench.statuses()[-1]
    assert (status.stream, status.cause, status.has_results) == ("s", cause, True)
    assert words in status.reason
    assert len(bench.windows()) >= len(live(sensor_model, [WORKOUT]).windows()) * 0.8


@pytest.mark.parametrize(
    ("readings", "cause", "words"),
    [
        (blank(0, slice(None)), "missing_channels", "no channel"),
        (replace(WORKOUT, names=("x", "y", "z")), "rejected", "missing: ax, ay, az"),
        (timed(STEPS * 20), "too_slow", "time_ms"),
        (timed(START_S + STEPS * 0), "clock_stopped", "1780000000"),
        (timed(START_S + STEPS % 20 * 0.02 + STEPS // 20 % 2 * 900), "out_of_order", "back"),
        (timed(START_S + STEPS * 0.02 + STEPS // 40), "gaps", "breaking off"),
    ],
)
def test_readings_without_results_have_a_cause(sensor_model, caplog, readings, cause, words):
    bench = live(sensor_model, as_messages(readings, 10))
    [status] = bench.statuses()
    assert (status.stream, status.cause, status.has_results) == ("s", cause, False)
    assert words in status.reason
    assert not bench.windows()
    assert f"'s' ({cause})" in caplog.text
    assert bench.metric("troubled_streams", cause=cause) == 1


@pytest.mark.parametrize(
    ("chunks", "cause"),
    [
        (CHUNKS[::2], "gaps"),
        ([replace(chunk, offset=0) for chunk in CHUNKS], "clock_stopped"),
        ([replace(chunk, rate=100) for chunk in CHUNKS], "rejected"),
        ([(b"s", b"\0", encode(chunk).headers) for chunk in CHUNKS], "rejected"),
    ],
)
def test_sound_without_results_has_a_cause(cricket_model, chunks, cause):
    assert [status.cause for status in live(cricket_model, chunks).statuses()] == [cause]


def test_whole_streams_have_no_status(sensor_model, cricket_model):
    coarse = timed(np.floor(WORKOUT.times))
    benches = [live(sensor_model, as_messages(readings, 1)) for readings in (WORKOUT, coarse)]
    assert benches[0].work(60).work().records() == benches[1].work(60).work().records() != []
    assert not any(bench.statuses() for bench in [*benches, live(cricket_model, CHUNKS)])


def test_a_fault_that_begins_and_ends_is_told_at_a_bounded_rate(sensor_model, caplog):
    caplog.set_level(logging.INFO)
    readings = workout(seconds=80)
    readings.times[1000:9000] = readings.times[1000]
    bench = live(sensor_model, as_messages(readings, 50), seconds=240)
    causes = [status.cause for status in bench.statuses()]
    assert causes[-1] == "ok"
    assert 3 <= causes.count("clock_stopped") == len(causes) - 1 <= 4
    assert len(caplog.records) == len(causes)
    assert bench.metric("troubled_streams", cause="clock_stopped") == 0


def test_many_streams_do_not_flood_the_log(sensor_model, caplog):
    bench = live(sensor_model, [(str(n).encode(), b"?", []) for n in range(2000)], seconds=20)
    assert len({status.stream for status in bench.statuses()}) == 2000
    assert len(caplog.records) < 25


def mistreated(random):
    """The workout, with a few of the things that befall readings."""
    times, values = WORKOUT.times - START_S, WORKOUT.values.copy()
    rows, pick = STEPS.astype(float), random.choice
    for fault in pick(8, size=3):
        a, b = sorted(pick([0, *random.integers(0, 1500, 2), 1500], 2))
        if fault == 0:
            values[a:b, pick(3)] = np.nan
        elif fault == 1:
            values[STEPS % pick([2, 15, 90]) > 0, pick(3)] = np.nan
        elif fault == 2:
            rows[:: pick([7, 30])] += pick([3, 10, 60, 400])
        elif fault == 3:
            times = np.floor(times)
        elif fault == 4:
            times[a:b] = times[min(a, 1499)]
        elif fault == 5:
            times = times * pick([0.5, 2, 10, 1000])
        elif fault == 6:
            times[a:] += pick([-20, -1, 0.3, 3, 40])
        else:
            values[random.random(values.shape) < pick([0.05, 0.9])] = np.nan
    order = np.argsort(rows, kind="stable")
    readings = replace(WORKOUT, times=START_S + times[order], values=values[order])
    return as_messages(readings, pick([4, 30]))


def mistreated_sound(random):
    pick, chunks = random.choice, CHUNKS[:60]
    change = [
        lambda c: replace(c, offset=int(c.offset * pick([0, 1, 3]))),
        lambda c: replace(c, rate=float(pick([3, 8000, CRICKET_RATE]))),
        lambda c: replace(c, samples=c.samples[:10]),
        lambda c: replace(c, run=str(c.offset)),
        lambda c: replace(c, samples=np.full((5, 1), np.nan)),
    ][pick(5)]
    first, share = pick([0, 15]), pick([0.3, 1])
    return chunks[:first] + [change(c) if random.random() < share else c for c in chunks[first:]]


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("kind", ["sensor_model", "cricket_model"])
def test_every_40_seconds_of_messages_bring_a_result_or_a_reason(kind, seed, request):
    bench, random = Bench(request.getfixturevalue(kind)), np.random.default_rng(seed)
    messages = mistreated(random) if kind == "sensor_model" else mistreated_sound(random)
    result_at = 0
    for second, group in enumerate(np.array_split(np.arange(len(messages)), 50)):
        before = len(bench.written("memberships"))
        bench.append(*[messages[at] for at in group]).work(2)
        if len(bench.written("memberships")) > before:
            result_at = second
        if second - result_at >= 20:
            assert not bench.statuses()[-1].has_results
    assert len(bench.statuses()) <= 11


@pytest.mark.parametrize("seed", range(6))
def test_a_restart_changes_no_result_of_mistreated_readings(sensor_model, seed):
    random = np.random.default_rng(seed)
    model = with_timing(sensor_model, ("ay=3",) if seed % 2 else (), lateness=0)
    streams = [mistreated(random), as_messages(replace(WORKOUT, stream="whole"), 100)]
    assert_restarts_change_nothing(model, streams, random)
