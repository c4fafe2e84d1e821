"""When each station was listening, so that an hour without detections can be told from an outage.

Stretches are stored as a union of intervals, so that hearing of one twice changes nothing.
"""

from collections.abc import Iterable
from sqlite3 import Connection

import numpy as np

from features.arrays import Ints
from stream_app.history.search import QUARTER_MS, Filter

SLACK_MS = 2000  # a shorter hole is a clock's jitter rather than an outage


def add_listening(db: Connection, station: str, spans: Iterable[tuple[int, int]]) -> None:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1] + SLACK_MS:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    for start, end in merged:
        _unite(db, station, start, end)


def _unite(db: Connection, station: str, start: int, end: int) -> None:
    following = (
        "SELECT start_ms, end_ms FROM listening WHERE station = ? AND end_ms >= ?"
        " ORDER BY end_ms LIMIT 1"
    )
    while (row := db.execute(following, (station, start - SLACK_MS)).fetchone()) is not None:
        if row[0] > end + SLACK_MS:
            break
        db.execute("DELETE FROM listening WHERE station = ? AND end_ms = ?", (station, row[1]))
        start, end = min(start, row[0]), max(end, row[1])
    db.execute("INSERT INTO listening VALUES (?, ?, ?)", (station, end, start))


def seconds_by_quarter(db: Connection, which: Filter) -> list[int]:
    """The seconds listened in each quarter of an hour from `since` on, summed over stations."""
    of_station = "station = :station AND" if which.station is not None else ""
    rows = db.execute(
        "SELECT max(start_ms, :since) - :since, min(end_ms, :until) - :since FROM listening"
        f" WHERE {of_station} end_ms > :since AND start_ms < :until",
        which.values(),
    )
    spans = np.fromiter(rows, dtype=np.dtype((np.int64, 2)))
    edges = np.arange(0, which.until - which.since + QUARTER_MS, QUARTER_MS)

    def elapsed(column: int) -> Ints:
        """At each edge, the total time that has passed since the column's earlier instants."""
        instants = np.sort(spans[:, column])
        passed = np.searchsorted(instants, edges)
        return np.asarray(passed * edges - np.concatenate(([0], np.cumsum(instants)))[passed])

    return [round(ms / 1000) for ms in np.diff(elapsed(0) - elapsed(1)).tolist()]


def last_listened_ms(db: Connection, station: str | None, now_ms: int) -> int | None:
    of_station = "station = :station AND" if station is not None else ""
    last: int | None = db.execute(
        f"SELECT max(end_ms) FROM listening WHERE {of_station} end_ms < :tomorrow",
        {"station": station, "tomorrow": now_ms + 86_400_000},
    ).fetchone()[0]
    return last
