"""The SQLite file that holds the history: its schema, and how threads share it."""

import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from stream_app.errors import StridulaError

SCHEMA_VERSION = 2

# Times are Unix milliseconds.
VERSION_1 = """
BEGIN;
CREATE TABLE sounds (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid TEXT NOT NULL UNIQUE,       -- the worker's id, which is equal for repeats
    station TEXT NOT NULL,
    start_ms INTEGER NOT NULL,
    end_ms INTEGER NOT NULL,
    timed INTEGER NOT NULL,         -- 0: the recording has no clock, so these are times of arrival
    predicted TEXT NOT NULL,        -- the model's label
    confidence REAL NOT NULL,
    continues INTEGER NOT NULL,
    label TEXT NOT NULL,            -- the reviewer's label, or until then the model's
    kind TEXT NOT NULL,             -- see `Kind`
    reviewed INTEGER NOT NULL DEFAULT 0,
    encounter INTEGER,              -- the first sound of the same bout; NULL on that sound itself
    message BLOB NOT NULL           -- the detection as JSON, compressed with zlib
);
CREATE INDEX by_kind ON sounds (kind, start_ms, id, reviewed);
CREATE INDEX by_label ON sounds (label, kind, start_ms, id, reviewed);
CREATE INDEX by_station ON sounds (station, kind, start_ms, id, reviewed, label);
CREATE INDEX by_station_label ON sounds (station, label, kind, start_ms, id, reviewed);
CREATE INDEX by_review ON sounds (start_ms, id) WHERE reviewed = 1;

CREATE TABLE labels (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE stations (name TEXT PRIMARY KEY, heard_ms INTEGER NOT NULL) WITHOUT ROWID;

-- The stretches of a station's time that were classified. They never overlap.
CREATE TABLE listening (
    station TEXT, end_ms INTEGER, start_ms INTEGER NOT NULL, PRIMARY KEY (station, end_ms)
) WITHOUT ROWID;
CREATE INDEX by_end ON listening (end_ms, start_ms);

-- Sounds whose samples are still to be fetched, and those whose samples are on disk.
CREATE TABLE wanted (label TEXT, sound INTEGER, PRIMARY KEY (label, sound)) WITHOUT ROWID;
CREATE TABLE clips (
    sound INTEGER PRIMARY KEY REFERENCES sounds,
    file TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    start_s REAL NOT NULL           -- the file's first sample, on the clock of the sound's start_s
);

-- The last message read from each partition.
CREATE TABLE bookmarks (
    topic TEXT, partition INTEGER, offset INTEGER NOT NULL, checksum INTEGER NOT NULL,
    PRIMARY KEY (topic, partition)
) WITHOUT ROWID;
PRAGMA user_version = 1;
COMMIT;
"""

# A worker replays only what it had not finished, so only the latest sounds need their place.
VERSION_2 = """
BEGIN;
ALTER TABLE sounds ADD stored_ms INTEGER;
ALTER TABLE sounds ADD model TEXT;
ALTER TABLE sounds ADD run TEXT;
ALTER TABLE sounds ADD from_s REAL;  -- Unix time or, without a clock, the seconds of the run
ALTER TABLE sounds ADD to_s REAL;
UPDATE sounds SET (model, run, from_s, to_s) = (
    SELECT json_extract(sent, '$.model'), coalesce(json_extract(sent, '$.run'), ''),
        iif(timed, start_ms / 1e3, json_extract(sent, '$.start_s')),
        iif(timed, end_ms / 1e3, json_extract(sent, '$.end_s'))
    FROM (SELECT unpacked(message) AS sent)
) WHERE id > (SELECT max(id) FROM sounds) - 100000;
CREATE INDEX by_place ON sounds (station, run, predicted, to_s) WHERE to_s IS NOT NULL;
PRAGMA user_version = 2;
COMMIT;
"""


class Database:
    """One writer at a time, and any number of readers that never wait for it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._writer = self._connect()
            self._prepare()
        except sqlite3.Error as error:
            raise StridulaError(
                f"{path} cannot be opened as a history ({error}); choose another folder with --data"
            ) from error

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with closing(self._connect()) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction: all of the block's changes reach the disk, or none."""
        with self._lock, self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    def close(self) -> None:
        with self._lock:
            self._writer.close()

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.path, timeout=30, isolation_level=None, check_same_thread=False)

    def _prepare(self) -> None:
        (version,) = self._writer.execute("PRAGMA user_version").fetchone()
        if version > SCHEMA_VERSION:
            self._writer.close()
            raise StridulaError(
                f"{self.path} was written by a newer Stridula (history version {version}; this one "
                f"reads up to {SCHEMA_VERSION}); upgrade Stridula or choose another --data folder"
            )
        self._writer.execute("PRAGMA journal_mode = WAL")
        self._writer.execute("PRAGMA cache_size = -8000")  # in kB: a station has little memory
        self._writer.create_function("unpacked", 1, lambda blob: zlib.decompress(blob).decode())
        for step in (VERSION_1, VERSION_2)[version:]:
            self._writer.executescript(step)
