"""The samples of sounds, kept on disk within a limit that reviewed sounds do not count towards."""

import io
import math
import shutil
import threading
from collections import defaultdict, deque
from pathlib import Path
from sqlite3 import Connection
from typing import Protocol

import numpy as np

from stream_app.errors import InputError
from stream_app.files import atomic_path
from stream_app.history.database import Database
from stream_app.history.joining import join, overlap
from stream_app.model.inputs import Chunk, Position, Readings, Samples, extent
from stream_app.model.results import Detection, Record
from stream_app.recordings.clips import wav_bytes
from stream_app.recordings.sources import open_source
from stream_app.recordings.tables import write_csv

PRE_ROLL_S = 2.0
POST_ROLL_S = 1.0
RESERVE_BYTES = 200 * 10**6  # left free for detections: this holds some 200,000
_TRIM_TO = 0.95  # of the limit, so that not every new clip calls for a count


class SampleSource(Protocol):
    """Where samples can be had again: Kafka, a station's memory, or recordings.

    Several threads ask at once. An `InputError` is about one record; any other `StridulaError`
    means that nothing can be had just now.
    """

    def around(self, record: Record, start_s: float, end_s: float) -> list[Samples]:
        """What is still held of a record's run between two times. More does no harm."""

    def latest(
        self, stream: str, seconds: float, after: Position | None
    ) -> tuple[list[Samples], Position]:
        """The last `seconds` of a stream's newest run, and the place to ask `after` next time."""


def fetch_clip(source: SampleSource, detection: Detection) -> Samples | None:
    """A detection's samples with their context, or None if they are no longer held."""
    start_s, end_s = detection.start_s - PRE_ROLL_S, detection.end_s + POST_ROLL_S
    clip = join(source.around(detection, start_s, end_s), start_s, end_s)
    if clip is None or overlap(clip, detection.start_s, detection.end_s) <= 0:
        return None
    return clip


def clip_file(clip: Samples, source: str | None = None) -> tuple[str, bytes]:
    """The suffix and content of a file that `stridula train` reads."""
    if isinstance(clip, Chunk):
        return ".wav", wav_bytes(clip.samples, clip.rate, source=source)
    text = io.StringIO()
    rows = np.column_stack([clip.times, clip.values]).tolist()
    write_csv(text, [("time_s", *clip.names)])
    write_csv(text, ([None if math.isnan(value) else value for value in row] for row in rows))
    return ".csv", text.getvalue().encode()


class ClipStore:
    """Safe to share between threads."""

    def __init__(self, database: Database, folder: Path, limit_bytes: int) -> None:
        self.folder = folder
        self._database = database
        self._limit = limit_bytes
        self._lock = threading.Lock()
        self._held = 0
        self._trim(limit_bytes)

    def load(self, sound: int) -> Samples | None:
        """A stored clip, on the clock of the sound's `start_s`."""
        if (stored := self._stored(sound)) is None:
            return None
        path, start_s = stored
        try:
            source = open_source(path)
            if isinstance(source, Readings):
                return source
            samples = np.concatenate(list(source.blocks()))
        except InputError, OSError:  # removed just now, or damaged
            return None
        offset = round(start_s * source.rate)
        return Chunk(stream=path.name, samples=samples, rate=source.rate, offset=offset)

    def has(self, sound: int) -> bool:
        return self._stored(sound) is not None

    def save(
        self, sound: int, clip: Samples, source: str | None = None, *, reviewed: bool = False
    ) -> None:
        """On a nearly full disk, clips that nobody has reviewed give way to detections."""
        suffix, content = clip_file(clip, source)
        with self._lock:
            if (lacking := self.lacking()) > 0:
                self._trim(self._held - 2 * lacking)
                if self.lacking() > 0 and not reviewed:
                    return
            with atomic_path(self.folder / f"{sound}{suffix}") as scratch:
                scratch.write_bytes(content)
            with self._database.writing() as db:
                row = (sound, f"{sound}{suffix}", len(content), extent(clip)[0])
                db.execute("INSERT OR REPLACE INTO clips VALUES (?, ?, ?, ?)", row)
            self._held += len(content)
            if self._held > self._limit:
                self._trim(self._limit)

    def remove(self, db: Connection, sound: int) -> None:
        for (file,) in db.execute("SELECT file FROM clips WHERE sound = ?", (sound,)).fetchall():
            (self.folder / file).unlink(missing_ok=True)
        db.execute("DELETE FROM clips WHERE sound = ?", (sound,))

    def _stored(self, sound: int) -> tuple[Path, float] | None:
        with self._database.reading() as db:
            row = db.execute("SELECT file, start_s FROM clips WHERE sound = ?", (sound,)).fetchone()
        if row is None or not (self.folder / row[0]).exists():
            return None
        return self.folder / row[0], row[1]

    def lacking(self) -> int:
        """The bytes by which the disk is too full for clips."""
        return RESERVE_BYTES - shutil.disk_usage(self.folder.parent).free

    def _trim(self, limit: int) -> None:
        """Remove the oldest clips of whichever class takes most room, so rare ones stay longest."""
        clips: dict[str, deque[tuple[int, int]]] = defaultdict(deque)
        room: dict[str, int] = defaultdict(int)
        with self._database.writing() as db:
            for label, sound, size in db.execute(
                "SELECT predicted, sound, bytes FROM clips CROSS JOIN sounds ON id = sound"
                " WHERE reviewed = 0 ORDER BY sound"
            ):
                clips[label].append((sound, size))
                room[label] += size
            self._held = sum(room.values())
            target = max(limit * _TRIM_TO if self._held > limit else limit, 0)
            while self._held > target:
                label = max(room, key=room.__getitem__)
                sound, size = clips[label].popleft()
                self.remove(db, sound)
                # Older sounds still waiting for a clip would be the first to lose it again.
                db.execute("DELETE FROM wanted WHERE label = ? AND sound < ?", (label, sound))
                room[label] -= size
                self._held -= size
