import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from features.audio.catalogue import AUDIO_FEATURES
from features.audio.extractor import AudioExtractor
from features.extractor import Stretch
from features.sensors.catalogue import SENSOR_FEATURES
from features.sensors.extractor import SensorExtractor
from features.spectrum import mel_edges
from stream_app.synthetic import SPECIES, cricket_song

RATE = 44_100
AUDIO = AudioExtractor.design(RATE, 1.0)


def describe(extractor, samples, rate):
    windows = extractor.windows_before(len(samples), rate)
    return extractor.describe([Stretch(samples, rate, 0, 0, windows)]).vectors


def sensors(features=tuple(SENSOR_FEATURES)):
    return SensorExtractor(50, 0.02, 128, 64, features, ("x", "y"), (0, 0), (1, 1))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(1000, 500_000), st.sampled_from([0, 0.25, 0.733]), st.integers(1, 2**50))
def test_the_grid_functions_agree(rate, fraction, window):
    rate += fraction
    start, stop = AUDIO.window_start(window, rate), AUDIO.window_stop(window, rate)
    assert abs(stop - start - rate) <= 1
    assert [AUDIO.first_window_from(s, rate) for s in (start, start + 1)] == [window, window + 1]
    assert [AUDIO.windows_before(s, rate) for s in (stop - 1, stop)] == [window, window + 1]


def test_ten_seconds_hold_nineteen_windows():
    assert AUDIO.windows_before(10 * RATE, RATE) == 19
    assert AUDIO.window_start(2 * 86_400 * 365, RATE) == 86_400 * 365 * RATE


@pytest.mark.parametrize("rate", [8000, 44_100, 47_999.5, 250_000])
def test_a_window_depends_only_on_its_own_samples(rate):
    song = cricket_song(SPECIES[0], 11, rate, 0)
    together = describe(AUDIO, song, rate)
    for window in (0, 7, 17):
        start, stop = AUDIO.window_start(window, rate), AUDIO.window_stop(window, rate)
        alone = AUDIO.describe([Stretch(song[start:stop].copy(), rate, start, window, 1)])
        assert_array_equal(alone.vectors[0], together[window])


@pytest.mark.parametrize("hops", [1, 2, 12])
@pytest.mark.parametrize("rate", [8000, 47_999.5])
def test_shared_overlaps_change_no_bit(rate, hops):
    extractor = AudioExtractor(
        RATE, 1 / 96, 96, 96 // hops, tuple(AUDIO_FEATURES), centred=hops == 2
    )
    song, overlaps = cricket_song(SPECIES[0], 17, rate, 0), {}
    together = describe(extractor, song, rate)
    for first, count in ((0, 1), (1, 1), (2, 3), (5, 6), (11, 1), (13, 2), (15, 1)):
        stretch = Stretch(song, rate, 0, first, count, overlaps=overlaps)
        assert_array_equal(extractor.describe([stretch]).vectors, together[first : first + count])
    assert {window for window, _ in overlaps.values()} == {16}


def test_level_and_sample_rate_hardly_change_the_features():
    song, other = (cricket_song(name, 2, RATE, 0) for name in SPECIES[:2])
    vectors = describe(AUDIO, song, RATE)
    assert_allclose(describe(AUDIO, song / 1000, RATE), vectors, atol=2e-3)
    apart = np.abs(describe(AUDIO, other, RATE) - vectors).mean()
    for rate in (48_000, 96_000):
        resampled = describe(AUDIO, soxr.resample(song, RATE, rate), rate)
        assert np.abs(resampled - vectors).mean() < apart / 15


@pytest.mark.parametrize(("rate", "hertz"), [(44_100, 20_500), (250_000, 110_000)])
def test_the_highest_sounds_are_heard(rate, hertz):
    tone = np.sin(2 * np.pi * hertz * np.arange(rate) / rate).astype(np.float32)
    spectrum = describe(AudioExtractor.design(rate, 1.0), tone, rate)[0, :64]
    assert spectrum.argmax() >= 60


@pytest.mark.parametrize("pulses", [12, 45, 230])
def test_pulse_rhythm_peaks_at_the_pulse_rate(pulses):
    times = np.arange(RATE) / RATE
    song = np.sin(2 * np.pi * 7000 * times) * (1 + np.sin(2 * np.pi * pulses * times))
    extractor = AudioExtractor(RATE, 1 / 96, 96, 48, ("pulse rhythm",))
    band = describe(extractor, song.astype(np.float32), RATE)[0, :48].argmax()
    assert mel_edges(0, 768, 48, knee=8)[band + 1] == pytest.approx(pulses, rel=0.08)


@pytest.mark.parametrize("value", [0, 1, 1e-30, 1e10])
def test_silence_constants_and_clicks_give_finite_features(value):
    click = np.zeros(RATE, np.float32)
    click[500] = value
    for samples in (click, np.full(RATE, value, np.float32)):
        assert np.isfinite(describe(AUDIO, samples, RATE)).all()
        assert np.isfinite(describe(sensors(), samples[:1024].reshape(-1, 2), 50)).all()


def test_sensor_features_are_scipys_statistics():
    values = np.random.default_rng(0).gamma(2, size=(128, 2))
    motion = describe(sensors(("motion",)), values, 50)[0]
    assert_allclose(np.exp(motion[:2]), values.std(axis=0), rtol=1e-3)
    assert_allclose(np.sinh(motion[2:4]), stats.skew(values), rtol=1e-3)
    assert_allclose(np.expm1(motion[4:6]), stats.kurtosis(values, fisher=False), rtol=1e-3)
    coupling = describe(sensors(("coupling",)), values, 50)[0]
    assert coupling[0] == pytest.approx(stats.pearsonr(*values.T).statistic, abs=1e-3)


@pytest.mark.parametrize("rate", [20, 50, 73.5, 400])
def test_sensor_samples_at_any_rate_keep_their_level(rate):
    values = np.tile([3.0, -1.0], (int(rate * 8), 1))
    values += np.random.default_rng(0).normal(0, 0.01, values.shape)
    extractor = sensors()
    together = describe(extractor, values, rate)
    assert_allclose(np.sinh(together[:, :2]), np.tile([3, -1], (5, 1)), atol=0.01)
    start, stop = extractor.window_start(3, rate), extractor.window_stop(3, rate)
    alone = extractor.describe([Stretch(values[start:stop], rate, start, 3, 1)])
    assert_array_equal(alone.vectors[0], together[3])
