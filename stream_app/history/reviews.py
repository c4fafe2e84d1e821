"""Reviews as labelled data: a folder of clips with a manifest, which `stridula train` reads.

The folder is derived from the history, so writing it again always mends it.
"""

import shutil
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from stream_app.files import atomic_path
from stream_app.history.database import Database
from stream_app.history.sounds import ENCOUNTER_GAP_MS, unpack
from stream_app.recordings.manifests import MANIFEST_NAME
from stream_app.recordings.tables import write_csv


class Reviewed(NamedTuple):
    sound: int
    station: str
    start_ms: int
    end_ms: int
    encounter: int
    label: str
    file: str
    clip_start_s: float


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
        self._spans: dict[int, tuple[float, float]] = {}
        self._lock = threading.Lock()

    def write(self) -> None:
        with self._lock:
            reviewed = self._reviewed()
            manifest, copies = self._folder / MANIFEST_NAME, self._folder / "clips"
            if not reviewed and not manifest.exists():
                return
            copied = {path.name for path in copies.glob("*")}
            reviewed = [
                item for item in reviewed if item.file in copied or self._copy(item, copies)
            ]
            with (
                atomic_path(manifest) as scratch,
                scratch.open("w", encoding="utf-8", newline="") as file,
            ):
                write_csv(file, [("path", "label", "start_s", "end_s", "group")])
                write_csv(file, map(self._row, reviewed, group_starts(reviewed), strict=False))

    def withdraw(self, sound: int) -> None:
        """Take out a sound whose review has been taken back."""
        self.write()
        with self._lock:
            for copy in (self._folder / "clips").glob(f"{sound}.*"):
                copy.unlink()

    def _reviewed(self) -> list[Reviewed]:
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT id, station, start_ms, end_ms, coalesce(encounter, id), label,"
                " file, start_s FROM sounds INDEXED BY by_review CROSS JOIN clips ON sound = id"
                " WHERE reviewed = 1 ORDER BY station, start_ms, id"
            )
            reviewed = [Reviewed(*row) for row in rows]
            for sound in {item.sound for item in reviewed} - self._spans.keys():
                stored = db.execute("SELECT message FROM sounds WHERE id = ?", (sound,))
                detection = unpack(stored.fetchone()[0])
                self._spans[sound] = detection.start_s, detection.end_s
        return reviewed

    def _copy(self, item: Reviewed, copies: Path) -> bool:
        """A copy, so that the folder can be taken to another computer by itself."""
        try:
            with atomic_path(copies / item.file) as scratch:
                shutil.copyfile(self._clips / item.file, scratch)
        except FileNotFoundError:
            return False
        return True

    def _row(self, item: Reviewed, first: Reviewed) -> tuple[object, ...]:
        span = [round(max(time - item.clip_start_s, 0), 4) for time in self._spans[item.sound]]
        return f"clips/{item.file}", item.label, *span, f"{first.station}/{first.sound}"
