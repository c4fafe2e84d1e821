"""Adding detections and unknown sounds to the history, and changing their labels."""

import zlib
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from sqlite3 import Connection

import msgspec

from stream_app.model.inputs import is_background
from stream_app.model.results import UNKNOWN, Detection, Record

ENCOUNTER_GAP_MS = 5 * 60_000
SAMPLED = "unknown-"  # begins the id of a sound that the page picked up by itself


class Kind(StrEnum):
    DETECTION = "detection"
    UNKNOWN = "unknown"
    BACKGROUND = "background"


class Sound(msgspec.Struct, frozen=True):
    """A row of the list. Its fields are columns of the table `sounds`."""

    id: int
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


def milliseconds(time: datetime) -> int:
    return round(time.timestamp() * 1000)


def span_ms(record: Record, published_ms: int) -> tuple[int, int]:
    """When a record's samples were taken or, if they have no clock, when they were classified."""
    if record.start is not None and record.end is not None:
        return milliseconds(record.start), milliseconds(record.end)
    return published_ms, published_ms + round((record.end_s - record.start_s) * 1000)


def add_sound(db: Connection, detection: Detection, published_ms: int) -> int | None:
    """Store a detection. Gives its number, or None for a repeat."""
    if db.execute("SELECT 1 FROM sounds WHERE uid = ?", (detection.id,)).fetchone():
        return None
    start_ms, end_ms = span_ms(detection, published_ms)
    label = detection.label
    sound = db.execute(
        "INSERT INTO sounds (uid, station, start_ms, end_ms, timed, predicted, confidence,"
        " continues, label, kind, encounter, message) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            detection.id,
            detection.stream,
            start_ms,
            end_ms,
            detection.start is not None,
            label,
            detection.confidence,
            detection.continues,
            label,
            _kind(label, reviewed=False),
            _encounter(db, detection, start_ms),
            zlib.compress(msgspec.json.encode(detection), 1),
        ),
    ).lastrowid
    add_labels(db, [label])
    return sound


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


def set_review(db: Connection, sound: int, label: str | None) -> Sound:
    """Give a sound the reviewer's label, or with None take the review back."""
    predicted = get_sound(db, sound)[0].predicted
    reviewed = label is not None
    label = predicted if label is None else _usual_spelling(db, label)
    db.execute(
        "UPDATE sounds SET label = ?, kind = ?, reviewed = ? WHERE id = ?",
        (label, _kind(label, reviewed), reviewed, sound),
    )
    if label != predicted:
        add_labels(db, [label])
    return get_sound(db, sound)[0]


def _usual_spelling(db: Connection, label: str) -> str:
    """A name typed in another letter case must not become a second class."""
    known = known_labels(db)
    if label in known:
        return label
    return next((name for name in known if name.casefold() == label.casefold()), label)


def _kind(label: str, reviewed: bool) -> Kind:
    if label == UNKNOWN and not reviewed:
        return Kind.UNKNOWN
    return Kind.BACKGROUND if is_background(label) else Kind.DETECTION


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
