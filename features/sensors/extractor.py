"""From evenly spaced sensor samples at any rate to the sensor features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from features.arrays import Array, Bools, Floats
from features.extractor import Extractor, Stretch, on_grid, samples_per_step
from features.sensors.catalogue import SENSOR_FEATURES
from features.sensors.windows import SensorWindows

_FARTHEST = 1e9  # in spreads; keeps fourth powers of a wild reading finite


@dataclass(frozen=True)
class SensorExtractor(Extractor):
    """A step is one sample at `rate`. Stretches are (samples, channels), in the order here.

    `holds_s` says for how long each channel's last value stands, if it is sent seldom or only when
    it changes. `lateness_s` is how long to wait for a late reading, and 0 for the default.
    With `whole`, a window is meant to hold all of a series, such as a gesture, from its start.
    """

    BATCH = 64

    channels: tuple[str, ...]
    centres: tuple[float, ...]
    spreads: tuple[float, ...]
    holds_s: tuple[float, ...] = ()
    lateness_s: float = 0.0
    whole: bool = False

    @property
    def hold_steps(self) -> tuple[int, ...]:
        """Zero for a channel that comes with every reading."""
        holds_s = self.holds_s or (0,) * len(self.channels)
        return tuple(round(hold_s * self.rate) for hold_s in holds_s)

    @property
    def lowest_rate(self) -> float:
        return self.rate / 8

    def no_samples(self) -> Array:
        return np.zeros((0, len(self.channels)), np.float32)

    def padded(self, samples: Array, rate: float) -> Array:
        missing = max(self.window_stop(0, rate) - len(samples), 0)
        if not missing:
            return samples
        if self.whole:  # the series keeps its length, which mirroring would hide
            return np.concatenate([samples, np.full((missing, len(self.centres)), self.centres)])
        return np.pad(samples, ((0, missing), (0, 0)), "symmetric" if len(samples) else "constant")

    def missing(self, vectors: Floats) -> Bools:
        """Return (windows, channels). Every model's first columns are the channels' means."""
        return np.isnan(vectors[:, : len(self.channels)])

    def _describe(self, stretches: Sequence[Stretch]) -> tuple[list[Floats], Floats]:
        values = np.concatenate([self._windows(stretch) for stretch in stretches])
        scaled = np.subtract(values.mT, np.array(self.centres, float)[:, None], order="C")
        scaled /= np.array(self.spreads)[:, None]
        missing = np.isnan(scaled).any(axis=2) | self._stuck(scaled)
        windows = SensorWindows(scaled.clip(-_FARTHEST, _FARTHEST).astype(np.float32), missing)
        features = [SENSOR_FEATURES[name](windows) for name in self.features]
        return features, (~missing.all(axis=1)).astype(np.float32)

    def _stuck(self, values: Floats) -> Bools:
        """Channels that have not changed for half a window, nor for twice their hold time."""
        if self.whole or not self.holds_s:
            return np.zeros(values.shape[:2], bool)
        unchanged = np.logical_and.accumulate(values[:, :, ::-1] == values[:, :, -1:], axis=2)
        patience = np.maximum(2 * np.array(self.hold_steps), self.window_steps // 2)
        stuck: Bools = unchanged.sum(axis=2) >= patience
        return stuck

    def _windows(self, stretch: Stretch) -> Floats:
        """Return (windows, steps, channels). Each step is the mean of its samples."""
        samples, steps = samples_per_step(stretch.rate, self.step_s)
        count = (stretch.windows - 1) * self.hop_steps + self.window_steps
        first = stretch.first * self.hop_steps
        values, bounds = on_grid(stretch, first, count + 1, samples, steps)
        if samples == steps and stretch.windows == 1:  # the usual case in a live stream
            return values[None, :count]
        cells = np.arange(stretch.windows)[:, None] * self.hop_steps + np.arange(self.window_steps)
        if samples <= steps:
            # A step without a sample of its own repeats the last one, but never a later window's.
            held: Floats = values[np.minimum(bounds[cells], bounds[cells[:, -1:] + 1] - 1)]
            return held
        sums = np.add.reduceat(values[: bounds[-1]].astype(np.float64), bounds[:-1])
        means: Floats = (sums / np.diff(bounds)[:, None])[cells]
        return means
