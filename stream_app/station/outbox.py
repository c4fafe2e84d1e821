"""What a station has found and Kafka does not yet hold."""

import logging
import sqlite3
import threading
import time
import zlib
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import json

from stream_app.dashboard.hub import Hub
from stream_app.errors import StridulaError
from stream_app.model.results import Result, Status

if TYPE_CHECKING:
    from stream_app.kafka.uplink import Uplink

FORMAT_VERSION = 1
SPILL_AFTER_S = 5.0  # while Kafka answers, results never touch the disk
MAX_IN_MEMORY = 20_000
RETRY_S = 3.0
LAST_DELIVERY_S = 3.0
_BATCH = 200
_NEXT_BATCHES = "SELECT id, batch FROM results WHERE id > ? ORDER BY id LIMIT 4"
_DROP_OLDEST = "DELETE FROM results WHERE id = (SELECT min(id) FROM results)"

log = logging.getLogger(__name__)


class Outbox:
    """Detections wait in the history, so none is stored and then not sent. Results wait here."""

    def __init__(self, path: Path, hub: Hub, uplink: Uplink, limit_bytes: int) -> None:
        self._hub, self._uplink, self._limit = hub, uplink, limit_bytes
        self._lock = threading.Lock()  # guards the file, the results and the statuses
        self._fresh: deque[tuple[float, Result]] = deque(maxlen=MAX_IN_MEMORY)
        self._statuses: dict[str, Status] = {}
        self._closing, self._stop = threading.Event(), threading.Event()
        self._problems: dict[str, str | None] = {}
        self._sent_batch = 0
        last = hub.history.last_number()
        try:
            self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise StridulaError(f"{path} was written by a newer Stridula: upgrade")
            if not version:
                self._db.executescript(
                    "PRAGMA auto_vacuum = FULL; BEGIN;"
                    "CREATE TABLE results (id INTEGER PRIMARY KEY AUTOINCREMENT, batch BLOB);"
                    f"CREATE TABLE sent AS SELECT {last} AS sound;"
                    f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
                )
            self._sent = min(last, self._db.execute("SELECT sound FROM sent").fetchone()[0])
        except sqlite3.Error as error:
            raise StridulaError(f"{path} cannot be opened as an outbox ({error})") from None
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def add(self, results: Iterable[Result], statuses: Iterable[Status]) -> None:
        """Call it often, even with nothing. It never waits for Kafka."""
        now = time.monotonic()
        with self._lock:
            self._fresh.extend((now, result) for result in results)
            self._statuses |= {status.stream: status for status in statuses}
            if self._fresh and (
                len(self._fresh) > _BATCH or now - self._fresh[0][0] > SPILL_AFTER_S
            ):
                self._spill()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(LAST_DELIVERY_S)
        self._stop.set()
        self._thread.join(1)
        with self._lock:
            self._spill()
            self._db.close()

    def _serve(self) -> None:
        while not self._stop.is_set():
            is_last = self._closing.is_set()
            try:
                was_busy = self._send_detections() or self._send_spilled() or self._send_fresh()
                self._note("kafka", None)
            except Exception as error:  # whatever it is, it is shown and tried again
                if not self._stop.is_set():
                    self._note("kafka", f"Results wait on disk: {error}.")
                self._stop.wait(RETRY_S)
                continue
            if not was_busy:
                if is_last:
                    return
                self._closing.wait(0.5)

    def _send_detections(self) -> bool:
        if found := self._hub.history.detections_after(self._sent, _BATCH):
            self._uplink.publish([detection for _, detection in found], self._stop)
            self._sent = found[-1][0].id
            self._confirm("UPDATE sent SET sound = ?", self._sent)
        return bool(found)

    def _send_spilled(self) -> bool:
        with self._lock:
            rows = self._db.execute(_NEXT_BATCHES, [self._sent_batch]).fetchall()
        if rows:
            batches = [json.decode(zlib.decompress(row[1]), type=list[Result]) for row in rows]
            self._uplink.publish(list(chain(*batches)), self._stop)
            self._sent_batch = rows[-1][0]
            self._confirm("DELETE FROM results WHERE id <= ?", self._sent_batch)
        return bool(rows)

    def _send_fresh(self) -> bool:
        with self._lock:
            taken, statuses = list(islice(self._fresh, _BATCH)), dict(self._statuses)
        self._uplink.publish([*(result for _, result in taken), *statuses.values()], self._stop)
        with self._lock:
            for entry in taken:
                if self._fresh and self._fresh[0] is entry:
                    self._fresh.popleft()
            self._statuses = {k: v for k, v in self._statuses.items() if statuses.get(k) is not v}
        self._note("limit", None)
        return len(taken) == _BATCH

    def _confirm(self, statement: str, number: int) -> None:
        """On a full disk this fails, and at worst a restart sends the same ids again."""
        with self._lock, suppress(sqlite3.OperationalError):
            self._db.execute(statement, [number])

    def _spill(self) -> None:
        try:
            while batch := [result for _, result in islice(self._fresh, _BATCH)]:
                content = zlib.compress(json.encode(batch))
                self._db.execute("INSERT INTO results (batch) VALUES (?)", [content])
                for _ in batch:
                    self._fresh.popleft()
            while self._size() > self._limit and self._db.execute(_DROP_OLDEST).rowcount:
                self._note("limit", "The outbox is full: old results are dropped, no detections.")
        except sqlite3.Error as error:
            self._note("limit", f"Results cannot wait on disk ({error}); old ones may be dropped.")

    def _size(self) -> int:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(self._db.execute(query).fetchone()[0])

    def _note(self, subject: str, problem: str | None) -> None:
        self._hub.report((self, subject), problem)
        if bool(problem) != bool(self._problems.get(subject)) and (problem or subject == "kafka"):
            log.warning(problem or "Kafka takes the results again.")
        self._problems[subject] = problem
