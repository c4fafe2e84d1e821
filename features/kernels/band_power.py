"""Taper, Fourier transform, power and filterbank in one pass, sixteen frames at a time.

`work` holds rows of sixteen values, one per frame. A real frame of `size` samples is transformed
as `size / 2` complex ones, so rows 2n and 2n + 1 are the two parts of point n.
"""

from numba import float32

from features.kernels import LANES
from features.kernels.lanes import (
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

POINT = 2 * LANES


def band_power(
    signal: Pointer,
    starts: Pointer,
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
    """Fill `out`, (bands, n_frames). `n_frames` and the taper's `span` are multiples of 16.

    `work` has room for 2 × `size` rows, and 16 values to spare.
    """
    work = aligned(work)
    power = advance(work, size * LANES)
    for first in range(0, n_frames, LANES):
        for sample in range(0, span, LANES):
            _read_tile(signal, starts, first, sample, taper, work, power)
        for row in range(span, size):
            store(work, row * LANES, splat(float32(0)))
        _transform(work, size // 2, twiddles)
        _power(work, size // 2, twiddles, places, power)
        for band in range(n_bands):
            total = splat(float32(0))
            row = first_bins[band]
            for entry in range(bounds[band], bounds[band + 1]):
                total = total + splat(weights[entry]) * load(power, row * LANES)
                row += 1
            store(out, band * n_frames + first, total)


@inlined
def _zip_four(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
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
    taper: Pointer,
    work: Pointer,
    tile: Pointer,
) -> None:
    for i in range(4):
        rows = _zip_four(
            load(signal, starts[first + i] + sample),
            load(signal, starts[first + i + 4] + sample),
            load(signal, starts[first + i + 8] + sample),
            load(signal, starts[first + i + 12] + sample),
        )
        for j in range(4):
            store(tile, (4 * i + j) * LANES, rows[j])
    for i in range(4):
        rows = _zip_four(
            load(tile, i * LANES),
            load(tile, (i + 4) * LANES),
            load(tile, (i + 8) * LANES),
            load(tile, (i + 12) * LANES),
        )
        for j in range(4):
            row = sample + 4 * i + j
            store(work, row * LANES, rows[j] * splat(taper[row]))


@inlined
def _get(work: Pointer, point: int) -> tuple[Lanes, Lanes]:
    return load(work, point * POINT), load(work, point * POINT + LANES)


@inlined
def _put(work: Pointer, point: int, real: Lanes, imaginary: Lanes) -> None:
    store(work, point * POINT, real)
    store(work, point * POINT + LANES, imaginary)


@inlined
def _turn(real: Lanes, imaginary: Lanes, twiddles: Pointer, turn: int) -> tuple[Lanes, Lanes]:
    cosine, sine = splat(twiddles[2 * turn]), splat(twiddles[2 * turn + 1])
    return real * cosine - imaginary * sine, real * sine + imaginary * cosine


@inlined
def _transform(work: Pointer, points: int, twiddles: Pointer) -> None:
    """Radix-4 decimation in frequency, in place, leaving the points in bit-reversed order."""
    length, stride = points, 2
    while length >= 4:
        quarter = length // 4
        for block in range(0, points, length):
            for j in range(quarter):
                _butterfly(work, block + j, quarter, twiddles, j * stride)
        length, stride = quarter, stride * 4
    if length == 2:
        for point in range(0, points, 2):
            (ar, ai), (br, bi) = _get(work, point), _get(work, point + 1)
            _put(work, point, ar + br, ai + bi)
            _put(work, point + 1, ar - br, ai - bi)


@inlined
def _butterfly(work: Pointer, at: int, quarter: int, twiddles: Pointer, turn: int) -> None:
    (ar, ai), (br, bi) = _get(work, at), _get(work, at + quarter)
    (cr, ci), (dr, di) = _get(work, at + 2 * quarter), _get(work, at + 3 * quarter)
    even_r, even_i, odd_r, odd_i = ar + cr, ai + ci, br + dr, bi + di
    near_r, near_i, far_r, far_i = ar - cr, ai - ci, bi - di, dr - br
    second = _turn(even_r - odd_r, even_i - odd_i, twiddles, 2 * turn)
    third = _turn(near_r + far_r, near_i + far_i, twiddles, turn)
    fourth = _turn(near_r - far_r, near_i - far_i, twiddles, 3 * turn)
    _put(work, at, even_r + odd_r, even_i + odd_i)
    _put(work, at + quarter, second[0], second[1])
    _put(work, at + 2 * quarter, third[0], third[1])
    _put(work, at + 3 * quarter, fourth[0], fourth[1])


@inlined
def _power(work: Pointer, points: int, twiddles: Pointer, places: Pointer, power: Pointer) -> None:
    """Four times the real frame's squared magnitudes, bins 0 to `points`."""
    for low in range(points // 2 + 1):
        ar, ai = _get(work, places[low])
        br, bi = _get(work, places[(points - low) & (points - 1)])
        even_r, even_i = ar + br, ai - bi
        odd_r, odd_i = _turn(ai + bi, br - ar, twiddles, low)
        real, imaginary = even_r + odd_r, even_i + odd_i
        store(power, low * LANES, real * real + imaginary * imaginary)
        real, imaginary = even_r - odd_r, even_i - odd_i
        store(power, (points - low) * LANES, real * real + imaginary * imaginary)
