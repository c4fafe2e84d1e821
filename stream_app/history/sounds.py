"""Adding detections and unknown sounds to the history, and changing their labels."""

import time
import zlib
from collections.abc import Collection, Iterable
from datetime import datetime
from enum import StrEnum
from sqlite3 import Connection
from typing import Any

import msgspec

from stream_app.model.inputs import is_background
from stream_app.model.results import UNKNOWN, Detection, Record

ENCOUNTER_GAP_MS = 5 * 60_000
REPLAY_SLACK_S = 1.0  # two models' bounds of one sound differ by about a window
SAMPLED = "unknown-"  # begins the id of a sound that the page picked up by itself


class Kind(StrEnum):
    DETECTION = "detection"  # an alarm too, whose label is `unknown`
    UNKNOWN = "unknown"  # sampled, and waiting for a name
    BACKGROUND = "background"  # or rejected, with the label `-class`
    EARLIER = "earlier"  # a reviewed hit that the results no longer hold


class Sound(msgspec.Struct, frozen=True):
    """A row of the list. Its fields are columns of the table `sounds`."""

    id: int
    uid: str
    station: str
    start_ms: int
    end_ms: int
    timed: int
    predicted: str
    confidence: float
    continues: int
    label: str
    kind: str
    reviewed: int


COLUMNS = ", ".join(Sound.__struct_fields__)


class NoSuchSound(LookupError):
    """The history does not hold the sound that was asked for."""


def now_ms() -> int:
    return round(time.time() * 1000)


def milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def span_ms(record: Record, published_ms: int) -> tuple[int, int]:
    """When a record's samples were taken or, if they have no clock, when they were classified."""
    if record.start is not None and record.end is not None:
        return milliseconds(record.start), milliseconds(record.end)
    return published_ms, published_ms + round((record.end_s - record.start_s) * 1000)


def add_sound(db: Connection, detection: Detection, published_ms: int) -> int | None:
    """Store a detection. Gives its number, or None for a repeat."""
    if db.execute("SELECT 1 FROM sounds WHERE uid = ?", (detection.id,)).fetchone():
        return None
    row: dict[str, Any] = columns_of(detection, published_ms) | {
        "model": detection.model,
        "run": detection.run or "",
    }
    row["from_s"], row["to_s"] = (
        (row["start_ms"] / 1000, row["end_ms"] / 1000)
        if row["timed"]
        else (detection.start_s, detection.end_s)
    )
    if _is_replayed(db, row):
        return None
    row |= {"stored_ms": now_ms(), "encounter": _encounter(db, detection, row["start_ms"])}
    if row["kind"] == Kind.DETECTION:
        db.execute("INSERT OR IGNORE INTO labels VALUES (:label)", row)
    return db.execute(insertion(row), row).lastrowid


def columns_of(detection: Detection, published_ms: int) -> dict[str, Any]:
    start_ms, end_ms = span_ms(detection, published_ms)
    return {
        "uid": detection.id,
        "station": detection.stream,
        "start_ms": start_ms,
        "end_ms": end_ms,
        "timed": detection.start is not None,
        "predicted": detection.label,
        "confidence": detection.confidence,
        "continues": detection.continues,
        "label": detection.label,
        "kind": kind_of(detection.id or "", detection.label, None),
        "message": zlib.compress(msgspec.json.encode(detection), 1),
    }


def insertion(columns: Collection[str]) -> str:
    return f"INSERT INTO sounds ({', '.join(columns)}) VALUES (:{', :'.join(columns)})"


def _is_replayed(db: Connection, row: dict[str, Any]) -> bool:
    """Whether another model has reported most of this stretch under the same class.

    A worker that starts with a new model reads some samples again, and gives them new ids.
    """
    covered = 0.0
    for model, from_s, to_s in db.execute(
        "SELECT model, from_s, to_s FROM sounds INDEXED BY by_place WHERE station = :station"
        " AND run = :run AND predicted = :predicted AND to_s > :from_s ORDER BY to_s LIMIT 200",
        row,
    ):
        if model != row["model"]:
            covered += max(min(to_s, row["to_s"]) - max(from_s, row["from_s"]), 0)
    length: float = row["to_s"] - row["from_s"]
    return covered > 0 and length - covered <= max(length / 2, REPLAY_SLACK_S)


def add_labels(db: Connection, labels: Iterable[str]) -> None:
    """Remember class names, to offer them in filters and for relabelling."""
    rows = [(label,) for label in labels if not is_background(label)]
    db.executemany("INSERT OR IGNORE INTO labels VALUES (?)", rows)


def known_labels(db: Connection) -> list[str]:
    return sorted((name for (name,) in db.execute("SELECT name FROM labels")), key=str.casefold)


def get_sound(db: Connection, sound: int) -> tuple[Sound, Detection]:
    row = db.execute(f"SELECT {COLUMNS}, message FROM sounds WHERE id = ?", (sound,)).fetchone()
    if row is None:
        raise NoSuchSound(sound)
    return Sound(*row[:-1]), unpack(row[-1])


def unpack(message: bytes) -> Detection:
    return msgspec.json.decode(zlib.decompress(message), type=Detection)


def set_review(db: Connection, number: int, label: str | None) -> Sound:
    """Give a sound the reviewer's label, or with None take the review back."""
    before = get_sound(db, number)[0]
    label = label and _usual_spelling(db, label)
    kind = (
        before.kind if before.kind == Kind.EARLIER else kind_of(before.uid, before.predicted, label)
    )
    db.execute(
        "UPDATE sounds SET label = coalesce(:label, predicted), kind = :kind,"
        " reviewed = :label IS NOT NULL WHERE id = :number",
        {"label": label, "kind": kind, "number": number},
    )
    if kind == Kind.DETECTION:
        add_labels(db, [label or before.predicted])
    if before.label != before.predicted:  # a mistyped name goes with the last sound that had it
        db.execute(
            "DELETE FROM labels WHERE name = :name"
            " AND NOT EXISTS (SELECT 1 FROM sounds WHERE label = :name)",
            {"name": before.label},
        )
    return get_sound(db, number)[0]


def _usual_spelling(db: Connection, label: str) -> str:
    """A name typed in another letter case must not become a second class."""
    known = known_labels(db)
    if label in known:
        return label
    return next((name for name in known if name.casefold() == label.casefold()), label)


def kind_of(uid: str, predicted: str, review: str | None) -> Kind:
    label = review or predicted
    if label == predicted == UNKNOWN and not uid.startswith(SAMPLED):
        return Kind.DETECTION
    if label == UNKNOWN and review is None:
        return Kind.UNKNOWN
    is_rejected = label != predicted and label.startswith("-")
    return Kind.BACKGROUND if is_rejected or is_background(label) else Kind.DETECTION


def _encounter(db: Connection, detection: Detection, start_ms: int) -> int | None:
    """The bout of the station's previous detection of this class, if that was just now."""
    previous = db.execute(
        "SELECT coalesce(encounter, id), end_ms FROM sounds"
        " WHERE station = ? AND label = ? AND kind = 'detection' AND start_ms <= ?"
        " ORDER BY start_ms DESC LIMIT 1",
        (detection.stream, detection.label, start_ms),
    ).fetchone()
    if previous is None or start_ms - previous[1] > ENCOUNTER_GAP_MS:
        return None
    return int(previous[0])
