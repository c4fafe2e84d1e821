"""Maps of what stands out in a spectrogram, summed over time so that any span costs two reads."""

from numba import float32

from features.kernels import BANDS, LANES, MAPS, MARGIN, TICKS
from features.kernels.lanes import Lanes, Pointer, inlined, load, minimum, root, splat, store

_ROW = BANDS + 2 * MARGIN
_TEXTURES = 5


def relief(heights: Pointer, windows: int, work: Pointer, out: Pointer) -> None:
    """Fill `out`, (windows, TICKS + 1, MAPS, BANDS), with running sums over ticks of two frames.

    `heights` is (windows, 2 × TICKS + 2, BANDS + 2 × MARGIN): the frames, with a border.
    `work` is zeros, with room for five such rows. `features.audio.relief.Map` names the maps.
    """
    for window in range(windows):
        sums = window * (TICKS + 1) * MAPS * BANDS
        for at in range(0, MAPS * BANDS, LANES):
            store(out, sums + at, splat(float32(0)))
        for tick in range(TICKS):
            frame = (window * (2 * TICKS + 2) + 2 * tick + 1) * _ROW
            for band in range(MARGIN, MARGIN + BANDS, LANES):
                one, other = (
                    _textures(heights, frame + band),
                    _textures(heights, frame + _ROW + band),
                )
                for texture in range(_TEXTURES):
                    store(work, texture * _ROW + band, one[texture] + other[texture])
            for band in range(0, BANDS, LANES):
                _accumulate(work, MARGIN + band, out, sums + tick * MAPS * BANDS + band)


@inlined
def _positive(values: Lanes) -> Lanes:
    return -minimum(-values, splat(float32(0)))


@inlined
def _textures(heights: Pointer, at: int) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """The height; how far it is a ridge along time and across bands; its slopes down and up."""
    here = load(heights, at)
    before, after = load(heights, at - _ROW), load(heights, at + _ROW)
    tone = here + here - load(heights, at - 2) - load(heights, at + 2)
    slant = (after - before) * (load(heights, at + 1) - load(heights, at - 1))
    click = here + here - before - after
    return here, _positive(tone), _positive(click), root(_positive(slant)), root(_positive(-slant))


@inlined
def _accumulate(work: Pointer, at: int, out: Pointer, sums: int) -> None:
    here, below = load(work, at), load(work, at - 1)
    three = here + below + load(work, at + 1)
    _add(out, sums, 0, root(here + below))
    _add(out, sums, 1, three)
    for texture in range(_TEXTURES):
        row = texture * _ROW + at
        four = load(work, row - 2) + load(work, row - 1) + load(work, row) + load(work, row + 1)
        _add(out, sums, 2 + texture, root(four))
        if texture == 0:
            _add(out, sums, 2 + _TEXTURES, four * four)


@inlined
def _add(out: Pointer, sums: int, kind: int, values: Lanes) -> None:
    at = sums + kind * BANDS
    store(out, at + MAPS * BANDS, load(out, at) + values)
