"""The spectrograms that all audio features share."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from features.arrays import Floats
from features.kernels import BANDS
from features.kernels.loader import run_kernel
from features.spectrum import log_spectra, mel_edges

STEPS = 96
FINE_PER_STEP = 16
FLOOR = 1e-5  # 50 dB under the strongest band; what is quieter depends on the recorder


class Variation(NamedTuple):
    """Of each row, over time. The fluxes are the mean sizes of changes 1 and 4 frames apart."""

    mean: Floats
    spread: Floats
    flux: Floats
    slow_flux: Floats


class AudioWindows:
    """A batch of windows.

    `power` is (windows, BANDS, frames), scaled so that each window's strongest band has a mean of
    1. `fine` is (windows, fine bands, 16 × frames): frames are too slow for the pulses of insects.
    """

    def __init__(self, power: Floats, fine: Floats) -> None:
        spectrum = time_mean(power)
        self.levels = (spectrum * _EMPHASIS).sum(axis=1)
        scale = 1 / (spectrum.max(axis=1, keepdims=True) + _SILENCE)
        self.spectrum = spectrum * scale
        self.power = np.multiply(power, scale[:, :, None], out=power)
        self.fine = fine
        self._fine_peaks = time_mean(fine).max(axis=1) + _SILENCE

    def envelopes(self, fine: Floats, floor: float) -> Floats:
        """Rows of `fine`, or mixes of them, as amplitudes that depart from a mean of 1."""
        windows, rows, length = fine.shape
        floors, out = np.repeat(self._fine_peaks * floor, rows), np.empty_like(fine)
        run_kernel("envelope", fine, windows * rows, length, floors, out)
        return out

    @cached_property
    def fine_envelopes(self) -> Floats:
        return self.envelopes(self.fine, FLOOR)

    @cached_property
    def modulation(self) -> Floats:
        """Log spectra of the fine envelopes, (windows, fine bands, 32), up to 768 cycles."""
        rates = log_spectra(self.fine_envelopes, STEPS * FINE_PER_STEP, _RATE_EDGES, 1e-6)
        return rates.reshape(*self.fine.shape[:2], -1)

    @cached_property
    def log_power(self) -> Floats:
        raised = self.power + FLOOR
        logs: Floats = np.log(raised, out=raised)
        return logs

    @cached_property
    def log_variation(self) -> Variation:
        return variation(self.log_power)


def variation(values: Floats) -> Variation:
    """`values` is (windows, rows, frames), with at least 20 frames."""
    windows, rows, frames = values.shape
    out = np.empty((4, windows, rows), np.float32)
    run_kernel("variation", values, windows * rows, frames, out)
    mean, variance, flux, slow_flux = out
    return Variation(mean, np.sqrt(variance), flux, slow_flux)


def time_mean(values: Floats) -> Floats:
    """The mean over the last axis of (windows, rows, time)."""
    # One small product per window is faster than a reduction, and as independent of the batch.
    means: Floats = values @ _equal_shares(values.shape[-1])
    return means


@cache
def _equal_shares(count: int) -> Floats:
    return np.full(count, 1 / count, np.float32)


def time_mean_square(values: Floats) -> Floats:
    squares: Floats = np.vecdot(values, values) / values.shape[-1]
    return squares


def pool(values: Floats, size: int) -> Floats:
    """Average each `size` neighbouring columns of (windows, columns)."""
    return time_mean(values.reshape(len(values), -1, size))


@cache
def averager(parts: int, length: int) -> Floats:
    """A (parts, length) matrix that takes the mean of each of so many even parts."""
    belongs = np.arange(length) * parts // length == np.arange(parts)[:, None]
    weights: Floats = (belongs / belongs.sum(axis=1, keepdims=True)).astype(np.float32)
    return weights


_RATE_EDGES = mel_edges(0, STEPS * FINE_PER_STEP / 2, 32, knee=8)
_SILENCE = np.float32(1e-24)
# Rumble of wind and handling should not count as much as a call.
_EMPHASIS = np.minimum(np.arange(1, BANDS + 1, dtype=np.float32) / 16, 1) ** 2
