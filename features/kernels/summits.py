"""The places in a relief that stand out most."""

from numba import float32

from features.kernels import BANDS, LANES, MAPS, TICKS
from features.kernels.lanes import Pointer, inlined, lanes_at_most, load, splat, store

_NEAR_BANDS = 5
_NEAR_TICKS = 3


def summits(
    sums: Pointer,
    spans: Pointer,
    n_spans: int,
    count: int,
    emphasis: Pointer,
    work: Pointer,
    out: Pointer,
) -> None:
    """For each (window, first tick, stop tick) of `spans`, the `count` highest places apart.

    `out` is (n_spans, count, 5): the window, tick and band, and the lowest and highest band that
    is half as high. `work` has room for TICKS × BANDS values.
    """
    for span in range(n_spans):
        window, first, stop = spans[3 * span], spans[3 * span + 1], spans[3 * span + 2]
        for tick in range(first, stop):
            early, late = _row(window, tick - 1), _row(window, tick + 2)
            for band in range(0, BANDS, LANES):
                height = load(sums, late + band) - load(sums, early + band)
                store(work, tick * BANDS + band, height * load(emphasis, band))
        for rank in range(count):
            best = _highest(work, first * BANDS, stop * BANDS)
            tick, band = best // BANDS, best % BANDS
            at = 5 * (span * count + rank)
            out[at], out[at + 1], out[at + 2] = window, tick, band
            out[at + 3] = _foot(sums, window, tick, band, -1)
            out[at + 4] = _foot(sums, window, tick, band, 1)
            for row in range(max(tick - _NEAR_TICKS, first), min(tick + _NEAR_TICKS + 1, stop)):
                for column in range(max(band - _NEAR_BANDS, 0), min(band + _NEAR_BANDS + 1, BANDS)):
                    work[row * BANDS + column] = -1


@inlined
def _row(window: int, tick: int) -> int:
    """Where the sums of the second map, before this tick, begin."""
    return ((window * (TICKS + 1) + min(max(tick, 0), TICKS)) * MAPS + 1) * BANDS


@inlined
def _highest(work: Pointer, first: int, stop: int) -> int:
    best, height = first, float32(-2)
    for start in range(first, stop, LANES):
        if lanes_at_most(splat(height), load(work, start)):
            for at in range(start, start + LANES):
                if work[at] > height:
                    best, height = at, work[at]
    return best


@inlined
def _foot(sums: Pointer, window: int, tick: int, band: int, direction: int) -> int:
    early, late = _row(window, tick - 1), _row(window, tick + 2)
    half = (sums[late + band] - sums[early + band]) / 2
    foot = band
    for beside in range(band + direction, BANDS if direction > 0 else -1, direction):
        if sums[late + beside] - sums[early + beside] <= half:
            break
        foot = beside
    return foot
