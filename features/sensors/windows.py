"""What the sensor features share."""

import numpy as np

from features.arrays import Bools, Floats
from features.audio.windows import time_mean, time_mean_square

TINY = np.float32(1e-4)


class SensorWindows:
    """A batch of (windows, channels, samples), in units of each channel's typical spread.

    A `missing` channel is NaN throughout its window, and so is every column that depends on it.
    Only `as_read` still has the value at which a stuck one stands.
    """

    def __init__(self, as_read: Floats, missing: Bools) -> None:
        self.as_read, self.missing = as_read, missing
        self.values = np.where(missing[:, :, None], np.nan, as_read) if missing.any() else as_read
        self.means = time_mean(self.values)
        self.centred = self.values - self.means[:, :, None]
        self.spreads = np.sqrt(time_mean_square(self.centred)) + TINY
        self.standard = self.centred / self.spreads[:, :, None]
