"""The sensor features. Each turns a batch of windows into (windows, size).

A stored model names its features, so a released feature never changes: add another instead.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from features.arrays import Floats
from features.audio.windows import time_mean, time_mean_square
from features.sensors.shape import Shape
from features.sensors.windows import TINY, SensorWindows
from features.spectrum import log_spectra, mel_edges

HOPS_FOR_ALARMS = 8  # to a window; the latest level is that of the last hop
_COURSE_PARTS = 64
_MOST_PAIRED_CHANNELS = 12
_upper_triangle = cache(np.triu_indices)


class Posture:
    """Each channel's mean, range and quartiles."""

    def __call__(self, windows: SensorWindows) -> Floats:
        places = (np.linspace(0, 1, 5) * (windows.values.shape[2] - 1)).astype(int)
        quantiles = np.sort(windows.values)[:, :, places].reshape(len(windows.values), -1)
        return np.arcsinh(np.hstack([windows.means, quantiles]))


class Motion:
    """Size, asymmetry and spikiness of each channel, and of its changes over three lags."""

    def __call__(self, windows: SensorWindows) -> Floats:
        centred = windows.centred
        lags = (1, max(centred.shape[2] // 32, 2), max(centred.shape[2] // 8, 3))
        parts = []
        for series in [centred, *(centred[:, :, lag:] - centred[:, :, :-lag] for lag in lags)]:
            spread = np.sqrt(time_mean_square(series)) + TINY
            standard = series / spread[:, :, None]
            squares = standard * standard
            parts += [np.log(spread), np.arcsinh(time_mean(squares * standard))]
            parts.append(np.log1p(time_mean_square(squares)))
        return np.hstack(parts)


class Vibration:
    """Each channel's power in bands that widen towards half the sample rate."""

    def __call__(self, windows: SensorWindows) -> Floats:
        length = windows.values.shape[2]
        bands = min(max(round(length**0.5), 4), 48)
        edges = mel_edges(0, length / 2, bands, knee=length / 50)
        return log_spectra(windows.centred, length, edges, 1e-8)


class Coupling:
    """How channels move together: in step, and one ahead of another."""

    def __call__(self, windows: SensorWindows) -> Floats:
        standard = windows.standard[:, :_MOST_PAIRED_CHANNELS]
        _, channels, length = standard.shape
        upper = _upper_triangle(channels, 1)
        together = (standard @ standard.mT)[:, upper[0], upper[1]]
        parts = [together, np.abs(together)]
        for lag in (max(length // 32, 1), max(length // 8, 2)):
            lagged = standard[:, :, lag:] @ standard[:, :, :-lag].mT
            lead = (lagged - lagged.mT)[:, upper[0], upper[1]]
            parts += [lead, np.abs(lead), lagged.diagonal(axis1=1, axis2=2)]
        return np.hstack([part / length for part in parts])


class Course:
    """Where each channel stands, and how it moves, in each part of the window."""

    def __call__(self, windows: SensorWindows) -> Floats:
        count, channels, length = windows.values.shape
        most = min(max(_COURSE_PARTS // channels, 8), length)
        bounds = np.arange(most + 1) * length // most
        levels = np.add.reduceat(windows.values, bounds[:-1], axis=2) / np.diff(bounds)
        rises = np.diff(windows.values[:, :, np.minimum(bounds, length - 1)])
        return np.arcsinh(np.hstack([levels, rises]).reshape(count, -1))


class Condition:
    """What alarms go by: each channel's latest level, its mean, its spread and its roughness."""

    LEVELS = 2
    MEASURES = 4

    def __call__(self, windows: SensorWindows) -> Floats:
        latest = windows.as_read[:, :, -max(windows.values.shape[2] // HOPS_FOR_ALARMS, 1) :]
        roughness = np.sqrt(time_mean_square(np.diff(windows.values)) / 2)
        measures = [time_mean(latest), windows.means, windows.spreads, roughness]
        return np.stack(measures, axis=2).reshape(len(latest), -1)

    @classmethod
    def of(cls, vectors: Floats, channels: int) -> Floats:
        """A view of it as (windows, channels, measures). A model that has it has it last."""
        return vectors[:, -cls.MEASURES * channels :].reshape(-1, channels, cls.MEASURES)


SENSOR_FEATURES: dict[str, Callable[[SensorWindows], Floats]] = {
    "posture": Posture(),
    "motion": Motion(),
    "vibration": Vibration(),
    "coupling": Coupling(),
    "course": Course(),
    "shape": Shape(banks=20),
    "fine shape": Shape(banks=24),
    "condition": Condition(),
}
