"""What has been delivered from a followed folder, kept across restarts."""

import os
import sqlite3
from pathlib import Path
from typing import NamedTuple

from stream_app.errors import StridulaError

FORMAT_VERSION = 1


class Sent(NamedTuple):
    """A file as it was when the sink confirmed its first `frames`, whose checksum is `crc`."""

    size: int
    modified_ns: int
    run: str
    frames: int
    crc: int


class Ledger:
    """One SQLite file, which only one sender at a time can have open."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._db = sqlite3.connect(path, timeout=0, isolation_level=None)
            self._db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            if self._db.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise StridulaError(f"{path} was written by a newer Stridula: upgrade")
            self._db.executescript(
                "CREATE TABLE IF NOT EXISTS sent (name BLOB PRIMARY KEY, size INTEGER,"
                " modified_ns INTEGER, run TEXT, frames INTEGER, crc INTEGER);"
                f"PRAGMA user_version = {FORMAT_VERSION}"
            )
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def get(self, name: Path) -> Sent | None:
        row = self._db.execute("SELECT * FROM sent WHERE name = ?", [os.fsencode(name)]).fetchone()
        return Sent(*row[1:]) if row else None

    def put(self, name: Path, sent: Sent) -> None:
        try:
            self._db.execute(
                "REPLACE INTO sent VALUES (?, ?, ?, ?, ?, ?)", [os.fsencode(name), *sent]
            )
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def close(self) -> None:
        self._db.close()

    def _failure(self, error: sqlite3.Error) -> StridulaError:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            return StridulaError(f"{self._path} is in use: another command follows this folder")
        return StridulaError(
            f"{self._path}: cannot keep track of what was sent ({error}); "
            "name another file with --state"
        )
