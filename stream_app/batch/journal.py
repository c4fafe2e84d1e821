"""Where results wait until they can be written in order, and where a stopped run resumes from."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from msgspec import msgpack

from stream_app.batch.orders import Event, Heard, Rows
from stream_app.errors import StridulaError

FORMAT_VERSION = 2
_SETTINGS = (
    *("locking_mode = EXCLUSIVE", "journal_mode = WAL"),
    *("synchronous = NORMAL", "secure_delete = OFF"),
)
_TABLES = """
CREATE TABLE IF NOT EXISTS run (identity TEXT);
CREATE TABLE IF NOT EXISTS recordings (id INTEGER PRIMARY KEY, path BLOB UNIQUE, stamp, heard);
CREATE TABLE IF NOT EXISTS rows (recording, part, count, events, text);
CREATE INDEX IF NOT EXISTS rows_in_order ON rows (recording, part);
"""


class Journal:
    """A recording counts as finished only once all of its rows are committed with it."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def finished(self, path: Path, stamp: str) -> int | None:
        """A recording's number here, if it was finished and has not changed since."""
        query = "SELECT id FROM recordings WHERE path = ? AND stamp = ? AND heard IS NOT NULL"
        row = self._database.execute(query, (bytes(path), stamp)).fetchone()
        return row and int(row[0])

    def knows(self, path: Path) -> bool:
        query = "SELECT 1 FROM recordings WHERE path = ?"
        return bool(self._database.execute(query, (bytes(path),)).fetchone())

    def begin(self, path: Path, stamp: str) -> int:
        """Forget any earlier attempt at a recording, and return its number."""
        (number,) = self._database.execute(
            "INSERT INTO recordings (path, stamp) VALUES (?, ?) ON CONFLICT (path) "
            "DO UPDATE SET stamp = excluded.stamp, heard = NULL RETURNING id",
            (bytes(path), stamp),
        ).fetchone()
        self.forget(number)
        if number == 1:
            self._database.commit()  # a journal that is not empty shows whose the clips are
        return int(number)

    def add(self, rows: Rows) -> None:
        values = (rows.recording, rows.part, rows.count, msgpack.encode(rows.events), rows.text)
        self._database.execute("INSERT INTO rows VALUES (?, ?, ?, ?, ?)", values)

    def finish(self, recording: int, heard: Heard) -> None:
        query = "UPDATE recordings SET heard = ? WHERE id = ?"
        self._database.execute(query, (msgpack.encode(heard), recording))
        self._database.commit()

    def forget(self, recording: int) -> None:
        self._database.execute("DELETE FROM rows WHERE recording = ?", (recording,))

    def heard(self, recording: int) -> Heard:
        query = "SELECT heard FROM recordings WHERE id = ?"
        return msgpack.decode(self._database.execute(query, (recording,)).fetchone()[0], type=Heard)

    def count(self, recording: int) -> int:
        return sum(self._column("count", recording))

    def text(self, recording: int) -> Iterator[bytes]:
        return self._column("text", recording)

    def events(self, recording: int) -> list[Event]:
        packed = self._column("events", recording)
        return [event for some in packed for event in msgpack.decode(some, type=list[Event])]

    def _column(self, name: str, recording: int) -> Iterator[Any]:
        query = f"SELECT {name} FROM rows WHERE recording = ? ORDER BY part, rowid"
        return (value for (value,) in self._database.execute(query, (recording,)))

    def is_empty(self) -> bool:
        return not self._database.execute("SELECT 1 FROM recordings").fetchone()


@contextmanager
def open_journal(path: Path | None, identity: str, overwrite: bool) -> Iterator[Journal]:
    """Open the journal of the run with this identity; without a path, a temporary one.

    The file is locked while it is open, and is kept only if the block fails after doing some work.
    """
    try:
        with closing(sqlite3.connect(path or "", timeout=0)) as database:
            for setting in _SETTINGS:
                database.execute(f"PRAGMA {setting}")
            database.executescript(f"BEGIN; {_TABLES}")
            _claim(database, path, f"{FORMAT_VERSION} {identity}", overwrite)
            journal, completed = Journal(database), False
            try:
                yield journal
                completed = True
            finally:
                database.rollback()
                spent = completed or journal.is_empty()
                database.close()
                if path and spent:
                    path.unlink()
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise StridulaError(f"{path}: another run is writing these results") from None
        damaged = error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        remedy = "delete it to start again" if damaged else "check its folder and the free space"
        raise StridulaError(f"{path or 'a temporary file'}: {error}; {remedy}") from None


def _claim(database: sqlite3.Connection, path: Path | None, identity: str, overwrite: bool) -> None:
    earlier = database.execute("SELECT identity FROM run").fetchone()
    if earlier != (identity,):
        if earlier and not overwrite:
            raise StridulaError(
                f"{path}: holds an unfinished run with another model, other options or other "
                "inputs; repeat that command to finish it, or pass --overwrite to discard it"
            )
        for table in ("run", "recordings", "rows"):
            database.execute(f"DELETE FROM {table}")
        database.execute("INSERT INTO run VALUES (?)", (identity,))
    database.commit()
