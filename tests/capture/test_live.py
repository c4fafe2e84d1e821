import threading
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from stream_app.capture import live
from stream_app.capture.blocks import MOST_CHUNK_BYTES, Block, recut, unbroken
from stream_app.capture.clock import SampleClock
from tests.support.sending import joined, make_feed, noise


@pytest.mark.parametrize("ppm", [-200, 0, 200])
def test_times_stay_true_over_days_of_drift_jitter_and_stalls(ppm):
    rate, blocks = 48_000, 2 * 86_400
    taken = 1000 + np.arange(1, blocks + 1) / (1 + ppm * 1e-6)
    delays = np.random.default_rng(1).exponential(0.01, blocks)
    delays[50::500] = 8
    clock, errors = SampleClock(rate), []
    for number, arrived in enumerate(np.maximum.accumulate(taken + delays).tolist(), 1):
        clock.observe(number * rate, arrived)
        errors.append(clock.moment(number * rate))
    # Counting samples alone would be 35 s out by now.
    assert np.abs(errors - taken)[20:].max() < 0.02


def test_chunks_follow_the_date_when_it_is_corrected(monkeypatch):
    now = SimpleNamespace(elapsed=0.0, step=0.0)
    monkeypatch.setattr(live, "LONGEST_BURST_S", 0)
    boot = datetime(2026, 6, 1, tzinfo=UTC)
    wall = SimpleNamespace(now=lambda _: boot + timedelta(seconds=now.elapsed + now.step))
    monkeypatch.setattr(live, "datetime", wall)
    monkeypatch.setattr(live, "time", SimpleNamespace(monotonic=lambda: now.elapsed))

    def blocks():
        for number in range(100):
            now.elapsed, now.step = (number + 1) / 10, 3600 * (number >= 50)
            yield Block(noise(100), 1000, arrived=now.elapsed)

    times = [(chunk.time - boot).total_seconds() for chunk in live.timed_chunks(blocks(), "s", "r")]
    assert times == pytest.approx([n / 10 + 3600 * (n >= 50) for n in range(100)], abs=1e-5)


def test_a_burst_is_sent_although_nothing_follows_it(monkeypatch):
    monkeypatch.setattr(live, "WARM_UP_S", 0.05)
    go_on, sound = threading.Event(), noise(400)

    def blocks():
        yield Block(sound[:200], 1000)
        assert go_on.wait(60)
        yield Block(sound[200:], 1000)

    chunks = live.timed_chunks(blocks(), "s", "r")
    before_pause = [next(chunks), next(chunks)]
    go_on.set()
    np.testing.assert_array_equal(joined([*before_pause, *chunks]), sound)


@pytest.mark.parametrize("seed", range(10))
def test_recutting_keeps_every_frame(seed):
    random = np.random.default_rng(seed)
    sound = noise(5000, 2, seed)
    pieces = list(recut(np.split(sound, np.sort(random.integers(0, 5000, 30))), 3000, 0.1))
    assert [len(piece) for piece in pieces] == [300] * 16 + [200]
    np.testing.assert_array_equal(np.concatenate(pieces), sound)


def test_wide_fast_audio_is_cut_to_fit_any_broker():
    pieces = recut([np.zeros((384_000, 8), np.float32)], 384_000, 1.0)
    assert max(piece.nbytes for piece in pieces) == MOST_CHUNK_BYTES


@pytest.mark.parametrize(
    "change",
    [{"after_loss": True}, {"rate": 16_000}, {"samples": noise(9, 2)}, {"arrived": 17}],
)
def test_what_begins_a_new_run(change):
    usual = {"samples": noise(9), "rate": 8000, "arrived": 1}
    blocks = [Block(**usual), Block(**usual), Block(**usual | change)]
    assert [len(list(run)) for run in unbroken(blocks, pause_s=15)] == [2, 1]


def test_back_off_doubles_to_a_limit_and_starts_over_after_a_steady_run(monkeypatch):
    feed, delays = make_feed("mic"), []
    feed.stop = SimpleNamespace(is_set=bool, wait=lambda s: delays.append(s) or len(delays) == 10)
    monkeypatch.setattr(live, "STEADY_S", -1)

    def connect():
        if len(delays) == 8:
            yield Block(noise(800), 8000)
        raise live.SourceError("unplugged")

    live.keep_open(feed, connect, live.send_live)
    assert delays == [1, 2, 4, 8, 16, 32, 60, 60, 1, 2]
