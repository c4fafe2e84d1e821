"""Sixteen Fourier transforms at once, one in each lane.

`work` holds rows of sixteen values. A real frame is transformed as half as many complex samples,
so rows 2n and 2n + 1 are the two parts of point n. `twiddles` has the cosine and sine of one
clockwise turn, in as many steps as the real frame has samples.
"""

from numba import float32

from features.kernels import LANES
from features.kernels.lanes import Lanes, Pointer, inlined, load, splat, store

Point = tuple[Lanes, Lanes]


@inlined
def transform(work: Pointer, points: int, twiddles: Pointer) -> None:
    """Decimation in frequency, in place, leaving at least 8 points in bit-reversed order."""
    length, stride = points, 2
    while length > 8 and length != 16:
        eighth = length // 8
        for block in range(0, points, length):
            for j in range(eighth):
                _radix_8(work, block + j, eighth, twiddles, j * stride)
        length, stride = eighth, stride * 8
    if length == 16:
        for block in range(0, points, 16):
            for j in range(8):
                even, odd = _pair(work, block + j, 8)
                _put(work, block + j, even)
                _put(work, block + j + 8, _turned(odd, twiddles, j * stride))
        length = 8
    if length == 8:
        for block in range(0, points, 8):
            eight = _eight(work, block, 1)
            for j in range(8):
                _put(work, block + j, eight[j])
    else:
        for block in range(0, points, 4):
            four = _four(
                _get(work, block),
                _get(work, block + 1),
                _get(work, block + 2),
                _get(work, block + 3),
            )
            for j in range(4):
                _put(work, block + j, four[j])


@inlined
def real_power(
    work: Pointer, points: int, twiddles: Pointer, places: Pointer, power: Pointer
) -> None:
    """Four times the real frame's squared magnitudes, bins 0 to `points`."""
    for low in range(points // 2 + 1):
        ar, ai = _get(work, places[low])
        br, bi = _get(work, places[(points - low) & (points - 1)])
        even, odd = (ar + br, ai - bi), _turned((ai + bi, br - ar), twiddles, low)
        store(power, low * LANES, _squared(_plus(even, odd)))
        store(power, (points - low) * LANES, _squared(_minus(even, odd)))


@inlined
def _radix_8(work: Pointer, at: int, step: int, twiddles: Pointer, turn: int) -> None:
    a, b, c, d, e, f, g, h = _eight(work, at, step)
    _put(work, at, a)
    _put(work, at + step, _turned(b, twiddles, 4 * turn))
    _put(work, at + 2 * step, _turned(c, twiddles, 2 * turn))
    _put(work, at + 3 * step, _turned(d, twiddles, 6 * turn))
    _put(work, at + 4 * step, _turned(e, twiddles, turn))
    _put(work, at + 5 * step, _turned(f, twiddles, 5 * turn))
    _put(work, at + 6 * step, _turned(g, twiddles, 3 * turn))
    _put(work, at + 7 * step, _turned(h, twiddles, 7 * turn))


@inlined
def _eight(work: Pointer, at: int, step: int) -> tuple[Point, ...]:
    """The transform of eight points that lie `step` apart, in bit-reversed order."""
    a, e = _pair(work, at, 4 * step)
    b, (fr, fi) = _pair(work, at + step, 4 * step)
    c, (gr, gi) = _pair(work, at + 2 * step, 4 * step)
    d, (hr, hi) = _pair(work, at + 3 * step, 4 * step)
    root = splat(float32(0.5**0.5))
    f, h = ((fr + fi) * root, (fi - fr) * root), ((hi - hr) * root, -(hr + hi) * root)
    points: tuple[Point, ...] = _four(a, b, c, d) + _four(e, f, (gi, -gr), h)
    return points


@inlined
def _four(a: Point, b: Point, c: Point, d: Point) -> tuple[Point, ...]:
    even, odd, near, far = _plus(a, c), _plus(b, d), _minus(a, c), (b[1] - d[1], d[0] - b[0])
    return _plus(even, odd), _minus(even, odd), _plus(near, far), _minus(near, far)


@inlined
def _pair(work: Pointer, at: int, step: int) -> tuple[Point, Point]:
    a, b = _get(work, at), _get(work, at + step)
    return _plus(a, b), _minus(a, b)


@inlined
def _get(work: Pointer, at: int) -> Point:
    return load(work, 2 * at * LANES), load(work, (2 * at + 1) * LANES)


@inlined
def _put(work: Pointer, at: int, point: Point) -> None:
    store(work, 2 * at * LANES, point[0])
    store(work, (2 * at + 1) * LANES, point[1])


@inlined
def _plus(a: Point, b: Point) -> Point:
    return a[0] + b[0], a[1] + b[1]


@inlined
def _minus(a: Point, b: Point) -> Point:
    return a[0] - b[0], a[1] - b[1]


@inlined
def _turned(point: Point, twiddles: Pointer, turn: int) -> Point:
    cosine, sine = splat(twiddles[2 * turn]), splat(twiddles[2 * turn + 1])
    return point[0] * cosine - point[1] * sine, point[0] * sine + point[1] * cosine


@inlined
def _squared(point: Point) -> Lanes:
    return point[0] * point[0] + point[1] * point[1]
