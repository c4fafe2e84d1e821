"""How series respond to banks of sixteen dilated filters, one filter in each lane."""

from numba import float32

from features.kernels import LANES
from features.kernels.lanes import (
    Lanes,
    Pointer,
    advance,
    aligned,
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
    windows: int,
    inputs: int,
    length: int,
    stride: int,
    banks: int,
    mixes: Pointer,
    dilations: Pointer,
    filters: Pointer,
    work: Pointer,
    out: Pointer,
) -> None:
    """Fill `out`, (windows, banks, 5, 16), from `series`, (windows, inputs, length).

    Each bank has a mix of the inputs, a dilation, and `filters`, (10, 16): nine weights and a
    threshold. They are applied at every `stride`th step. `work` is 20 × (length + 1) zeros.
    """
    margin, count = length + length // 2, (length + stride - 1) // stride
    kept = aligned(advance(work, 4 * length))
    for row in range(windows * banks):
        bank, apart = advance(filters, row % banks * (_TAPS + 1) * LANES), dilations[row % banks]
        window = advance(series, row // banks * inputs * length)
        _mix(window, inputs, length, advance(mixes, row % banks * inputs), advance(work, margin))
        left, middle, right = _three(bank, 0), _three(bank, 3), _three(bank, 6)
        power = splat(float32(0))
        for place in range(count):
            centre = margin + place * stride
            response = _applied(left, work, centre - 3 * apart, apart, splat(float32(0)))
            response = _applied(middle, work, centre, apart, response)
            response = _applied(right, work, centre + 3 * apart, apart, response)
            store(kept, place * LANES, response)
            power = power + response * response
        at = row * _STATISTICS * LANES
        size = root(power * splat(float32(1 / count)) + splat(float32(_TINY)))
        store(out, at, size)
        for lane in range(LANES):
            out[at + lane] = float32(_STEEPNESS) / out[at + lane]
        _pool(kept, count, size, load(bank, _TAPS * LANES), out, at)


@inlined
def _mix(window: Pointer, inputs: int, length: int, shares: Pointer, out: Pointer) -> None:
    """Inputs without a share are left alone, since they may be NaN."""
    for step in range(length):
        out[step] = 0
    for source in range(inputs):
        share = shares[source]
        if share != 0:
            for step in range(length):
                out[step] = out[step] + share * window[source * length + step]


@inlined
def _three(bank: Pointer, first: int) -> tuple[Lanes, Lanes, Lanes]:
    """Weights to keep in registers."""
    at = first * LANES
    return load(bank, at), load(bank, at + LANES), load(bank, at + 2 * LANES)


@inlined
def _applied(weights: tuple[Lanes, ...], work: Pointer, at: int, apart: int, sums: Lanes) -> Lanes:
    sums = sums + weights[0] * splat(work[at - apart])
    return sums + weights[1] * splat(work[at]) + weights[2] * splat(work[at + apart])


@inlined
def _pool(kept: Pointer, length: int, size: Lanes, level: Lanes, out: Pointer, at: int) -> None:
    """The share above the threshold, the share as lowest of the bank, the highest response, and
    the mean positive response in each half. `out` comes with the slope of the comparisons."""
    zero, one, slope = splat(float32(0)), splat(float32(1)), load(out, at)
    threshold, faint = size * level, size * splat(float32(-1 / _STEEPNESS))
    above = beaten = peak = early = late = zero
    for step in range(length):
        response = load(kept, step * LANES)
        above = above + minimum((response - minimum(response, threshold)) * slope, one)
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
