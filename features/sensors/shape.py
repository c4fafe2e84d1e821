"""The shape of a series, from its responses to random dilated filters.

The filters are those of ROCKET (Dempster, Petitjean and Webb, 2020), and compete in banks as in
Hydra (Dempster, Schmidt and Webb, 2023). Thresholds are relative to each response's own size, so
nothing is fitted to the data.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from features.arrays import Floats, Ints
from features.kernels import LANES
from features.kernels.loader import run_kernel
from features.sensors.windows import SensorWindows

_TAPS = 9
_STATISTICS = 5
_LONG = 200  # steps, from which every other response says enough
_MOST_MIXED_CHANNELS = 4


class Banks(NamedTuple):
    """`mixes` weighs the channels and then their changes; see the kernel for the others."""

    mixes: Floats
    dilations: Ints
    filters: Floats


@cache
def banks(count: int, channels: int, length: int, seed: int) -> Banks:
    random = np.random.RandomState(seed)  # unlike a Generator, it never changes its numbers
    filters = random.standard_normal((count, _TAPS + 1, LANES))
    weights = filters[:, :_TAPS]
    weights -= weights.mean(axis=1, keepdims=True)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    filters[:, _TAPS] = random.uniform(-1, 1, (count, LANES))
    mixes = np.zeros((count, 2, channels), np.float32)
    for bank, mix in enumerate(mixes):
        mixed = min(int((_MOST_MIXED_CHANNELS + 1) ** random.uniform()), channels)
        mix[bank % 2, random.permutation(channels)[:mixed]] = random.choice([-1, 1], mixed)
    dilations = max((length - 1) / (_TAPS - 1), 1) ** ((np.arange(count) + 0.5) / count)
    return Banks(mixes.reshape(count, -1), dilations.astype(np.int64), filters.astype(np.float32))


@dataclass(frozen=True)
class Shape:
    """Which patterns a window holds, how strongly, and in which half."""

    banks: int

    def __call__(self, windows: SensorWindows) -> Floats:
        count, channels, length = windows.values.shape
        used = min(self.banks, channels * length // 4)  # more would only repeat each other
        mixes, dilations, filters = banks(used, channels, length, self.banks)
        changes = np.diff(windows.values, prepend=windows.values[:, :, :1])
        series = np.concatenate([windows.values, changes], axis=1)
        work = np.zeros((4 + LANES) * (length + 1), np.float32)
        out = np.empty((count, used, _STATISTICS * LANES), np.float32)
        sizes = count, 2 * channels, length, 1 if length < _LONG else 2, used
        run_kernel("responses", series, *sizes, mixes, dilations, filters, work, out)
        out[np.tile(windows.missing, 2) @ (mixes.T != 0)] = np.nan
        return out.reshape(count, -1)
