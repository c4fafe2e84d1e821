"""Band powers of short frames. Bands and frames are stated in hertz and seconds, so the same
sound gives the same powers at any sample rate, and nothing needs resampling."""

import math
from functools import cache, lru_cache

import numpy as np

from features.arrays import Array, Floats, Ints
from features.kernels import LANES
from features.kernels.loader import Pinned, run_kernel

_OVERSAMPLING = 8


class BandAnalyser:
    """Hann-tapered frames of `frame_s`, summed into triangular bands.

    Band i rises from `edges_hz[i]` to 1 at the next edge and falls to 0 at the one after.
    Nothing above `top_hz` is counted.
    """

    def __init__(
        self, rate: float, frame_s: float, edges_hz: tuple[float, ...], top_hz: float = math.inf
    ) -> None:
        exact_length = max(frame_s * rate, 4)
        self.length = int(exact_length + 1e-9)
        self.size = max(LANES, 1 << (self.length - 1).bit_length())
        self.taper = np.zeros(max(self.length, LANES), np.float32)
        self.taper[: self.length] = (
            np.sin(np.pi * (np.arange(self.length) + 0.5) / exact_length) ** 2
        )
        self._float_taper, self._whole_taper = Pinned(self.taper), Pinned(self.taper / 32768)
        turns = np.exp(-2j * np.pi * np.arange(self.size) / self.size)
        twiddles = turns.astype(np.complex64).view(np.float32)

        last_bin = self.size * min(top_hz / rate, 0.5)
        bands = [
            _triangle(np.array(edges_hz[i : i + 3]) * self.size / rate, last_bin)
            for i in range(len(edges_hz) - 2)
        ]
        self.first_bins = np.array([first for first, _ in bands], np.int64)
        self.bounds = np.cumsum([0] + [len(weights) for _, weights in bands])
        # The kernel's powers are four times too large, and one-sided bins count twice.
        scale = 1 / (2 * self.size * np.square(self.taper).sum())
        self.weights = (np.concatenate([weights for _, weights in bands]) * scale).astype("f4")
        tables = twiddles, _bit_reversed(self.size // 2), self.first_bins, self.bounds, self.weights
        self._tables = [Pinned(table) for table in tables]

    def powers(self, signal: Array, starts: Ints, offsets: Floats | None = None) -> Floats:
        """Return (bands, frames): the mean square in each band of the frames at ascending `starts`.

        `signal` is int16, or float32 with full scale 1. Past its end there is silence.
        Each frame first loses its entry of `offsets`.
        """
        if starts[0] < 0:
            raise ValueError("a frame begins before the signal")
        missing = starts[-1] + len(self.taper) - len(signal)
        if missing > 0:
            signal = np.concatenate([signal[starts[0] :], np.zeros(missing, signal.dtype)])
            starts = starts - starts[0]
        count, starts = len(starts), np.ascontiguousarray(starts, np.int64)
        if count % LANES:
            starts = np.concatenate([starts, starts[-1:].repeat(-count % LANES)])
        lost = np.zeros(len(starts), np.float32)
        if offsets is not None:
            lost[:count] = offsets
        taper = self._whole_taper if signal.dtype == np.int16 else self._float_taper
        out = np.empty((len(self.first_bins), len(starts)), np.float32)
        work = np.empty((2 * self.size + 1) * LANES, np.float32)
        run_kernel(
            "band_power",
            *(signal, starts, lost, len(starts), taper, len(self.taper), self.size),
            *self._tables,
            *(len(out), work, out),
        )
        return out[:, :count]


band_analyser = lru_cache(maxsize=256)(BandAnalyser)


@cache
def mel_edges(low: float, high: float, bands: int, *, knee: float) -> tuple[float, ...]:
    """Edges that are evenly spaced well below `knee` and logarithmic well above it."""
    return tuple((np.geomspace(low + knee, high + knee, bands + 2) - knee).tolist())


def log_spectra(rows: Floats, rate: float, edges: tuple[float, ...], floor: float) -> Floats:
    """Log band powers of each row of (windows, rows, time), as (windows, rows × bands)."""
    length = rows.shape[2]
    analyser = band_analyser(rate, length / rate, edges)
    powers = analyser.powers(rows.ravel(), np.arange(0, rows.size, length))
    logs: Floats = np.log(powers.T.reshape(len(rows), -1) + floor)
    return logs


def _triangle(edges: Floats, last_bin: float) -> tuple[int, Floats]:
    """A band's first bin and weights, integrating the spectrum as interpolated between bins."""
    top = min(edges[2], last_bin)
    if edges[0] >= top:
        return 0, np.zeros(0)
    steps = int((top - edges[0] + 2) * _OVERSAMPLING)
    width = (top - edges[0]) / steps
    places = edges[0] + (np.arange(steps) + 0.5) * width
    mass = np.interp(places, edges, [0, 1, 0]) * width
    first = int(edges[0])
    below = places.astype(np.int64) - first
    share = places % 1
    weights = np.bincount(np.r_[below, below + 1], np.r_[mass * (1 - share), mass * share])
    return first, weights.astype(float)


def _bit_reversed(points: int) -> Ints:
    order = np.zeros(1, np.int64)
    while len(order) < points:
        order = np.concatenate([2 * order, 2 * order + 1])
    return order
