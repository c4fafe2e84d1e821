"""How a series rises and falls, at time scales an octave apart."""

from numba import float32

from features.kernels import LANES
from features.kernels.lanes import Pointer, absolute, evens, load, odds, splat, store, total


def changes(
    series: Pointer, rows: int, length: int, scales: int, work: Pointer, out: Pointer
) -> None:
    """Fill `out`, (4, rows, scales), with the means of the squared, cubed and absolute differences
    and of the squared values. Each scale averages pairs of the one before.

    `work` has room for `length` + 48 values.
    """
    for row in range(rows):
        count = length
        for index in range(length):
            work[index] = series[row * length + index]
        for scale in range(scales):
            # Repeating the last value up to whole lanes adds no differences.
            last, padded = work[count - 1], (count + LANES - 1) // LANES * LANES
            store(work, count, splat(last))
            squares = cubes = sizes = energy = splat(float32(0))
            for index in range(0, padded, LANES):
                values = load(work, index)
                change = load(work, index + 1) - values
                squares = squares + change * change
                cubes = cubes + change * change * change
                sizes = sizes + absolute(change)
                energy = energy + values * values
            place, plane = row * scales + scale, rows * scales
            out[place] = total(squares) / (count - 1)
            out[place + plane] = total(cubes) / (count - 1)
            out[place + 2 * plane] = total(sizes) / (count - 1)
            out[place + 3 * plane] = max(total(energy) - (padded - count) * last * last, 0) / count
            count //= 2
            for index in range(0, count, LANES):
                low, high = load(work, 2 * index), load(work, 2 * index + LANES)
                store(work, index, (evens(low, high) + odds(low, high)) * splat(float32(0.5)))
