"""Exact nearest neighbours by brute force, sixty-four references at a time."""

from math import inf

from numba import float32

from features.kernels import LANES, QUERIES_AT_ONCE
from features.kernels.lanes import (
    Four,
    Lanes,
    Pointer,
    aligned,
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

    `blocks` is (blocks, dimensions, 64), padded with infinity. `work` has, for each of up to eight
    queries, a row of distances and then the least in each of the 64 columns; and 16 to spare.
    """
    work = aligned(work)
    padded = (n_references + BLOCK - 1) // BLOCK * BLOCK
    width = padded + BLOCK
    for first in range(0, n_queries, QUERIES_AT_ONCE):
        count = min(QUERIES_AT_ONCE, n_queries - first)
        for row in range(count):
            for lane in range(0, BLOCK, LANES):
                store(work, row * width + padded + lane, splat(float32(inf)))
        for start in range(0, padded, BLOCK):
            for row in range(0, count, 2):  # while the block is in the nearest cache
                mate = min(row + 1, count - 1)
                one, other = _measure(queries, first + row, first + mate, blocks, start, dimensions)
                _keep(work, row * width + start, row * width + padded, one)
                _keep(work, mate * width + start, mate * width + padded, other)
        for row in range(count):
            bound = _bound(work, row * width + padded, k)
            _select(
                work, row * width, n_references, bound, k, indices, distances, (first + row) * k
            )


@inlined
def _measure(
    queries: Pointer, first: int, second: int, blocks: Pointer, start: int, dimensions: int
) -> tuple[Four, Four]:
    """Two queries share the loads, and one's additions fill the waits between the other's."""
    zero = splat(float32(0))
    one = other = zero, zero, zero, zero
    for dimension in range(dimensions):
        at = start * dimensions + dimension * BLOCK
        one = _add_squares(one, blocks, at, queries[first * dimensions + dimension])
        other = _add_squares(other, blocks, at, queries[second * dimensions + dimension])
    return one, other


@inlined
def _keep(work: Pointer, start: int, minima: int, sums: Four) -> None:
    for part in range(4):
        lane = part * LANES
        store(work, start + lane, sums[part])
        store(work, minima + lane, minimum(sums[part], load(work, minima + lane)))


@inlined
def _add_squares(sums: Four, blocks: Pointer, at: int, coordinate: float) -> Four:
    value = splat(coordinate)
    a, b = load(blocks, at) - value, load(blocks, at + LANES) - value
    c, d = load(blocks, at + 2 * LANES) - value, load(blocks, at + 3 * LANES) - value
    return sums[0] + a * a, sums[1] + b * b, sums[2] + c * c, sums[3] + d * d


@inlined
def _select(
    work: Pointer,
    row: int,
    n_references: int,
    bound: float,
    k: int,
    indices: Pointer,
    distances: Pointer,
    first: int,
) -> None:
    found = 0
    for start in range(0, n_references, BLOCK):
        near = _within(work, row + start, splat(bound))
        while near:
            index = start + lowest_bit(near)
            near &= near - 1
            if index < n_references and (found < k or work[row + index] < bound):
                found = min(found + 1, k)
                _insert(indices, distances, first, first + found - 1, index, work[row + index])
                if found == k:
                    bound = distances[first + k - 1]


@inlined
def _within(work: Pointer, start: int, bound: Lanes) -> int:
    """One bit for each of the 64 distances from `start` that is at most `bound`."""
    bits = 0
    for lane in range(0, BLOCK, LANES):
        bits |= lanes_at_most(load(work, start + lane), bound) << lane
    return bits


@inlined
def _bound(work: Pointer, minima: int, k: int) -> float:
    """The k-th least of the column minima: k references are at least that near."""
    bound: float = float32(inf)
    for column in range(BLOCK):
        value = work[minima + column]
        enough = count_bits(_within(work, minima, splat(value))) >= k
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
