"""The means of neighbouring stretches of a signal."""

from numba import float32

from features.kernels import LANES
from features.kernels.lanes import Pointer, load, splat, total


def block_means(signal: Pointer, bounds: Pointer, blocks: int, out: Pointer) -> None:
    """Block i holds the samples from `bounds[i]` up to `bounds[i + 1]`."""
    for block in range(blocks):
        first, stop = bounds[block], bounds[block + 1]
        whole = stop - (stop - first) % LANES
        sums = splat(float32(0))
        for index in range(first, whole, LANES):
            sums = sums + load(signal, index)
        value = total(sums)
        for index in range(whole, stop):
            value += float32(signal[index])
        out[block] = value / float32(stop - first)
