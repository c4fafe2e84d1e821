"""Reviews as labelled data: a folder of clips with a manifest, which `stridula train` reads.

The history's reviews are written again after each change. Rows that the history does not know, as
after it was deleted or restored from a backup, are the last record of those labels, and stay.
"""

import logging
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from stream_app.errors import InputError
from stream_app.files import atomic_path
from stream_app.history.database import Database
from stream_app.history.sounds import ENCOUNTER_GAP_MS, now_ms, unpack
from stream_app.model.results import UNKNOWN, Detection
from stream_app.recordings.manifests import MANIFEST_NAME, read_manifest
from stream_app.recordings.tables import from_text, write_csv

HEADER = ("path", "label", "start_s", "end_s", "group", "low_hz", "high_hz")

logger = logging.getLogger(__name__)

type Row = tuple[object, ...]


class Reviewed(NamedTuple):
    sound: int
    station: str
    start_ms: int
    end_ms: int
    encounter: int
    label: str
    file: str
    clip_start_s: float
    is_alarm: bool


def group_starts(reviewed: Sequence[Reviewed]) -> list[Reviewed]:
    """For sounds in order of station and time, the first sound of each one's group.

    Sounds share a group if they are close in time, as they may then hold the same samples, or if
    they belong to one bout, however long. A group has no holes: it takes in what lies between.
    """
    bout_end = {(item.station, item.encounter): index for index, item in enumerate(reviewed)}
    starts: list[Reviewed] = []
    last_index, last_ms = -1, 0
    for index, item in enumerate(reviewed):
        is_same_station = bool(starts) and starts[-1].station == item.station
        if is_same_station and (index <= last_index or item.start_ms - last_ms <= ENCOUNTER_GAP_MS):
            starts.append(starts[-1])
            last_ms = max(last_ms, item.end_ms)
        else:
            starts.append(item)
            last_ms = item.end_ms
        last_index = max(last_index, bout_end[item.station, item.encounter])
    return starts


class ReviewFolder:
    """Safe to share between threads."""

    def __init__(self, database: Database, clips: Path, folder: Path) -> None:
        self._database, self._clips, self._folder = database, clips, folder
        self._manifest, self._copies = folder / MANIFEST_NAME, folder / "clips"
        self._detections: dict[int, Detection] = {}
        self._lock = threading.Lock()
        known = {f"clips/{item.file}" for item in self._reviewed()}
        self._earlier = [row for row in self._read() if row[0] not in known]
        self._reserve_numbers()

    def write(self) -> None:
        with self._lock:
            self._write(self._reviewed())

    @contextmanager
    def withdrawing(self, sound: int) -> Iterator[None]:
        """Take a sound out before the block takes its review back, lest a crash leave its row."""
        with self._lock:
            reviewed = self._reviewed()
            self._write([item for item in reviewed if item.sound != sound])
            yield
            for item in reviewed:
                if item.sound == sound:
                    (self._copies / item.file).unlink(missing_ok=True)

    def _write(self, reviewed: list[Reviewed]) -> None:
        if not reviewed and not self._manifest.exists():
            return
        copied = {path.name for path in self._copies.glob("*")}
        reviewed = [item for item in reviewed if item.file in copied or self._copy(item)]
        written = {f"clips/{item.file}" for item in reviewed}
        self._earlier = [row for row in self._earlier if row[0] not in written]
        # A confirmed alarm has no class to learn, and as `unknown` it would be taken for normal.
        reviewed = [item for item in reviewed if not item.is_alarm]
        rows = [*self._earlier, *map(self._row, reviewed, group_starts(reviewed), strict=True)]
        width = len(HEADER) if any(row[-1] is not None for row in rows) else -2
        with (
            atomic_path(self._manifest) as scratch,
            scratch.open("w", encoding="utf-8", newline="") as file,
        ):
            write_csv(file, (row[:width] for row in [HEADER, *rows]))

    def _read(self) -> list[Row]:
        try:
            entries = read_manifest(self._manifest) if self._manifest.exists() else []
        except InputError as error:
            kept = self._manifest.rename(self._manifest.with_suffix(f".{now_ms()}.damaged"))
            logger.warning("%s. It is kept as %s, and written afresh.", error, kept.name)
            return []
        return [
            (
                Path(os.path.relpath(entry.path, self._folder)).as_posix(),
                "-" * entry.span.absent + entry.span.label,
                *(entry.span.start_s, entry.span.end_s, from_text(entry.group)),
                *(entry.span.low_hz, entry.span.high_hz),
            )
            for entry in entries
        ]

    def _reserve_numbers(self) -> None:
        """Clips are named by their sound's number, which a new history would give out again."""
        stems = [
            Path(str(name)).stem
            for name in (*self._copies.glob("*"), *(row[0] for row in self._earlier))
        ]
        last = max((int(stem) for stem in stems if stem.isdecimal() and len(stem) < 13), default=0)
        with self._database.writing() as db:
            given = db.execute("SELECT max(seq) FROM sqlite_sequence").fetchone()[0] or 0
            if last > given:
                db.execute("DELETE FROM sqlite_sequence")
                db.execute("INSERT INTO sqlite_sequence VALUES ('sounds', ?)", (last,))

    def _reviewed(self) -> list[Reviewed]:
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT id, station, start_ms, end_ms, coalesce(encounter, id), label,"
                " file, start_s, label = ? AND kind != 'background'"
                " FROM sounds INDEXED BY by_review CROSS JOIN clips ON sound = id"
                " WHERE reviewed = 1 ORDER BY station, start_ms, id",
                (UNKNOWN,),
            )
            reviewed = [Reviewed(*row) for row in rows]
            for sound in {item.sound for item in reviewed} - self._detections.keys():
                stored = db.execute("SELECT message FROM sounds WHERE id = ?", (sound,))
                self._detections[sound] = replace(
                    unpack(stored.fetchone()[0]), profile={}, template={}
                )
        return reviewed

    def _copy(self, item: Reviewed) -> bool:
        """A copy, so that the folder can be taken to another computer by itself."""
        try:
            with atomic_path(self._copies / item.file) as scratch:
                shutil.copyfile(self._clips / item.file, scratch)
        except FileNotFoundError:
            return False
        return True

    def _row(self, item: Reviewed, first: Reviewed) -> Row:
        found = self._detections[item.sound]
        span = [round(max(time - item.clip_start_s, 0), 4) for time in (found.start_s, found.end_s)]
        group = found.path or f"{first.station}/{first.sound}"
        # The band is where the model's class was found; another animal may lie elsewhere.
        # One from 0 Hz is what a Raven table says when no band is known.
        has_band = found.low_hz and item.label in (found.label, f"-{found.label}")
        band = (found.low_hz, found.high_hz) if has_band else (None, None)
        return f"clips/{item.file}", item.label, *span, group, *band
