"""Means of a relief's maps over spans of time, around given places."""

from numba import float32

from features.kernels import BANDS, MAPS, TICKS
from features.kernels.lanes import Pointer


def probe(
    sums: Pointer,
    places: Pointer,
    n_places: int,
    probes: Pointer,
    n_probes: int,
    width: int,
    out: Pointer,
) -> None:
    """Fill the start of each row of `out`, (n_places, width). Outside the window all is flat.

    A place is (window, tick, band) and two values more. A probe is a map; a first and a stop tick,
    from the place's; and a first band from the place's, a stride and a count.
    """
    for place in range(n_places):
        window, tick, band = places[5 * place], places[5 * place + 1], places[5 * place + 2]
        at = place * width
        for entry in range(0, 6 * n_probes, 6):
            first, stop = tick + probes[entry + 1], tick + probes[entry + 2]
            base = (window * (TICKS + 1) * MAPS + probes[entry]) * BANDS
            early = base + min(max(first, 0), TICKS) * MAPS * BANDS
            late = base + min(max(stop, 0), TICKS) * MAPS * BANDS
            share, column = float32(1) / float32(stop - first), band + probes[entry + 3]
            stride, count = probes[entry + 4], probes[entry + 5]
            for _ in range(count):
                inside = min(max(column, 0), BANDS - 1)
                out[at] = (sums[late + inside] - sums[early + inside]) * share
                at, column = at + 1, column + stride
