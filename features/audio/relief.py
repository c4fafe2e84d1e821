"""What stands out from each band's noise floor, and its shapes in time and frequency."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np

from features.arrays import Floats, Ints
from features.audio.windows import STEPS, averager
from features.kernels import BANDS, MAPS, MARGIN, TICKS
from features.kernels.loader import run_kernel
from features.products import product

_FLOOR_BLOCKS = 16
_FLOOR_RANK = 3  # a call may fill three quarters of a window and still stand out
_DEEPEST_FLOOR = 1e-7  # digital silence must not make every whisper a mountain
_KNEE = 0.4  # heights grow with power up to about the floor's own scatter, then with its log
_EMPHASIS = np.minimum(np.arange(1, BANDS + 1, dtype=np.float32) / 8, 1)  # wind is no summit


class Map(IntEnum):
    """`NARROW` is two bands wide and `SALIENCE` three; the others are four."""

    NARROW = 0
    SALIENCE = 1
    HEIGHT = 2
    TONE = 3
    CLICK = 4
    FALLING = 5
    RISING = 6
    LOUDEST = 7


def probes(maps: Iterable[Map], ticks: Iterable[int], length: int, bands: range) -> Ints:
    """The means of these maps, over `length` ticks around each of `ticks`, in these bands."""
    spans = [(tick - length // 2, tick - length // 2 + length) for tick in ticks]
    return np.array(
        [(kind, *span, bands.start, bands.step, len(bands)) for kind in maps for span in spans]
    )


class Relief:
    """A batch of windows, from their (windows, BANDS, frames) powers."""

    def __init__(self, power: Floats) -> None:
        count, _, frames = power.shape
        blocks = product(power.reshape(-1, frames), averager(_FLOOR_BLOCKS, frames).T)
        blocks.sort()
        self.floors = np.maximum(blocks[:, _FLOOR_RANK].reshape(count, BANDS), _DEEPEST_FLOOR)
        heights = np.zeros((count, STEPS + 2, BANDS + 2 * MARGIN), np.float32)
        first = 1 + (STEPS - frames) // 2
        inner = heights[:, first : first + frames, MARGIN:-MARGIN]
        np.multiply(power.mT, (_KNEE / self.floors)[:, None], out=inner)
        heights += 1
        np.log(heights, out=heights)
        self._sums = np.empty((count, TICKS + 1, MAPS, BANDS), np.float32)
        run_kernel("relief", heights, count, np.zeros_like(heights[0]), self._sums)

    def summits(self, spans: Ints, count: int) -> Ints:
        """For each (window, first tick, stop tick), `count` places and their bands' extents."""
        out: Ints = np.empty((len(spans), count, 5), np.int64)
        work = np.empty(TICKS * BANDS, np.float32)
        run_kernel("summits", self._sums, spans, len(spans), count, _EMPHASIS, work, out)
        return out

    def probe(self, places: Ints, table: Ints, spare: int) -> Floats:
        """Return (places, values), with `spare` columns at the end for the caller to fill."""
        out = np.empty((len(places), int(table[:, -1].sum()) + spare), np.float32)
        run_kernel("probe", self._sums, places, len(places), table, len(table), out.shape[1], out)
        return out
