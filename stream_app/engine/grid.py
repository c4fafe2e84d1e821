"""Timed sensor readings, put on the model's grid."""

import math

import numpy as np

from features.arrays import Floats
from features.sensors.extractor import SensorExtractor
from stream_app.errors import InputError

_SNAP = 0.01  # of a step: printed times are rounded
_LATEST_STEP = 2.0**52


def channel_columns(wanted: tuple[str, ...], names: tuple[str, ...]) -> list[int | None]:
    """Where each wanted channel stands among `names`, whatever the letter case."""
    places = {name.strip().casefold(): column for column, name in enumerate(names)}
    return [places.get(name.strip().casefold()) for name in wanted]


def missing_channels(wanted: tuple[str, ...], names: tuple[str, ...]) -> InputError:
    columns = channel_columns(wanted, names)
    missing = [name for name, column in zip(wanted, columns, strict=True) if column is None]
    return InputError(
        f"the model needs the channels {', '.join(wanted)}; missing: {', '.join(missing)}"
    )


def in_steps(times: Floats, rate: float) -> Floats:
    steps = times * rate
    if not (np.abs(steps) < _LATEST_STEP).all():
        raise InputError("a reading's time is not a usable number")
    whole = np.rint(steps)
    return np.where(np.abs(steps - whole) < _SNAP, whole, steps)


def longest_hole(extractor: SensorExtractor) -> int:
    """The most steps between two readings of a channel that a straight line may bridge."""
    return max(extractor.window_steps // 4, 2)


class Grid:
    """Sample n lies at time n / rate, and is interpolated between each channel's readings.

    A reading that is not later than its channel's last one is ignored.
    """

    def __init__(self, extractor: SensorExtractor) -> None:
        self.hole = longest_hole(extractor)
        self._waiting: list[tuple[Floats, Floats]] = []
        self._channels: list[tuple[Floats, Floats]] = [
            (np.zeros(0), np.zeros(0)) for _ in extractor.channels
        ]
        self._done = -math.inf

    def add(self, steps: Floats, values: Floats) -> None:
        self._waiting.append((steps, values))

    def take(self) -> list[tuple[int, Floats]]:
        """The samples that no later reading can change, as unbroken (offset, samples) pieces."""
        if not self._waiting:
            return []
        steps, values = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting.clear()
        channels = [
            _extended(*kept, steps, column)
            for kept, column in zip(self._channels, values.T, strict=True)
        ]
        points = self._new_points(channels)
        pieces = self._interpolate(channels, points) if len(points) else []
        if len(points):
            self._done = points[-1]
        newest = max((times[-1] for times, _ in channels if len(times)), default=-math.inf)
        # A channel that has been silent for long can no longer be joined to what the others say.
        oldest = max(self._done, newest - 2 * self.hole)
        firsts = [max(int(np.searchsorted(times, oldest, "right")) - 1, 0) for times, _ in channels]
        self._channels = [(t[i:], v[i:]) for (t, v), i in zip(channels, firsts, strict=True)]
        return pieces

    def _new_points(self, channels: list[tuple[Floats, Floats]]) -> Floats:
        """Grid points near the first channel's readings, up to where every channel has reached."""
        if not all(len(times) for times, _ in channels):
            return np.zeros(0)
        low = max(self._done + 1, *(times[0] for times, _ in channels))
        high = min(times[-1] for times, _ in channels)
        times = channels[0][0]
        breaks = np.flatnonzero(np.diff(times) > self.hole)
        spans = zip(times[np.r_[0, breaks + 1]], times[np.r_[breaks, -1]], strict=True)
        return np.concatenate(
            [np.arange(np.ceil(max(a, low)), np.floor(min(b, high)) + 1) for a, b in spans]
        )

    def _interpolate(
        self, channels: list[tuple[Floats, Floats]], points: Floats
    ) -> list[tuple[int, Floats]]:
        bridged = np.ones(len(points), bool)
        for times, _ in channels:
            if np.diff(times).max(initial=0) > self.hole:
                before = times[np.searchsorted(times, points, "right") - 1]
                bridged &= times[np.searchsorted(times, points)] - before <= self.hole
        points = points[bridged]
        samples = np.stack([np.interp(points, *channel) for channel in channels], axis=1)
        cuts = np.flatnonzero(np.diff(points) > 1) + 1
        pieces = zip(np.split(points, cuts), np.split(samples, cuts), strict=True)
        return [(int(places[0]), piece) for places, piece in pieces if len(places)]


def _extended(times: Floats, values: Floats, steps: Floats, new: Floats) -> tuple[Floats, Floats]:
    present = np.isfinite(new)
    times, values = np.concatenate([times, steps[present]]), np.concatenate([values, new[present]])
    later = np.ones(len(times), bool)
    later[1:] = times[1:] > np.maximum.accumulate(times)[:-1]
    return times[later], values[later]
