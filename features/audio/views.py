"""Features that a louder neighbour leaves alone: each describes several places apart.

A stored model names its views, so a released view never changes: add another instead.
"""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from features.arrays import Floats, Ints
from features.audio.catalogue import pulse_shapes
from features.audio.relief import Map, Relief, probes
from features.audio.windows import FLOOR, AudioWindows, pool, time_mean
from features.extractor import View
from features.kernels import BANDS, TICKS
from features.products import product

_TEXTURES = Map.HEIGHT, Map.TONE, Map.CLICK, Map.FALLING, Map.RISING
_FLOOR_GROUPS = 16


class Scene:
    """A batch of windows, and their moments as rows of (window, first tick, stop tick)."""

    def __init__(
        self,
        windows: AudioWindows,
        moments: Ints,
        edges_hz: tuple[float, ...],
        fine_edges_hz: tuple[float, ...],
    ) -> None:
        self.windows, self.moments = windows, moments
        self.edges_hz, self.fine_edges_hz = edges_hz, fine_edges_hz

    @cached_property
    def relief(self) -> Relief:
        return Relief(self.windows.power)

    @cached_property
    def floors(self) -> Floats:
        """The shape of each window's noise floor, which tells one kind of place from another."""
        floors = pool(np.log(self.relief.floors), BANDS // _FLOOR_GROUPS)
        shapes: Floats = floors - floors.max(axis=1, keepdims=True)
        return shapes


class BandSongs:
    """In each fine band of a window: its pulses, its loud and quiet frames, and its neighbours."""

    _QUANTILES = np.array([0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.999])

    def __call__(self, scene: Scene) -> View:
        windows = scene.windows
        count, bands, _ = windows.fine.shape
        shares, around, extents = _fine_layout(scene.edges_hz, scene.fine_edges_hz)
        power = product(shares, windows.power) + FLOOR
        level = np.log(time_mean(power))[:, :, None]
        power.sort()
        quantiles = power.take((self._QUANTILES * power.shape[2]).astype(int), axis=2)
        spectrum = np.log(windows.spectrum + FLOOR).take(around, axis=1)
        middle = spectrum[:, :, 7:8] + spectrum[:, :, 8:9] + spectrum[:, :, 9:10]
        shapes = pulse_shapes(windows.fine_envelopes.reshape(count * bands, -1))
        parts = [
            windows.modulation,
            shapes.reshape(count, bands, -1),
            np.arcsinh(np.log(quantiles) - level),
            np.tanh((spectrum - middle / 3) / 3),
            level,
            *(np.log(part + 0.05).take(around[:, 5:12:3], 1) for part in windows.log_variation[1:]),
            np.broadcast_to(_bumps(bands, bands), (count, bands, bands)),
        ]
        return View(np.concatenate(parts, axis=2), np.broadcast_to(extents, (count, bands, 2)))


class CallShapes:
    """Around each of a moment's highest summits: the picture, its textures, pitch and floor."""

    _PITCHES = 16
    _PROBES = np.concatenate(
        [
            probes([Map.NARROW], range(-3, 4), 1, range(-6, 7, 2)),
            probes([Map.HEIGHT], (-17, -14, -11, -8, -5, 5, 8, 11, 14, 17), 3, range(-4, 5, 4)),
            probes([Map.HEIGHT], [0], 3, range(-20, 21, 4)),
            probes([Map.LOUDEST], [0], 15, range(-12, 13, 4)),
            probes(_TEXTURES[1:], [0], 1, range(-3, 4, 3)),
            *(probes(_TEXTURES, [0], length, range(1)) for length in (5, 15, 41)),
        ]
    )

    def __call__(self, scene: Scene) -> View:
        whole = scene.moments[0, 2] - scene.moments[0, 1] == TICKS
        places = scene.relief.summits(scene.moments, 6 if whole else 2)
        values = scene.relief.probe(
            places.reshape(-1, 5), self._PROBES, self._PITCHES + _FLOOR_GROUPS
        )
        _tame(values, self._PROBES)
        values[:, -_FLOOR_GROUPS:] = scene.floors[places[:, :, 0].ravel()]
        values[:, -self._PITCHES - _FLOOR_GROUPS : -_FLOOR_GROUPS] = _bumps(BANDS, self._PITCHES)[
            places[:, :, 2].ravel()
        ]
        edges = np.array(scene.edges_hz, np.float32)
        extents = np.stack([edges[places[:, :, 3]], edges[places[:, :, 4] + 2]], axis=2)
        return View(values.reshape(*places.shape[:2], -1), extents)


class Surroundings:
    """All bands at a moment, just before and after it, and the noise floor under them."""

    _GROUPS, _HALVES = range(2, BANDS, 4), range(4, BANDS, 8)
    _PROBES = np.concatenate(
        [
            probes([Map.NARROW], [0], 1, range(1, BANDS, 2)),
            probes([Map.NARROW], [0], 7, range(1, BANDS, 2)),
            probes(_TEXTURES[1:], [0], 3, _GROUPS),
            probes(_TEXTURES[1:], [0], 15, _GROUPS),
            probes([Map.LOUDEST], [0], 15, _GROUPS),
            probes([Map.LOUDEST, Map.TONE], [0], 41, _GROUPS),
            probes([Map.HEIGHT], (-1, 1), 1, _GROUPS),
            probes([Map.HEIGHT], (-6, -3, 3, 6), 3, _GROUPS),
        ]
    )

    def __call__(self, scene: Scene) -> View:
        places = np.zeros((len(scene.moments), 5), np.int64)
        places[:, :2] = scene.moments[:, :2]
        values = scene.relief.probe(places, self._PROBES, _FLOOR_GROUPS)
        _tame(values, self._PROBES)
        values[:, -_FLOOR_GROUPS:] = scene.floors[places[:, 0]]
        return View(values[:, None])


VIEWS: dict[str, Callable[[Scene], View]] = {
    "band songs": BandSongs(),
    "call shapes": CallShapes(),
    "surroundings": Surroundings(),
}


def _tame(values: Floats, table: Ints) -> None:
    """Squares have let the loudest part of a span speak; a fourth root brings them into line."""
    stops = np.cumsum(table[:, -1])
    for row in np.flatnonzero(table[:, 0] == Map.LOUDEST):
        squares = values[:, stops[row] - table[row, -1] : stops[row]]
        squares[:] = np.sqrt(np.sqrt(squares))


@cache
def _bumps(positions: int, count: int) -> Floats:
    """A position as `count` overlapping bumps, so that near positions look alike."""
    centres = (np.arange(count) + 0.5) * positions / count - 0.5
    distances = (np.arange(positions)[:, None] - centres) * count / positions
    bumps: Floats = np.exp(-np.minimum(distances**2, 40) / 2).astype(np.float32)
    return bumps


@cache
def _fine_layout(edges: tuple[float, ...], fine: tuple[float, ...]) -> tuple[Floats, Ints, Floats]:
    """For each fine band: its shares of the bands, the 17 around its centre, and its extent."""
    centres, corners = np.array(edges[1:-1]), np.lib.stride_tricks.sliding_window_view(fine, 3)
    shares = np.array([np.interp(centres, corner, [0, 1, 0]) for corner in corners], np.float32)
    nearest = np.abs(centres - corners[:, 1:2]).argmin(axis=1)
    around = np.clip(nearest[:, None] + np.arange(-8, 9), 0, BANDS - 1)
    return shares, around, corners[:, ::2].astype(np.float32)
