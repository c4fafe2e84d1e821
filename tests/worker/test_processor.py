"""Streams as they really come, through the worker's loop with a list in the place of Kafka."""

import json

import numpy as np
import pytest
from msgspec.structs import replace

from stream_app.engine.replay import replay
from stream_app.kafka.messages import encode
from stream_app.model.inputs import Chunk
from stream_app.synthetic import SPECIES, cricket_song
from tests.support.bench import Bench, as_messages, assert_restarts_change_nothing, in_order
from tests.support.models import CRICKET_RATE, movement
from tests.support.traffic import START, Recording, content, synthetic_night

NIGHT = synthetic_night(CRICKET_RATE, seed=5, bouts=4, start=START)


@pytest.fixture
def bench(cricket_model):
    return Bench(cricket_model)


@pytest.fixture(scope="module")
def offline(cricket_model):
    return in_order(NIGHT.replayed(cricket_model))


def without_end(chunks):
    return [replace(chunk, end=False) for chunk in chunks]


@pytest.mark.parametrize("seconds", [0.01, 0.37, 7])
def test_the_length_of_chunks_does_not_matter(bench, offline, seconds):
    bench.append(*NIGHT.chunks("s", seconds)).work()
    assert bench.records() == offline
    assert bench.acked == len(bench.log)
    assert bench.metric("windows_total") + bench.metric("detections_total") == len(offline)


def test_repeated_and_overlapping_chunks_change_nothing(bench, offline):
    chunks = NIGHT.chunks("s", 0.5)
    chunks[20] = NIGHT.chunk("s", chunks[20].offset - 1600, chunks[21].offset)
    bench.append(*chunks[:12], *chunks[9:]).work()
    assert bench.records() == offline
    assert (bench.count("repeat"), bench.count("gap")) == (3, 0)


@pytest.mark.parametrize("is_late", [False, True])
def test_no_window_spans_a_lost_or_late_chunk(bench, offline, is_late):
    chunks = NIGHT.chunks("s", 0.5)
    bench.append(*chunks[:20], chunks[21], *chunks[20:21] * is_late, *chunks[22:]).work()
    whole = [r for r in offline if "top" in r and (r["end_s"] <= 10 or r["start_s"] >= 10.5)]
    assert [r["start_s"] for r in bench.windows()] == [r["start_s"] for r in whole]
    assert not any(r["start_s"] < 10.5 and r["end_s"] > 10 for r in bench.records())
    assert (bench.count("gap"), bench.count("repeat")) == (1, is_late)


def test_one_absurd_offset_does_not_silence_a_stream(bench, offline):
    chunks = NIGHT.chunks("s", 0.5)
    bench.append(*chunks[:14], replace(chunks[14], offset=2**52), *chunks[15:]).work()
    assert [r for r in bench.windows() if r["start_s"] > 12] == [
        r for r in offline if "top" in r and r["start_s"] > 12
    ]
    assert (bench.count("gap"), bench.count("jumped_back")) == (1, 1)


def test_a_sender_may_restart_at_another_rate_without_a_new_run(bench, cricket_model):
    faster = synthetic_night(24_000, seed=6)
    bench.append(*NIGHT.chunks("s", 0.5)[:20]).work().output.clear()
    bench.append(*faster.chunks("s", 0.5)).work()
    assert all(record in bench.records() for record in faster.replayed(cricket_model))
    assert bench.count("format_changed") == 1


def test_unusable_messages_are_rejected_and_nothing_else_is_lost(bench, offline):
    chunks = NIGHT.chunks("s", 0.5)
    nan = replace(chunks[5], samples=np.full((100, 1), np.nan, np.float32))
    bad = [nan, replace(chunks[5], rate=3), (None, b"x", []), movement("run", 1, seed=9)]
    bench.append(*chunks[:5], *bad, *chunks[5:]).work()
    assert bench.records() == offline
    for reason, cause in zip(bench.reasons(), ["NaN", "3 Hz", "no key", "sound"], strict=True):
        assert cause in reason
    assert json.loads(bench.written("rejected")[0])["id"] == "chunks/0/5"
    assert (bench.count("rejected"), bench.acked) == (4, len(bench.log))


def test_a_silent_stream_is_closed_through_the_log(bench, offline):
    bench.append(*without_end(NIGHT.chunks("s", 0.5))).work().work(59)
    sent = len(bench.log)
    assert bench.work().acked < sent
    assert bench.records() != offline
    bench.work(1).restart()
    assert bench.work().acked == len(bench.log) == sent + 1
    assert bench.records() == offline
    assert (bench.metric("closings_total", cause="idle"), bench.metric("open_streams")) == (1, 0)


def test_a_marker_that_comes_too_late_closes_nothing(bench, offline):
    chunks = NIGHT.chunks("s", 0.5)
    bench.append(*chunks[:9]).work().append(chunks[9]).work(60, limit=0)
    assert bench.metric("closings_total", cause="idle") == 1
    assert bench.append(*chunks[10:]).work().records() == offline


def test_slow_streams_outlast_a_fast_neighbour(bench, offline):
    for number, chunk in enumerate(NIGHT.chunks("s", 5)):
        bench.append(chunk).work().append(*NIGHT.chunks("fast", 0.1, run=str(number))).work(69)
    assert bench.records() == offline
    assert bench.metric("closings_total", cause="idle") == 0


def test_over_the_limit_the_least_recently_seen_is_closed(cricket_model, offline):
    bench = Bench(cricket_model, max_streams=2)
    one, other = NIGHT.chunks("one", 0.5), NIGHT.chunks("other", 0.5)
    bench.append(one[0], *without_end(NIGHT.chunks("s", 0.5)), one[1], other[0]).work().work()
    assert bench.records() == offline
    assert bench.append(*one[2:]).work().records("one") == offline
    assert bench.metric("closings_total", cause="over_limit") == 1


def test_a_backlog_of_100000_stream_names_keeps_few_open(cricket_model, offline):
    bench = Bench(cricket_model, max_streams=1500)
    _, value, headers = encode(Chunk(stream="", samples=np.ones((1, 1)), rate=8000, offset=1))
    chunks = NIGHT.chunks("s", 0.1)
    for number in range(100_000):
        bench.append((str(number).encode(), value, headers))
        if number % 100 == 0 and chunks:
            bench.append(chunks.pop(0))
    while bench.count("started") <= 100_000:
        assert bench.work(limit=2000).metric("open_streams") <= 3000
    assert bench.records() == offline
    assert bench.metric("closings_total", cause="forced") >= 97_000


def messy(items, random):
    """Lose, repeat and delay a few."""
    items = list(items)
    for at in sorted(random.integers(1, len(items) - 4, size=3), reverse=True):
        a, b, c = items[at : at + 3]
        items[at : at + 3] = [[b, c], [a, b, a, c], [b, c, a]][random.integers(3)]
    return items


@pytest.mark.parametrize("seed", range(8))
def test_restarting_at_any_ack_gives_the_same_bytes_for_messy_sound(cricket_model, seed):
    random = np.random.default_rng(seed)
    streams = [
        messy(NIGHT.chunks("a", 0.3), random),
        messy(without_end(NIGHT.chunks("b", 1.1)), random),
    ]
    assert_restarts_change_nothing(cricket_model, streams, random)


@pytest.mark.parametrize("seed", range(8))
def test_restarting_at_any_ack_gives_the_same_bytes_for_messy_readings(sensor_model, seed):
    random = np.random.default_rng(seed)
    streams = [
        messy(as_messages(movement("walk", 60, 9, start_s=1.78e9, utc=True), 50), random),
        messy(as_messages(movement("run", 40, 9, start_s=77.0), 20), random),
    ]
    assert_restarts_change_nothing(sensor_model, streams, random)


@pytest.mark.parametrize("lost", [1, 2, 61, 62])
def test_the_size_of_batches_changes_no_byte_after_a_gap(cricket_model, lost):
    song = Recording(cricket_song(SPECIES[0], 16, CRICKET_RATE, seed=9), CRICKET_RATE)
    chunks = song.chunks("s", 0.1)
    del chunks[lost]
    at_once, singly = Bench(cricket_model).append(*chunks).work(), Bench(cricket_model)
    for chunk in chunks:
        singly.append(chunk).work()
    assert singly.written("detections") == at_once.written("detections") != []


def test_single_readings_give_what_their_table_gives(sensor_model):
    walk = replace(movement("walk", 30, seed=9, start_s=1.78e9, utc=True), stream="s")
    bench = Bench(sensor_model).append(*as_messages(walk, 1)).work().work(60).work()
    table = [r for per in ("window", "event") for r in replay(sensor_model, walk, "", per)]
    assert bench.records() == in_order(map(content, table))


def absurd_message(random, is_sensor):
    def pick(*choices):
        return choices[random.integers(len(choices))]

    headers = pick({}, {"end": "1"}, {"time": "1900-01-01T00:00:00Z"})
    if is_sensor and pick(True, False):
        first, step = pick(0, -50, 1.78e9, 9e10, -9e10), pick(0, 0.02, 0.5, -0.02, 1e-9, 100)
        names = pick(["ax", "ay", "az"], ["ax", "ay", "az"], ["ax"])
        rows = [
            {"time": first + n * step} | {name: pick(0, 1, 1, None, 1e300) for name in names}
            for n in range(pick(0, 1, 300))
        ]
        value = json.dumps(rows).encode()
    else:
        value = random.bytes(pick(0, 6, 1800, 60_000))
        headers |= {"channels": 3, "names": "ax,ay,az", "rate": pick(1e-300, 6.25, 50, 1000.5, 1e6)}
        headers["offset"] = pick(0, 1, 300, 10_000, 2**40, 2**53 - 300, 2**53)
    return b"s", value, [(name, str(text).encode()) for name, text in headers.items()]


@pytest.mark.parametrize("kind", ["cricket_model", "sensor_model"])
def test_no_message_stops_the_worker_or_holds_its_commits(kind, request):
    model, random = request.getfixturevalue(kind), np.random.default_rng(0)
    for _ in range(100):
        bench = Bench(model)
        for _ in range(4):
            bench.append(absurd_message(random, kind == "sensor_model")).work()
        assert bench.work(1e5).work().acked == len(bench.log)
        assert not any(b"null" in value for value in bench.written("memberships", "detections"))
