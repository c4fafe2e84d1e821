"""From powers to an envelope around zero, in one pass through memory."""

from numba import float32

from features.kernels import LANES
from features.kernels.lanes import Pointer, load, root, splat, store, total


def envelope(powers: Pointer, rows: int, length: int, floors: Pointer, out: Pointer) -> None:
    """Each row of `out` is √(power + the row's floor), divided by its mean, less 1.

    `length` is a multiple of 16.
    """
    for row in range(rows):
        floor, sums = splat(floors[row]), splat(float32(0))
        for index in range(row * length, (row + 1) * length, LANES):
            values = root(load(powers, index) + floor)
            store(out, index, values)
            sums = sums + values
        scale, one = splat(float32(length) / total(sums)), splat(float32(1))
        for index in range(row * length, (row + 1) * length, LANES):
            store(out, index, load(out, index) * scale - one)
