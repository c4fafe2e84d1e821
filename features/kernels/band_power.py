"""Taper, Fourier transform, power and filterbank in one pass, sixteen frames at a time."""

from numba import float32

from features.kernels import LANES
from features.kernels.fourier import real_power, transform
from features.kernels.lanes import (
    Four,
    Lanes,
    Pointer,
    advance,
    aligned,
    inlined,
    load,
    splat,
    store,
    zip_high,
    zip_low,
)


def band_power(
    signal: Pointer,
    starts: Pointer,
    offsets: Pointer,
    n_frames: int,
    taper: Pointer,
    span: int,
    size: int,
    twiddles: Pointer,
    places: Pointer,
    first_bins: Pointer,
    bounds: Pointer,
    weights: Pointer,
    n_bands: int,
    work: Pointer,
    out: Pointer,
) -> None:
    """Fill `out`, (bands, n_frames). `n_frames` is a multiple of 16, and `span` at least 16.

    Each frame loses its entry of `offsets`, and the `taper` has `span` values.
    `work` has room for 2 × `size` rows, and 16 values to spare.
    """
    work = aligned(work)
    power = advance(work, size * LANES)
    for first in range(0, n_frames, LANES):
        offset = load(offsets, first)
        for sample in range(0, span, LANES):
            _read_tile(signal, starts, first, min(sample, span - LANES), offset, taper, work)
        for row in range(span, size):
            store(work, row * LANES, splat(float32(0)))
        transform(work, size // 2, twiddles)
        real_power(work, size // 2, twiddles, places, power)
        for band in range(n_bands):
            total = splat(float32(0))
            row = first_bins[band]
            for entry in range(bounds[band], bounds[band + 1]):
                total = total + splat(weights[entry]) * load(power, row * LANES)
                row += 1
            store(out, band * n_frames + first, total)


@inlined
def _zip_four(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> Four:
    """Interleave four rows; doing so twice transposes a tile of sixteen."""
    low, high, other_low, other_high = zip_low(a, c), zip_high(a, c), zip_low(b, d), zip_high(b, d)
    return (
        zip_low(low, other_low),
        zip_high(low, other_low),
        zip_low(high, other_high),
        zip_high(high, other_high),
    )


@inlined
def _read_tile(
    signal: Pointer,
    starts: Pointer,
    first: int,
    sample: int,
    offset: Lanes,
    taper: Pointer,
    work: Pointer,
) -> None:
    a = _zip_frames(signal, starts, first, sample)
    b = _zip_frames(signal, starts, first + 1, sample)
    c = _zip_frames(signal, starts, first + 2, sample)
    d = _zip_frames(signal, starts, first + 3, sample)
    _put_tapered(work, sample, _zip_four(a[0], b[0], c[0], d[0]), offset, taper)
    _put_tapered(work, sample + 4, _zip_four(a[1], b[1], c[1], d[1]), offset, taper)
    _put_tapered(work, sample + 8, _zip_four(a[2], b[2], c[2], d[2]), offset, taper)
    _put_tapered(work, sample + 12, _zip_four(a[3], b[3], c[3], d[3]), offset, taper)


@inlined
def _zip_frames(signal: Pointer, starts: Pointer, first: int, sample: int) -> Four:
    rows: Four = _zip_four(
        load(signal, starts[first] + sample),
        load(signal, starts[first + 4] + sample),
        load(signal, starts[first + 8] + sample),
        load(signal, starts[first + 12] + sample),
    )
    return rows


@inlined
def _put_tapered(work: Pointer, first: int, rows: Four, offset: Lanes, taper: Pointer) -> None:
    for j in range(4):
        store(work, (first + j) * LANES, (rows[j] - offset) * splat(taper[first + j]))
