"""Putting the hits of `classify` or `find` into a history, in place of those it had."""

import hashlib
import zlib
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from stream_app.history.data_folder import History
from stream_app.history.database import Database
from stream_app.history.sounds import columns_of, insertion, kind_of
from stream_app.model.results import Detection

_INDEXES = {
    "by_confidence": "kind, confidence, id, reviewed",
    "by_label_confidence": "label, kind, confidence, id, reviewed",
    "by_uid": "kind, uid, id",
    "by_label_uid": "label, kind, uid, id",
    "by_prediction": "predicted, confidence, id, reviewed, label, kind",
}


def are_stored(database: Database, stamp: str) -> bool:
    with database.reading() as db:
        return db.execute("SELECT checksum FROM bookmarks").fetchall() == [
            (zlib.crc32(stamp.encode()),)
        ]


def store_hits(history: History, hits: Sequence[Detection], stamp: str) -> None:
    """Every review stays, also that of a hit which these results no longer hold."""
    # Equal confidences are listed last row first, and the results' own order is the better one.
    rows = {row["uid"]: row for row in map(_columns, reversed(hits))}
    with history.database.writing() as db:
        stored = db.execute("SELECT id, uid, predicted, iif(reviewed, label, NULL) FROM sounds")
        for number, uid, predicted, review in stored.fetchall():
            if review is None:
                history.remove_unreviewed(db, number)
            elif (row := rows.pop(uid, None)) is None:
                db.execute("UPDATE sounds SET kind = 'earlier' WHERE id = ?", (number,))
            else:
                db.execute(
                    "UPDATE sounds SET kind = ?, confidence = ?, message = ? WHERE id = ?",
                    (kind_of(uid, predicted, review), row["confidence"], row["message"], number),
                )
        if rows:
            db.executemany(insertion(next(iter(rows.values()))), rows.values())
        for name, columns in _INDEXES.items():
            db.execute(f"CREATE INDEX IF NOT EXISTS {name} ON sounds ({columns})")
        for table in ("labels", "stations"):
            db.execute(f"DELETE FROM {table}")
        db.execute("INSERT INTO labels SELECT DISTINCT label FROM sounds WHERE kind = 'detection'")
        db.execute(
            "INSERT INTO stations SELECT DISTINCT station, 0 FROM sounds WHERE kind != 'earlier'"
        )
        db.execute(
            "INSERT OR REPLACE INTO bookmarks VALUES ('results', 0, 0, ?)",
            (zlib.crc32(stamp.encode()),),
        )


def _columns(hit: Detection) -> dict[str, Any]:
    """A hit is known by its place and class. Without a clock, its time is that in its file."""
    key = f"{hit.path}\0{hit.channel}\0{hit.label}\0{hit.start_s:.4f}\0{hit.end_s:.4f}"
    uid = hashlib.blake2b(key.encode(), digest_size=12).hexdigest()
    return columns_of(replace(hit, id=uid, stream=hit.path), round(hit.start_s * 1000))
