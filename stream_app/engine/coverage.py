"""Which stretches of a sensor recording gave results, and what the engine said of the others."""

import math
from collections.abc import Iterable
from itertools import pairwise

from stream_app.model.inputs import Readings
from stream_app.model.results import Cause, Status

_MOST_NAMED = 3


class Coverage:
    """Times are seconds on the recording's clock. A hole shorter than a window is not counted."""

    def __init__(self, window_s: float) -> None:
        self.first_s, self.last_s, self.utc = math.nan, -math.inf, False
        self.reasons: dict[str, Cause] = {}
        self._window_s = window_s
        self._covered: list[list[float]] = []

    def read(self, readings: Readings) -> None:
        if math.isnan(self.first_s):
            self.first_s, self.utc = float(readings.times[0]), readings.utc
        self.last_s = max(self.last_s, float(readings.times.max()))

    def covered(self, start_s: float, end_s: float) -> None:
        if self._covered and self._covered[-1][0] <= start_s <= self._covered[-1][1] + 1e-3:
            self._covered[-1][1] = max(self._covered[-1][1], end_s)
        else:
            self._covered.append([start_s, end_s])

    def told(self, statuses: Iterable[Status]) -> None:
        self.reasons |= {one.reason: one.cause for one in statuses if one.cause is not Cause.OK}

    def stretches(self, step_s: float) -> list[tuple[float, float]]:
        """Those with results, counted from the first reading."""
        found: list[list[float]] = []
        for start, end in sorted(self._covered):
            if found and start < found[-1][1] + self._window_s:
                found[-1][1] = max(found[-1][1], end)
            else:
                found.append(
                    [self.first_s if start < self.first_s + self._window_s else start, end]
                )
        if found and found[-1][1] > self.last_s - self._window_s:
            found[-1][1] = self.last_s + step_s
        return [(start - self.first_s, end - self.first_s) for start, end in found]

    def notes(self) -> list[str]:
        length_s = self.last_s - self.first_s
        edges = [(0.0, 0.0), *self.stretches(0), (length_s, length_s)]
        holes = [f"{a:g} to {b:g} s" for (_, a), (b, _) in pairwise(edges) if b - a > 1e-3]
        notes = [reason for reason, cause in self.reasons.items() if cause is not Cause.WAITING]
        if holes:
            more = f" and {len(holes) - _MOST_NAMED:,} more" * (len(holes) > _MOST_NAMED)
            notes.append(
                f"no results from {', '.join(holes[:_MOST_NAMED])}{more} after its first reading: "
                f"there is no unbroken {self._window_s:g} s of readings there"
            )
        return notes
