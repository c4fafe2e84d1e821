"""Timed sensor readings, put on the model's grid."""

import math

import numpy as np

from features.arrays import Floats
from features.sensors.extractor import SensorExtractor
from stream_app.engine.lane import Lane, Limits
from stream_app.errors import InputError

_SNAP = 0.01  # of a step: printed times are rounded
_LATEST_STEP = 2.0**52
# Results wait this long wherever something is missing, so neither is more than gateways need.
_REORDER_STEPS = 16
_LATENESS_STEPS, _LATENESS_S = 32, 5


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


def limits_of(extractor: SensorExtractor) -> Limits:
    hole, rate = longest_hole(extractor), extractor.rate
    holds = np.maximum(extractor.hold_steps, hole)
    asked = math.ceil(extractor.lateness_s * rate)
    return Limits(
        rate=rate,
        hole=hole,
        holds=holds,
        bridge=int(holds.min()),
        reorder=asked or max(_REORDER_STEPS, math.ceil(rate)),
        lateness=max(asked, _LATENESS_STEPS, math.ceil(_LATENESS_S * rate)),
    )


class Grid:
    """Sample n lies at time n / rate. Each channel's value there is its lane's, or NaN.

    There are no samples where all channels are silent. Up to `done`, all have been taken.
    """

    def __init__(self, extractor: SensorExtractor) -> None:
        self.limits = limits_of(extractor)
        self.waiting: list[tuple[Floats, Floats]] = []
        self.done = self._newest = -math.inf
        self._lanes = [Lane(self.limits, self.limits.holds)]

    def add(self, steps: Floats, values: Floats) -> None:
        self.waiting.append((steps, values))

    def take(self, final: bool = False) -> list[tuple[int, Floats]]:
        """The samples that no later reading can change, as unbroken (offset, samples) pieces."""
        if self.waiting:
            self._sort_in(*map(np.concatenate, zip(*self.waiting, strict=True)))
            self.waiting.clear()
        sure = math.inf if final else min(lane.settled(self._newest) for lane in self._lanes)
        if sure <= self.done:
            return []
        series = [lane.series() for lane in self._lanes]
        spans, sure = self._spans([times for times, _ in series], sure)
        pieces = []
        for first, stop in spans:
            points = np.arange(first, stop, dtype=float)
            lanes = zip(self._lanes, series, strict=True)
            pieces.append((first, np.hstack([lane.at(points, *own) for lane, own in lanes])))
        self.done = max(self.done, sure)
        for lane in self._lanes:
            lane.forget_before(self.done - 2 * self.limits.lateness - self.limits.hole)
        return pieces

    def _sort_in(self, steps: Floats, values: Floats) -> None:
        """Channels share one lane, which is quicker, for as long as they come in step."""
        present, (lane, *others) = np.isfinite(values), self._lanes
        self._newest = float(steps.max(initial=self._newest))
        if not others and present.all() and lane.is_continued_by(steps):
            lane.add(steps, values)
            return
        self._lanes = self._lanes if others else lane.split()
        for column, lane in enumerate(self._lanes):
            rows = present[:, column]
            lane.add(steps[rows], values[rows, column, None])

    def _spans(self, lanes: list[Floats], sure: float) -> tuple[list[tuple[int, int]], float]:
        """The new points between gaps, as ranges, and how far they can be told."""
        times = np.sort(np.concatenate(lanes), kind="stable")
        hole, bridge = self.limits.hole, self.limits.bridge
        if not len(times) or times[0] > sure - hole:
            return [], sure - hole
        breaks = np.flatnonzero(np.diff(times) > bridge)
        starts, ends = times[np.append(0, breaks + 1)], times[np.append(breaks, -1)]
        # A span begins when the channels that are only a little behind the first have joined it.
        count = np.searchsorted(starts, sure - hole, "right")
        starts, ends = starts[:count], np.minimum(ends[:count], sure)
        joins = [np.append(own, np.inf)[np.searchsorted(own, starts)] for own in lanes]
        begins = np.where(joins <= starts + hole, joins, starts).max(axis=0)
        firsts, stops = np.maximum(np.ceil(begins), np.floor(self.done) + 1), np.floor(ends) + 1
        spans = [(int(a), int(b)) for a, b in zip(firsts, stops, strict=True) if a < b]
        return spans, sure - hole if sure - hole > ends[-1] + bridge else ends[-1]
