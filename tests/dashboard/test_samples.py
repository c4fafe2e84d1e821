"""Joining messages, drawing them, and telling a sound from the quiet."""

import numpy as np
import pytest
from scipy.signal import lfilter

from stream_app.dashboard.pictures import FLOOR_DB, picture
from stream_app.dashboard.unknown import standing_out
from stream_app.history.joining import join
from stream_app.model.inputs import Chunk, Readings
from tests.support.field import RATE, chunks_of, hiss, pcm, with_tone


def whole(samples, rate=RATE):
    return Chunk(stream="pond", samples=pcm(samples), rate=rate, offset=0)


def test_repeated_overlapping_and_late_chunks_join_to_the_original():
    samples = hiss(4)
    chunks = chunks_of("pond", samples) + chunks_of("pond", samples[1234:30_000], first=1234)
    shuffled = [chunks[at] for at in np.random.default_rng(0).permutation(len(chunks))]
    joined = join(shuffled + chunks[:2], 0.25, 3.75)
    assert joined.offset == 4000
    np.testing.assert_array_equal(joined.samples, pcm(samples)[4000:60_000])


def test_nothing_is_joined_across_a_gap():
    chunks = chunks_of("pond", hiss(4))
    joined = join(chunks[:2] + chunks[3:], 0, 4)
    assert (joined.offset, len(joined.samples)) == (1.5 * RATE, 2.5 * RATE)
    assert join(chunks, 5, 6) is None


def test_readings_are_joined_by_time_and_name():
    def readings(times, names, values):
        return Readings(stream="s", times=np.array(times), names=names, values=np.array(values))

    parts = [
        readings([2.0, 3.0], ("y", "x"), [[20, 2.0], [30, 3]]),
        readings([1.0], ("x",), [[1.0]]),
    ]
    joined = join(parts, 0, 2.5)
    assert (joined.names, joined.times.tolist()) == (("y", "x"), [1, 2])
    np.testing.assert_array_equal(joined.values, [[np.nan, 1], [20, 2]])


@pytest.mark.parametrize(("names", "kind"), [(("ax", "ay"), Readings), (("Left", "Right"), Chunk)])
def test_named_channels_are_a_sensors(names, kind):
    chunk = Chunk(
        stream="s", samples=np.ones((100, 2), np.float32), rate=50, offset=50, names=names
    )
    assert isinstance(join([chunk], 0, 9), kind)


@pytest.mark.parametrize(("rate", "hz"), [(16_000, 4000), (250_000, 62_500)])
def test_a_tone_is_drawn_at_its_time_pitch_and_level(rate, hz):
    drawn = picture(whole(with_tone(hiss(4, rate), 1, 2, hz, rate), rate), 40)
    levels = np.frombuffer(drawn.levels, np.uint8).reshape(40, drawn.rows) / 2 + FLOOR_DB
    assert (drawn.start_s, drawn.end_s, drawn.peak_hz) == (0, 4, hz)
    assert levels[15].argmax() == drawn.rows // 2
    assert levels[15].max() == pytest.approx(20 * np.log10(0.2), abs=0.6)
    assert levels[[*range(9), *range(21, 40)]].max() < -55


def test_a_few_samples_or_broken_ones_still_make_a_picture():
    samples = np.array([[np.nan], [np.inf], [3e38]], np.float32)
    drawn = picture(Chunk(stream="s", samples=samples, rate=RATE, offset=0), 40)
    assert len(drawn.levels) == drawn.rows


def test_thinned_traces_keep_their_peaks():
    values = np.zeros((10_000, 1))
    values[[1234, 7777], 0] = 5, -3
    drawn = picture(Readings(stream="s", times=np.arange(1e4), values=values, names=("x",)), 50)
    assert (len(drawn.times), max(drawn.values[0]), min(drawn.values[0])) == (100, 5, -3)


@pytest.mark.parametrize("rate", [8000, 44_100])
@pytest.mark.parametrize("seed", range(3))
def test_silence_and_even_noise_do_not_stand_out(rate, seed):
    noise = hiss(8, rate, seed)
    for samples in (
        0 * noise,
        noise / 60,
        noise,
        50 * noise,
        lfilter([1], [1, -0.95], noise) + 0.1,
    ):
        assert standing_out(whole(samples, rate)) is None


def test_a_short_call_and_a_steady_song_stand_out():
    faint = hiss(8) + with_tone(np.zeros(8 * RATE), 5.0, 5.2, 3000) / 40
    assert 5.0 <= standing_out(whole(faint)) <= 5.2
    assert standing_out(whole(with_tone(hiss(8), 0, 8, 3000))) is not None
