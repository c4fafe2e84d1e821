"""Weighted sums of a matrix's rows, for many small matrices."""

from numba import float32

from features.kernels import LANES
from features.kernels.lanes import Four, Lanes, Pointer, inlined, load, splat, store


def mix(
    weights: Pointer,
    n_mixes: int,
    n_rows: int,
    matrices: Pointer,
    count: int,
    length: int,
    out: Pointer,
) -> None:
    """Fill `out`, (count, n_mixes, length), with `weights` times each of `matrices`.

    It takes four mixes and two sets of lanes at once, and repeats some where they run out.
    `length` is at least 16.
    """
    zero, last = splat(float32(0)), n_mixes - 1
    for matrix in range(count):
        for column in range(0, length, 2 * LANES):
            left, right = min(column, length - LANES), min(column + LANES, length - LANES)
            for first in range(0, n_mixes, 4):
                mixes = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
                lefts = rights = zero, zero, zero, zero
                for row in range(n_rows):
                    shares = _shares(weights, mixes, n_rows, row)
                    at = (matrix * n_rows + row) * length
                    lefts = _added(lefts, shares, load(matrices, at + left))
                    rights = _added(rights, shares, load(matrices, at + right))
                for part in range(4):
                    at = (matrix * n_mixes + mixes[part]) * length
                    store(out, at + left, lefts[part])
                    store(out, at + right, rights[part])


@inlined
def _shares(weights: Pointer, mixes: tuple[int, ...], n_rows: int, row: int) -> Four:
    return (
        splat(weights[mixes[0] * n_rows + row]),
        splat(weights[mixes[1] * n_rows + row]),
        splat(weights[mixes[2] * n_rows + row]),
        splat(weights[mixes[3] * n_rows + row]),
    )


@inlined
def _added(sums: Four, shares: Four, values: Lanes) -> Four:
    return (
        sums[0] + shares[0] * values,
        sums[1] + shares[1] * values,
        sums[2] + shares[2] * values,
        sums[3] + shares[3] * values,
    )
