"""Telling people of detections and of stations in trouble, once each."""

import logging
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from stream_app.dashboard.hub import Hub
from stream_app.files import atomic_path
from stream_app.history.sounds import Sound, now_ms
from stream_app.model.results import UNKNOWN, Detection
from stream_app.station.receiver import Alert, Receiver

FIRST_RETRY_S = 2.0
LONGEST_RETRY_S = 300.0
GIVE_UP_MS = 86_400_000  # so that an alert which is always refused does not block the others
MAX_WAITING = 1000
LOW_DISK_BYTES = 50 * 10**6
_MOST_LINES = 20
_BATCH = 200
_DISK = ""  # among the troubled, in place of a station

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AlertRules:
    """Without `classes`, every class is told of."""

    receivers: tuple[Receiver, ...]
    classes: tuple[str, ...]
    confidence: float
    quiet_s: float
    silence_s: float

    def wants(self, detection: Detection) -> bool:
        is_chosen = detection.label.casefold() in map(str.casefold, self.classes)
        return (is_chosen or not self.classes) and detection.confidence >= self.confidence


class Memory(msgspec.Struct):
    """What a restart must know. `quiet_until` has a class and a station in each key."""

    since_ms: int
    last_sound: int
    troubled: set[str] = set()
    quiet_until: dict[str, int] = {}
    waiting: dict[str, list[Alert]] = {}


@contextmanager
def alerting(
    hub: Hub, folder: Path, rules: AlertRules, is_watched: Callable[[str, int], bool] | None = None
) -> Iterator[None]:
    """Send alerts for the length of the block, from threads that hold nothing else up.

    `is_watched(station, heard_ms)` says whose silence matters. Without it the hub is taken to read
    topics that have a past, and whatever precedes the first use of alerts is passed over.
    """
    path, stop = folder / "alerts.json", threading.Event()
    if rules.receivers:
        alerts = Alerts(hub, path, rules, is_watched)
        hub.run(alerts.look)
        for receiver in rules.receivers:
            threading.Thread(target=alerts.serve, args=(receiver, stop), daemon=True).start()
    else:
        path.unlink(missing_ok=True)  # or a later --notify would tell of all that came meanwhile
    try:
        yield
    finally:
        stop.set()


class Alerts:
    def __init__(
        self, hub: Hub, path: Path, rules: AlertRules, is_watched: Callable[[str, int], bool] | None
    ) -> None:
        self._hub, self._path, self._rules = hub, path, rules
        self._lock = threading.Lock()  # guards the memory
        self._saved = b""
        self._bad_since: dict[str, int] = {}
        last = hub.history.last_number()
        try:
            memory = msgspec.json.decode(path.read_bytes(), type=Memory)
        except FileNotFoundError, msgspec.DecodeError:
            memory = Memory(now_ms(), last)
        memory.last_sound = min(memory.last_sound, last)  # the history may have been replaced
        memory.waiting = {each.key: memory.waiting.get(each.key, []) for each in rules.receivers}
        self._memory = memory
        self._is_watched = is_watched or (lambda _, heard_ms: heard_ms >= memory.since_ms)
        self._oldest_ms = 0 if is_watched else memory.since_ms
        self._save()

    def look(self) -> Iterator[float]:
        """A feed that finds what there is to tell."""
        while True:
            found = self._hub.history.detections_after(self._memory.last_sound, _BATCH)
            with self._lock:
                quiet, now = self._memory.quiet_until, now_ms()
                self._memory.quiet_until = {key: ms for key, ms in quiet.items() if ms > now}
                for sound, detection in found:
                    self._consider(sound, detection, now)
                    self._memory.last_sound = sound.id
                self._tell_troubles(now)
                self._save()
            yield 0 if len(found) == _BATCH else 0.5

    def serve(self, receiver: Receiver, stop: threading.Event) -> None:
        """Deliver a receiver's alerts in order, trying each until it is taken."""
        waiting, pause, retry = self._memory.waiting[receiver.key], 0.0, FIRST_RETRY_S
        while not stop.wait(pause):
            with self._lock:
                alert = waiting[0] if waiting else None
            if alert is None:
                pause = 0.2
                continue
            if cause := receiver.deliver(alert):
                problem = f"{len(waiting)} alerts wait for {receiver.name}: {cause}"
                log.warning("%s Trying again in %g s.", problem, retry)
                self._hub.report(receiver, problem)
                pause, retry = retry, min(2 * retry, LONGEST_RETRY_S)
                if now_ms() - alert.raised_ms < GIVE_UP_MS:
                    continue
                log.warning("Given up after a day: %s", alert.title)
            else:
                self._hub.report(receiver, None)
                pause, retry = 0, FIRST_RETRY_S
            with self._lock:
                if waiting[0] is alert:
                    del waiting[0]
                self._save()

    def _consider(self, sound: Sound, detection: Detection, now: int) -> None:
        key = f"{detection.label}\n{sound.station}"
        is_old = sound.end_ms < self._oldest_ms
        if is_old or key in self._memory.quiet_until or not self._rules.wants(detection):
            return
        if self._rules.quiet_s:
            self._memory.quiet_until[key] = now + round(1000 * self._rules.quiet_s)
        what = "Something unusual" if detection.label == UNKNOWN else detection.label
        title = f"{what} at {sound.station}"
        body = f"{title}, {_clock(sound.start_ms)}, confidence {detection.confidence:.0%}."
        if detection.departing:
            body += f" Furthest from normal: {', '.join(detection.departing)}."
        self._raise(title, [body], is_trouble=detection.label == UNKNOWN)

    def _tell_troubles(self, now: int) -> None:
        """Stations that fail together, as when the broker does, share one alert."""
        bad, well = {}, {}
        for status in self._hub.board.statuses():
            name = status.name
            if status.state not in ("silent", "stalled"):
                well[name] = f"{name} gives results again."
            elif self._is_watched(name, status.heard_ms):
                bad[name] = (
                    f"{name} has been silent since {_clock(status.heard_ms)}."
                    if status.state == "silent"
                    else f"{name} gives no results: {status.cause}"
                )
        if (free := shutil.disk_usage(self._path.parent).free) < LOW_DISK_BYTES:
            bad[_DISK] = f"The disk of {self._path.parent.absolute()} is nearly full."
        elif free > 2 * LOW_DISK_BYTES:
            well[_DISK] = "The disk has room again."
        self._bad_since = {name: self._bad_since.get(name, now) for name in bad}
        troubled, due = self._memory.troubled, now - 1000 * self._rules.silence_s
        failed = {name for name in bad if self._bad_since[name] <= due} - troubled
        mended = well.keys() & troubled
        self._memory.troubled = (troubled | failed) - mended
        if failed:
            self._raise("A station needs attention", [bad[name] for name in sorted(failed)], True)
        if mended:
            self._raise("A station works again", [well[name] for name in sorted(mended)], False)

    def _raise(self, title: str, lines: list[str], is_trouble: bool) -> None:
        if len(lines) > _MOST_LINES:
            lines = [*lines[:_MOST_LINES], f"And {len(lines) - _MOST_LINES} more."]
        for waiting in self._memory.waiting.values():
            waiting.append(Alert(title, "\n".join(lines), is_trouble, now_ms()))
            if len(waiting) > MAX_WAITING:
                log.warning("Too many alerts wait, so one is dropped: %s", waiting.pop(0).title)

    def _save(self) -> None:
        content = msgspec.json.encode(self._memory, order="deterministic")
        if content != self._saved:
            with suppress(OSError):  # alerts go on from memory, and tell of the full disk
                with atomic_path(self._path) as scratch:
                    scratch.write_bytes(content)
                self._saved = content


def _clock(ms: int) -> str:
    try:
        return f"{datetime.fromtimestamp(ms / 1000, UTC).astimezone():%Y-%m-%d %H:%M:%S %Z}"
    except ValueError, OverflowError:
        return "an impossible time"
