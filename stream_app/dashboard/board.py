"""What every station is doing now. Held in memory, and fed from the end of the memberships."""

import threading
import time
from collections import OrderedDict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from stream_app.history.sounds import milliseconds
from stream_app.model.inputs import is_background
from stream_app.model.results import UNKNOWN, Result

MAX_STATIONS = 5000  # beyond this, those heard from longest ago leave the board
RECENT_RESULTS = 96
SILENT_AFTER_S = 20
BEHIND_AFTER_S = 30
REPLAY_AFTER_S = 7 * 86400
_LEAST_DRAWN = 0.02


def now_ms() -> int:
    return round(time.time() * 1000)


class Status(Struct, gc=False):
    name: str
    state: Literal["live", "behind", "replay", "silent"]
    heard_ms: int
    behind_s: float | None
    hears: list[tuple[str, float]]


class Moment(Struct, gc=False):
    """As much of a result as the live view draws."""

    run: str
    start_s: float
    end_s: float
    end_ms: int | None
    present: tuple[str, ...]
    memberships: tuple[tuple[str, float], ...]


@dataclass
class Station:
    name: str
    heard_ms: int
    latest: Result | None = None
    moments: deque[Moment] = field(default_factory=lambda: deque(maxlen=RECENT_RESULTS))
    count: int = 0
    unknown_from_s: float | None = None  # where the present stretch of unknown results began

    def add(self, result: Result, published_ms: int) -> None:
        previous = self.latest if self.latest and self.latest.run == result.run else None
        if result.label != UNKNOWN or result.present:
            self.unknown_from_s = None
        elif previous is None or previous.end_s > result.end_s:
            self.unknown_from_s = result.start_s
        elif self.unknown_from_s is None:
            self.unknown_from_s = result.end_s  # this window may hold the end of a known call
        self.latest, self.heard_ms = result, max(self.heard_ms, published_ms)
        self.count += 1
        drawn = [item for item in result.memberships.items() if item[1] >= _LEAST_DRAWN]
        end_ms = milliseconds(result.end) if result.end else None
        self.moments.append(
            Moment(
                result.run or "",
                result.start_s,
                result.end_s,
                end_ms,
                tuple(result.present),
                tuple(sorted(drawn, key=lambda item: -item[1])[:4]),
            )
        )

    def status(self, now: int) -> Status:
        latest = self.latest
        if latest is None:
            return Status(self.name, "silent", self.heard_ms, None, [])
        if now - self.heard_ms > 1000 * (SILENT_AFTER_S + latest.end_s - latest.start_s):
            return Status(self.name, "silent", self.heard_ms, None, [])
        hears = [item for item in latest.present.items() if not is_background(item[0])]
        status = Status(self.name, "live", self.heard_ms, None, sorted(hears, key=lambda h: -h[1]))
        if latest.end is not None:
            status.behind_s = (self.heard_ms - milliseconds(latest.end)) / 1000
            if status.behind_s > BEHIND_AFTER_S:
                status.state = "replay" if status.behind_s > REPLAY_AFTER_S else "behind"
        return status


class Board:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self._stations: OrderedDict[str, Station] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, results: Iterable[tuple[Result, int]]) -> None:
        with self._lock:
            for result, published_ms in results:
                name = result.stream or ""
                if name not in self._stations:
                    self._stations[name] = Station(name, published_ms)
                self._stations[name].add(result, published_ms)
                self._stations.move_to_end(name)
            while len(self._stations) > MAX_STATIONS:
                self._stations.popitem(last=False)

    def remember(self, heard_ms: Iterable[tuple[str, int]]) -> None:
        """Show stations from the history too, so that one which stays away is missed."""
        with self._lock:
            for name, heard in heard_ms:
                if name in self._stations:
                    if (station := self._stations[name]).latest is None:
                        station.heard_ms = max(station.heard_ms, heard)
                elif len(self._stations) < MAX_STATIONS:
                    self._stations[name] = Station(name, heard)
                    self._stations.move_to_end(name, last=False)

    def statuses(self) -> list[Status]:
        now = now_ms()
        with self._lock:
            return [station.status(now) for station in self._stations.values()]

    def since(self, name: str, count: int) -> tuple[Status | None, list[Moment], int]:
        """A station's status, its moments after the first `count`, and how many it has had."""
        with self._lock:
            if (station := self._stations.get(name)) is None:
                return None, [], 0
            fresh = station.count - count if count <= station.count else station.count
            moments = list(station.moments)[-fresh:] if fresh else []
            return station.status(now_ms()), moments, station.count

    def hearing_unknown(self) -> list[tuple[Result, float]]:
        """The latest result of each station that hears nothing it knows, and since when."""
        recently = now_ms() - 1000 * SILENT_AFTER_S
        with self._lock:
            return [
                (station.latest, station.unknown_from_s)
                for station in self._stations.values()
                if station.latest and station.unknown_from_s is not None
                if station.heard_ms > recently
            ]
