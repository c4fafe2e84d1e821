"""The audio features. Each turns a batch of windows into (windows, size).

A stored model names its features, so a released feature never changes: add another instead.
"""

from collections.abc import Callable

import numpy as np

from features.arrays import Floats
from features.audio.windows import (
    FINE_PER_STEP,
    FLOOR,
    STEPS,
    AudioWindows,
    averager,
    pool,
    time_mean,
    time_mean_square,
    variation,
)
from features.kernels import BANDS
from features.kernels.loader import run_kernel
from features.products import product
from features.spectrum import log_spectra, mel_edges

_PULSE_SCALES = 8


class Spectrum:
    """Where the energy lies: the log of each band's mean power, and the mean of its log."""

    def __call__(self, windows: AudioWindows) -> Floats:
        return np.hstack([np.log(windows.spectrum + FLOOR), windows.log_variation.mean])


class Dynamics:
    """How much each band varies: over the window, and between frames 1 and 4 apart."""

    def __call__(self, windows: AudioWindows) -> Floats:
        _, *parts = windows.log_variation
        return np.hstack([np.log(pool(part, 2) + 0.05) for part in parts])


class Timbre:
    """Spread and flux of the cepstrum, and how peaked the spectrum is: tones against hiss."""

    _COSINES = np.cos(np.pi * np.outer(range(20), np.arange(BANDS) + 0.5) / BANDS).astype("f4")

    def __call__(self, windows: AudioWindows) -> Floats:
        cepstrum = variation(product(self._COSINES, windows.log_power))
        loudness = np.sqrt(np.ones(BANDS, np.float32) @ windows.power + FLOOR)
        loudness /= loudness.sum(axis=1, keepdims=True)
        peaked = (_curvature(windows.log_power) @ loudness[:, :, None])[:, :, 0]
        return np.hstack(
            [
                np.log(np.hstack([cepstrum.spread, cepstrum.flux]) + 0.1),
                pool(np.hstack([peaked, _curvature(windows.log_variation.mean)]), 2),
            ]
        )


class Phrasing:
    """Slow modulation, up to 48 cycles a window, in eight groups of bands."""

    _GROUPS = np.repeat(np.eye(8, dtype=np.float32), BANDS // 8, axis=1) * 8 / BANDS
    _EDGES = mel_edges(0, STEPS / 2, 10, knee=2)

    def __call__(self, windows: AudioWindows) -> Floats:
        envelopes = np.sqrt(np.sqrt(product(self._GROUPS, windows.power) + FLOOR))
        return log_spectra(
            envelopes / time_mean(envelopes)[:, :, None] - 1, STEPS, self._EDGES, 1e-5
        )


class PulseRhythm:
    """Rate and shape of the pulses in the fine envelope, with the lowest bands turned down."""

    _EDGES = mel_edges(0, STEPS * FINE_PER_STEP / 2, 48, knee=8)
    _QUANTILES = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 0.999])

    def __call__(self, windows: AudioWindows) -> Floats:
        weights = np.minimum(4 ** np.arange(-3, windows.fine.shape[1] - 3, dtype=np.float32), 1)
        envelope = windows.envelopes(weights[None] @ windows.fine, FLOOR / 100)
        rates = log_spectra(envelope, STEPS * FINE_PER_STEP, self._EDGES, 1e-6)
        values = envelope[:, 0]
        places = (self._QUANTILES * values.shape[1]).astype(int)
        quantiles = np.log(np.sort(values)[:, places] + 1.02)
        return np.hstack([rates, quantiles, pulse_shapes(values)])


def pulse_shapes(envelopes: Floats) -> Floats:
    """Size, asymmetry and sparseness of rises and falls, at time scales an octave apart."""
    sums = np.empty((4, len(envelopes), _PULSE_SCALES), np.float32)
    work = np.zeros(envelopes.shape[1] + 48, np.float32)
    run_kernel("changes", envelopes, *envelopes.shape, _PULSE_SCALES, work, sums)
    squares = sums[0] + 1e-6
    return np.hstack(
        [
            np.log(squares),
            np.arcsinh(sums[1] / (squares * np.sqrt(squares))),
            np.log(sums[2] ** 2 / squares + 1e-3),
            np.log(sums[3] + 1e-4),
        ]
    )


class BandPulses:
    """Modulation of each pair of fine bands, up to 768 cycles a window, and their spikiness."""

    def __call__(self, windows: AudioWindows) -> Floats:
        pairs = windows.modulation[:, ::2] + windows.modulation[:, 1::2]
        rates = (pairs[:, :, ::2] + pairs[:, :, 1::2]).reshape(len(pairs), -1) / 4
        return np.hstack([rates, np.log1p(time_mean_square(windows.fine_envelopes))])


class BandRhythm:
    """In format 1: modulation of each fine band, and how spiky the band is."""

    _EDGES = mel_edges(0, STEPS * FINE_PER_STEP / 2, 14, knee=6)

    def __call__(self, windows: AudioWindows) -> Floats:
        envelopes = windows.fine_envelopes
        rates = log_spectra(envelopes, STEPS * FINE_PER_STEP, self._EDGES, 1e-6)
        return np.hstack([rates, np.log1p(time_mean_square(envelopes))])


class Contour:
    """In format 1: the spectrogram itself, coarsely, for windows centred on short calls."""

    def __call__(self, windows: AudioWindows) -> Floats:
        frames = windows.power.shape[2]
        slices = averager(9, frames).T
        picture = averager(16, BANDS) @ windows.log_power @ slices
        envelope = np.log(averager(2, BANDS) @ windows.power @ averager(24, frames).T + FLOOR)
        return np.hstack([part.reshape(len(part), -1) for part in (picture, envelope)])


AUDIO_FEATURES: dict[str, Callable[[AudioWindows], Floats]] = {
    "spectrum": Spectrum(),
    "dynamics": Dynamics(),
    "timbre": Timbre(),
    "phrasing": Phrasing(),
    "pulse rhythm": PulseRhythm(),
    "band pulses": BandPulses(),
    "band rhythm": BandRhythm(),
    "contour": Contour(),
}


def _curvature(bands: Floats) -> Floats:
    slopes = bands[:, 1:] - bands[:, :-1]
    bends = slopes[:, 1:] - slopes[:, :-1]
    size: Floats = np.abs(bends, out=bends)
    return size
