"""How much each row of a spectrogram varies.

A row's last sixteen values overlap those before them, and the lanes counted already are zeroed.
"""

from numba import float32

from features.kernels import LANES
from features.kernels.lanes import Pointer, absolute, inlined, last_lanes, load, splat, total


def variation(series: Pointer, rows: int, length: int, out: Pointer) -> None:
    """Fill `out`, (4, rows), with each row's mean, its variance, and the mean sizes of
    its changes over 1 and 4 places. `length` is at least 20.
    """
    for row in range(rows):
        start, stop = row * length, (row + 1) * length
        out[row] = _mean(series, start, stop)
        out[rows + row] = _variance(series, start, stop, out[row])
        out[2 * rows + row] = _flux(series, start, stop - 1, 1)
        out[3 * rows + row] = _flux(series, start, stop - 4, 4)


@inlined
def _mean(series: Pointer, start: int, stop: int) -> float:
    sums = last_lanes(load(series, stop - LANES), (stop - start) % LANES)
    for index in range(start, stop - LANES + 1, LANES):
        sums = sums + load(series, index)
    mean: float = total(sums) / float32(stop - start)
    return mean


@inlined
def _variance(series: Pointer, start: int, stop: int, mean: float) -> float:
    away = last_lanes(load(series, stop - LANES) - splat(mean), (stop - start) % LANES)
    sums = away * away
    for index in range(start, stop - LANES + 1, LANES):
        away = load(series, index) - splat(mean)
        sums = sums + away * away
    variance: float = total(sums) / float32(stop - start)
    return variance


@inlined
def _flux(series: Pointer, start: int, stop: int, lag: int) -> float:
    change = load(series, stop - LANES + lag) - load(series, stop - LANES)
    sums = last_lanes(absolute(change), (stop - start) % LANES)
    for index in range(start, stop - LANES + 1, LANES):
        sums = sums + absolute(load(series, index + lag) - load(series, index))
    mean: float = total(sums) / float32(stop - start)
    return mean
