import os
import subprocess
import sys

import librosa
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from features.spectrum import BandAnalyser, mel_edges

RATE = 44_100


def noise(length, seed=0):
    return np.random.default_rng(seed).standard_normal(length, np.float32) / 10


def test_edges_are_librosas_mel_scale():
    expected = librosa.mel_frequencies(42, fmin=50, fmax=20_000, htk=True)
    assert_allclose(mel_edges(50, 20_000, 40, knee=700), expected)


@pytest.mark.parametrize("size", [512, 1024, 2048])
def test_band_powers_follow_librosas_mel_spectrogram(size):
    signal, starts = noise(RATE), np.arange(50) * 500
    low = 8 * RATE / size
    ours = BandAnalyser(RATE, size / RATE, mel_edges(low, 20_000, 8, knee=700)).powers(
        signal, starts
    )
    taper = np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2
    theirs = librosa.feature.melspectrogram(
        y=signal, sr=RATE, n_fft=size, hop_length=500, window=taper, center=False,
        n_mels=8, fmin=low, fmax=20_000, htk=True, norm=None,
    )  # fmt: skip
    # librosa samples each triangle at the bins, where Stridula integrates it between them.
    assert_allclose(ours, theirs[:, :50] * 2 / (size * (taper**2).sum()), rtol=0.08)


@pytest.mark.parametrize("length", [9, 16, 30, 57, 128, 256, 400, 919, 1520, 4000, 5000])
def test_the_kernel_is_numpys_transform(length):
    analyser = BandAnalyser(RATE, length / RATE, mel_edges(0, RATE / 2, 6, knee=2000))
    signal, starts = noise(12_000), np.arange(21) * 301
    frames = np.stack([signal[s : s + length] for s in starts]) * analyser.taper[:length]
    power = 4 * np.abs(np.fft.rfft(frames.astype(float), analyser.size)) ** 2
    bands = zip(analyser.first_bins, np.split(analyser.weights, analyser.bounds[1:-1]), strict=True)
    expected = [power[:, first : first + len(weights)] @ weights for first, weights in bands]
    assert_allclose(analyser.powers(signal, starts), expected, rtol=1e-3)


@pytest.mark.parametrize("rate", [22_050, 44_100, 48_000, 96_000, 44_100.5])
def test_a_tone_has_its_mean_square_at_any_rate(rate):
    edges = (0, 2000, 4000, 6000, 8000)
    tone = 0.5 * np.sin(2 * np.pi * 4500 * np.arange(8000) / rate).astype(np.float32)
    powers = BandAnalyser(rate, 0.02, edges).powers(tone, np.array([100]))[:, 0]
    assert_allclose(powers, [0, 0.125 * 0.75, 0.125 * 0.25], atol=2e-4)


def test_integers_and_floats_give_the_same_bits():
    analyser = BandAnalyser(RATE, 0.02, mel_edges(0, 9000, 5, knee=700))
    whole, starts = (noise(9000) * 32768).astype(np.int16), np.arange(0, 8000, 400)
    scaled = whole / np.float32(32768)
    assert_array_equal(analyser.powers(whole, starts), analyser.powers(scaled, starts))


def test_kernels_are_cached_and_survive_a_damaged_or_unwritable_cache(tmp_path):
    script = (
        "import sys, numpy as np; from stream_app.classifiers.neighbours import nearest;"
        "print(nearest(np.eye(3), np.eye(3)[2:], 1)[0].item(), 'numba' in sys.modules)"
    )

    def run(cache):
        environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
        return subprocess.check_output([sys.executable, "-c", script], env=environment).split()

    assert run(tmp_path) == [b"2", b"True"]
    assert run(tmp_path) == [b"2", b"False"]
    (cached,) = (tmp_path / "stridula").iterdir()
    cached.write_bytes(cached.read_bytes()[:-40])
    assert run(tmp_path) == [b"2", b"True"]
    assert run(cached) == [b"2", b"True"]
