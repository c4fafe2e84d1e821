"""The data folder: everything that the page keeps, and the changes that touch several parts."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from itertools import batched
from pathlib import Path
from sqlite3 import Connection

from stream_app.errors import InputError
from stream_app.history.clips import ClipStore, SampleSource, fetch_clip
from stream_app.history.database import Database
from stream_app.history.listening import add_listening
from stream_app.history.reviews import ReviewFolder
from stream_app.history.sounds import (
    COLUMNS,
    SAMPLED,
    NoSuchSound,
    Sound,
    add_labels,
    add_sound,
    get_sound,
    set_review,
    span_ms,
    unpack,
)
from stream_app.model.results import Detection, Result

logger = logging.getLogger(__name__)

_REVIEWED = ""  # in `wanted`, in place of a class: the limit on clips never cancels these

# For each partition, the offset and checksum of the last message read.
type Bookmarks = Mapping[int, tuple[int, int]]


class History:
    """Safe to share between threads."""

    def __init__(self, folder: Path, clip_limit_bytes: int, reviews: Path | None = None) -> None:
        self.database = Database(folder / "history.sqlite")
        self.clips = ClipStore(self.database, folder / "clips", clip_limit_bytes)
        self.reviews = ReviewFolder(self.database, self.clips.folder, reviews or folder / "reviews")
        try:
            self.reviews.write()
        except OSError as error:  # a full disk must not keep the history from being seen
            logger.warning("The reviews could not be written out: %s", error)
        self._last_wanted = _REVIEWED

    def close(self) -> None:
        self.database.close()

    def bookmarks(self, topic: str) -> Bookmarks:
        query = "SELECT partition, offset, checksum FROM bookmarks WHERE topic = ?"
        with self.database.reading() as db:
            return {row[0]: (row[1], row[2]) for row in db.execute(query, (topic,))}

    def add_detections(
        self,
        detections: Sequence[tuple[Detection, int]],
        topic: str = "",
        bookmarks: Bookmarks | None = None,
    ) -> list[int]:
        """Store detections, each with the time it was published, and give the new ones' numbers.

        A bookmark never gets ahead of what is stored, so a crash only means reading again.
        """
        numbers = []
        with self.database.writing() as db:
            for detection, published_ms in detections:
                if (number := add_sound(db, detection, published_ms)) is not None:
                    db.execute("INSERT INTO wanted VALUES (?, ?)", (detection.label, number))
                    numbers.append(number)
            _move_bookmarks(db, topic, bookmarks)
        return numbers

    def last_number(self) -> int:
        with self.database.reading() as db:
            return int(db.execute("SELECT coalesce(max(id), 0) FROM sounds").fetchone()[0])

    def detections_after(self, number: int, limit: int) -> list[tuple[Sound, Detection]]:
        """Detections in the order of their arrival, for a reader that remembers its place."""
        query = (
            f"SELECT {COLUMNS}, message FROM sounds WHERE id > ? AND uid NOT GLOB ?"
            " ORDER BY id LIMIT ?"
        )
        with self.database.reading() as db:
            rows = db.execute(query, (number, f"{SAMPLED}*", limit))
            return [(Sound(*row[:-1]), unpack(row[-1])) for row in rows]

    def add_results(
        self,
        results: Sequence[tuple[Result, int]],
        topic: str = "",
        bookmarks: Bookmarks | None = None,
    ) -> dict[str, int]:
        """Note who listened when, and give the time at which each station was last heard."""
        spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
        heard: dict[str, int] = {}
        for result, published_ms in results:
            spans[result.stream or ""].append(span_ms(result, published_ms))
            heard[result.stream or ""] = published_ms
        of_each_model = {result.model: result for result, _ in results}
        with self.database.writing() as db:
            for station, listened in spans.items():
                add_listening(db, station, listened)
            db.executemany(
                "INSERT INTO stations VALUES (?, ?)"
                " ON CONFLICT (name) DO UPDATE SET heard_ms = max(heard_ms, excluded.heard_ms)",
                heard.items(),
            )
            for result in of_each_model.values():
                add_labels(db, result.memberships)
            _move_bookmarks(db, topic, bookmarks)
        return heard

    def stations(self, limit: int) -> list[tuple[str, int]]:
        """The stations heard most lately, and when."""
        query = "SELECT name, heard_ms FROM stations ORDER BY heard_ms DESC LIMIT ?"
        with self.database.reading() as db:
            return db.execute(query, (limit,)).fetchall()

    def sound(self, number: int) -> tuple[Sound, Detection]:
        with self.database.reading() as db:
            return get_sound(db, number)

    def review(self, number: int, label: str | None, uid: str | None = None) -> Sound:
        """Label a sound at once, or take its review back. A clip that is missing is asked for.

        `uid` guards against a page that still shows another folder's sounds under these numbers.
        """
        if uid not in (None, self.sound(number)[0].uid):
            raise NoSuchSound(number)
        with (
            self.reviews.withdrawing(number) if label is None else nullcontext(),
            self.database.writing() as db,
        ):
            sound = set_review(db, number, label)
            if sound.reviewed and not self.clips.has(number):
                db.execute("INSERT OR IGNORE INTO wanted VALUES (?, ?)", (_REVIEWED, number))
        if sound.reviewed:
            self.reviews.write()
        return sound

    def forget_before(self, time_ms: int) -> None:
        """Remove what was stored before then and has not been reviewed, a little at a time."""
        with self.database.reading() as db:
            query = "SELECT id FROM sounds WHERE coalesce(stored_ms, end_ms) < ? AND reviewed = 0"
            numbers = db.execute(query, (time_ms,)).fetchall()
        for batch in batched(numbers, 500, strict=False):
            with self.database.writing() as db:
                for (number,) in batch:
                    self.remove_unreviewed(db, number)
        with self.database.writing() as db:  # or those hours would count as listened to in vain
            db.execute("DELETE FROM listening WHERE end_ms <= ?", (time_ms,))
            db.execute("UPDATE listening SET start_ms = :t WHERE start_ms < :t", {"t": time_ms})

    def remove_unreviewed(self, db: Connection, number: int) -> None:
        query = "DELETE FROM sounds WHERE id = ? AND reviewed = 0 RETURNING predicted"
        for (label,) in db.execute(query, (number,)).fetchall():
            db.execute("DELETE FROM wanted WHERE label = ? AND sound = ?", (label, number))
            self.clips.remove(db, number)

    def keep_clip(self, number: int, source: SampleSource) -> bool:
        """Put a sound's clip on disk if it can still be had, and say whether it could."""
        if not self.clips.has(number):
            sound, detection = self.sound(number)
            if (clip := fetch_clip(source, detection)) is None:
                return False
            self.clips.save(
                number, clip, detection.path and clip.stream, reviewed=bool(sound.reviewed)
            )
            if self.sound(number)[0].reviewed:
                self.reviews.write()
        return True

    def want_reviewed_clips(self) -> None:
        """Ask again for those that could not be had, since the recordings may be back."""
        with self.database.writing() as db:
            db.execute(
                "INSERT OR IGNORE INTO wanted SELECT ?, id FROM sounds"
                " WHERE reviewed = 1 AND id NOT IN (SELECT sound FROM clips)",
                (_REVIEWED,),
            )

    def keep_wanted_clip(self, source: SampleSource) -> bool:
        """Fetch one missing clip, and say whether any was missing.

        Reviewed sounds come first. Then classes take turns, newest sound first, so that a chorus
        cannot crowd out a rare call.
        """
        with self.database.reading() as db:
            label, number = db.execute(
                "SELECT label, max(sound) FROM wanted WHERE label = coalesce("
                " (SELECT label FROM wanted WHERE label = ?),"
                " (SELECT min(label) FROM wanted WHERE label > ?),"
                " (SELECT min(label) FROM wanted))",
                (_REVIEWED, self._last_wanted),
            ).fetchone()
        if number is None:
            return False
        self._last_wanted = label
        with suppress(NoSuchSound, InputError):
            self.keep_clip(number, source)
        with self.database.writing() as db:
            db.execute("DELETE FROM wanted WHERE label = ? AND sound = ?", (label, number))
        return True


def _move_bookmarks(db: Connection, topic: str, bookmarks: Bookmarks | None) -> None:
    rows = [(topic, partition, *bookmark) for partition, bookmark in (bookmarks or {}).items()]
    db.executemany("INSERT OR REPLACE INTO bookmarks VALUES (?, ?, ?, ?)", rows)
