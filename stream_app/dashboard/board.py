"""What every station is doing now. Held in memory, and fed from the end of the memberships."""

import threading
from collections import OrderedDict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from stream_app.history.sounds import milliseconds, now_ms
from stream_app.model.inputs import is_background
from stream_app.model.results import UNKNOWN, Cause, Result, Status

MAX_STATIONS = 5000  # beyond this, those heard from longest ago leave the board
RECENT_RESULTS = 96
SILENT_AFTER_S = 20
BEHIND_AFTER_S = 30
REPLAY_AFTER_S = 7 * 86400
FAULT_HOLDS_S = 150  # a worker repeats a status each minute, for as long as the stream sends
_LEAST_DRAWN = 0.02
_MOST_DRAWN = 6


class Condition(Struct, gc=False):
    """A station is `stalled` if it sends but gives no results; `cause` says why, in words."""

    name: str
    state: Literal["live", "behind", "replay", "stalled", "silent"]
    heard_ms: int  # of its last result or, if it never had one, its last status
    has_results: bool
    cause: str | None
    behind_s: float | None = None
    hears: list[tuple[str, float]] = []
    reason: str | None = None
    missing: tuple[str, ...] = ()
    departure: float | None = None
    departing: tuple[str, ...] = ()


class Moment(Struct, gc=False):
    """As much of a result as the live view draws."""

    run: str
    start_s: float
    end_s: float
    end_ms: int | None
    present: tuple[str, ...]
    memberships: tuple[tuple[str, float], ...]
    reason: str | None


@dataclass
class Station:
    name: str
    heard_ms: int
    has_results: bool = True
    latest: Result | None = None
    told: tuple[Status, int] | None = None
    moments: deque[Moment] = field(default_factory=lambda: deque(maxlen=RECENT_RESULTS))
    count: int = 0
    unknown_from_s: float | None = None  # where the present stretch of unknown results began

    def add(self, result: Result, published_ms: int) -> None:
        previous = self.latest if self.latest and self.latest.run == result.run else None
        # What departs from normal is reported as an alarm, and needs no sampling.
        if result.label != UNKNOWN or result.present or result.departure is not None:
            self.unknown_from_s = None
        elif previous is None or previous.end_s > result.end_s:
            self.unknown_from_s = result.start_s
        elif self.unknown_from_s is None:
            self.unknown_from_s = result.end_s  # this window may hold the end of a known call
        self.latest, self.heard_ms = result, max(self.heard_ms * self.has_results, published_ms)
        self.count += 1
        self.has_results = True
        degrees = result.memberships | result.present  # a second singer has little membership
        drawn = [item for item in degrees.items() if item[1] >= _LEAST_DRAWN]
        end_ms = milliseconds(result.end) if result.end else None
        self.moments.append(
            Moment(
                result.run or "",
                result.start_s,
                result.end_s,
                end_ms,
                tuple(result.present),
                tuple(sorted(drawn, key=lambda item: -item[1])[:_MOST_DRAWN]),
                result.reason,
            )
        )

    def status(self, now: int) -> Condition:
        latest, cause = self.latest, None
        if (
            self.told
            and self.told[0].cause != Cause.OK
            and now - self.told[1] < 1000 * FAULT_HOLDS_S
        ):
            cause = self.told[0].reason
        status = Condition(self.name, "live", self.heard_ms, self.has_results, cause)
        if latest is None or now - self.heard_ms > 1000 * (
            SILENT_AFTER_S + latest.end_s - latest.start_s
        ):
            status.state = "stalled" if cause else "silent"
            return status
        hears = [item for item in latest.present.items() if not is_background(item[0])]
        status.hears = sorted(hears, key=lambda item: -item[1])
        status.reason, status.missing = latest.reason, latest.missing
        status.departure, status.departing = latest.departure, latest.departing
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
                self._station(result.stream or "", published_ms).add(result, published_ms)

    def add_statuses(self, statuses: Iterable[tuple[Status, int]]) -> None:
        with self._lock:
            for status, published_ms in statuses:
                station = self._station(status.stream, published_ms)
                if station.told is None or station.told[1] <= published_ms:
                    station.told = status, published_ms
                if not station.has_results:
                    station.heard_ms = max(station.heard_ms, published_ms)

    def _station(self, name: str, heard_ms: int) -> Station:
        if name not in self._stations:
            self._stations[name] = Station(name, heard_ms, has_results=False)
            if len(self._stations) > MAX_STATIONS:
                self._stations.popitem(last=False)
        self._stations.move_to_end(name)
        return self._stations[name]

    def remember(self, heard_ms: Iterable[tuple[str, int]]) -> None:
        """Show stations from the history too, so that one which stays away is missed."""
        with self._lock:
            for name, heard in heard_ms:
                if name in self._stations:
                    if (station := self._stations[name]).latest is None:
                        station.heard_ms = max(station.heard_ms * station.has_results, heard)
                        station.has_results = True
                elif len(self._stations) < MAX_STATIONS:
                    self._stations[name] = Station(name, heard)
                    self._stations.move_to_end(name, last=False)

    def statuses(self) -> list[Condition]:
        now = now_ms()
        with self._lock:
            return [station.status(now) for station in self._stations.values()]

    def since(self, name: str, count: int) -> tuple[Condition | None, list[Moment], int]:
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
