"""Exact nearest neighbours by brute force, sixty-four references at a time."""

from math import inf

from numba import float32

from features.kernels import LANES
from features.kernels.lanes import (
    Lanes,
    Pointer,
    count_bits,
    inlined,
    lanes_at_most,
    load,
    lowest_bit,
    minimum,
    splat,
    store,
)

BLOCK = 4 * LANES


def nearest(
    queries: Pointer,
    n_queries: int,
    blocks: Pointer,
    n_references: int,
    dimensions: int,
    k: int,
    work: Pointer,
    indices: Pointer,
    distances: Pointer,
) -> None:
    """Fill `indices` and squared `distances`, (n_queries, k), nearest and then earliest first.

    `blocks` is (blocks, dimensions, 64), padded with infinity; `work` is one block longer.
    """
    padded = (n_references + BLOCK - 1) // BLOCK * BLOCK
    for query in range(n_queries):
        _measure(queries, query * dimensions, blocks, padded, dimensions, work)
        bound = _bound(work, padded, k)
        first, found = query * k, 0
        for start in range(0, padded, BLOCK):
            near = _within(work, start, splat(bound))
            while near:
                index = start + lowest_bit(near)
                near &= near - 1
                if index < n_references and (found < k or work[index] < bound):
                    found = min(found + 1, k)
                    _insert(indices, distances, first, first + found - 1, index, work[index])
                    if found == k:
                        bound = distances[first + k - 1]


@inlined
def _measure(
    queries: Pointer, first: int, blocks: Pointer, padded: int, dimensions: int, work: Pointer
) -> None:
    """Write every squared distance, and after them the least in each of the 64 columns."""
    for lane in range(0, BLOCK, LANES):
        store(work, padded + lane, splat(float32(inf)))
    for start in range(0, padded, BLOCK):
        a = b = c = d = splat(float32(0))
        for dimension in range(dimensions):
            value = splat(queries[first + dimension])
            at = start * dimensions + dimension * BLOCK
            a = _add_square(a, load(blocks, at) - value)
            b = _add_square(b, load(blocks, at + LANES) - value)
            c = _add_square(c, load(blocks, at + 2 * LANES) - value)
            d = _add_square(d, load(blocks, at + 3 * LANES) - value)
        sums = (a, b, c, d)
        for part in range(4):
            lane = part * LANES
            store(work, start + lane, sums[part])
            store(work, padded + lane, minimum(sums[part], load(work, padded + lane)))


@inlined
def _add_square(total: Lanes, value: Lanes) -> Lanes:
    return total + value * value


@inlined
def _within(work: Pointer, start: int, bound: Lanes) -> int:
    """One bit for each of the 64 distances from `start` that is at most `bound`."""
    bits = 0
    for lane in range(0, BLOCK, LANES):
        bits |= lanes_at_most(load(work, start + lane), bound) << lane
    return bits


@inlined
def _bound(work: Pointer, padded: int, k: int) -> float:
    """The k-th least of the column minima: k references are at least that near."""
    bound: float = float32(inf)
    for column in range(BLOCK):
        value = work[padded + column]
        enough = count_bits(_within(work, padded, splat(value))) >= k
        bound = min(bound, value if enough else bound)
    return bound


@inlined
def _insert(
    indices: Pointer, distances: Pointer, first: int, place: int, index: int, distance: float
) -> None:
    while place > first and distances[place - 1] > distance:
        indices[place], distances[place] = indices[place - 1], distances[place - 1]
        place -= 1
    indices[place], distances[place] = index, distance
