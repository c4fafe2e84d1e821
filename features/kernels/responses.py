"""How series respond to banks of sixteen dilated filters, one filter in each lane."""

from numba import float32

from features.kernels import LANES
from features.kernels.lanes import (
    Lanes,
    Pointer,
    evens,
    inlined,
    load,
    minimum,
    odds,
    root,
    splat,
    store,
)

_TAPS = 9
_STATISTICS = 5
# Comparisons fade over a twentieth of the response's size, so that rounding flips no count.
_STEEPNESS = 20
_TINY = 1e-8


def responses(
    series: Pointer,
    rows: int,
    length: int,
    banks: int,
    dilations: Pointer,
    filters: Pointer,
    work: Pointer,
    out: Pointer,
) -> None:
    """Fill `out`, (rows, 5, 16). Row r meets bank r % banks of `filters`, (banks, 10, 16).

    A filter is nine weights and a threshold. `work` is zeros, (4 + 16) × length of them at least.
    """
    padded, zero = length + length // 2, splat(float32(0))
    for row in range(rows):
        bank, dilation = row % banks * (_TAPS + 1) * LANES, dilations[row % banks]
        for step in range(length):
            work[padded + step] = series[row * length + step]
        power = zero
        for step in range(length):
            response, first = zero, padded + step - _TAPS // 2 * dilation
            for tap in range(_TAPS):
                weights = load(filters, bank + tap * LANES)
                response = response + splat(work[first + tap * dilation]) * weights
            store(work, 4 * length + step * LANES, response)
            power = power + response * response
        at = row * _STATISTICS * LANES
        size = root(power * splat(float32(1 / length)) + splat(float32(_TINY)))
        store(out, at, size)
        for lane in range(LANES):
            out[at + lane] = float32(_STEEPNESS) / out[at + lane]
        _pool(work, length, size, load(filters, bank + _TAPS * LANES), out, at)


@inlined
def _pool(work: Pointer, length: int, size: Lanes, level: Lanes, out: Pointer, at: int) -> None:
    """The share above the threshold, the share as lowest of the bank, the highest response, and
    the mean positive response in each half. `out` comes with the slope of the comparisons."""
    zero, one, slope = splat(float32(0)), splat(float32(1)), load(out, at)
    threshold, faint = size * level, size * splat(float32(-1 / _STEEPNESS))
    above = beaten = peak = early = late = zero
    for step in range(length):
        response = load(work, 4 * length + step * LANES)
        above = above + minimum(-minimum((threshold - response) * slope, zero), one)
        lowest = response
        for _ in range(4):
            lowest = minimum(evens(lowest, lowest), odds(lowest, lowest))
        # Where the series is flat, no filter wins.
        beaten = beaten + minimum((response - minimum(lowest, faint)) * slope, one)
        negated = minimum(-response, zero)
        peak = minimum(peak, negated)
        if 2 * step < length:
            early = early - negated
        else:
            late = late - negated
    share = splat(float32(1 / length))
    store(out, at, above * share)
    store(out, at + LANES, root((splat(float32(length)) - beaten) * share))
    store(out, at + 2 * LANES, root(-peak))
    store(out, at + 3 * LANES, root(early * share))
    store(out, at + 4 * LANES, root(late * share))
