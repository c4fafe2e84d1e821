"""Finding and counting sounds. Each query walks one index, so none slows as the history grows."""

from collections.abc import Iterator
from sqlite3 import Connection
from typing import Annotated, Literal

from msgspec import Meta, Struct

from stream_app.history.sounds import COLUMNS, Sound

# The years 1 to 9999, as far as a datetime goes.
EARLIEST_MS, LATEST_MS = -62_135_596_800_000, 253_402_300_800_000
Instant = Annotated[int, Meta(ge=EARLIEST_MS, le=LATEST_MS)]
Number = Annotated[int, Meta(ge=0, le=2**53)]

QUARTER_MS = 15 * 60_000  # every time zone's hours begin on a quarter of a UTC hour

CONDITIONS = {
    "detections": "kind = 'detection'",
    "unreviewed": "kind = 'detection' AND reviewed = 0",
    "unknown": "kind = 'unknown'",
    "reviewed": "reviewed = 1",
}

type Order = Literal["best", "unsure", "random"]
# A hit's `uid` is a digest, so its order is as good as random, and the same each time.
ORDERS = {
    "best": ("confidence", "<", "DESC"),
    "unsure": ("confidence", ">", "ASC"),
    "random": ("uid", ">", "ASC"),
}


class Filter(Struct, frozen=True, kw_only=True):
    """Which sounds are meant: those that start from `since` up to but not including `until`."""

    show: Literal["detections", "unreviewed", "unknown", "reviewed"] = "detections"
    station: str | None = None
    label: str | None = None
    since: Instant = EARLIEST_MS
    until: Instant = LATEST_MS
    least: float | None = None  # confidence

    def rows(self, index: str | None = None) -> str:
        """The FROM and WHERE of a query, but for the times. Values are left as parameters."""
        named = [name for name in ("station", "label") if getattr(self, name) is not None]
        usual = "by_review" if self.show == "reviewed" else "by_" + ("_".join(named) or "kind")
        conditions = [CONDITIONS[self.show], *(f"{name} = :{name}" for name in named)]
        conditions += ["confidence >= :least"] * (self.least is not None)
        index = f"INDEXED BY {usual}" if index is None else index
        return f"FROM sounds {index} WHERE {' AND '.join(conditions)}"

    def values(self, **more: int) -> dict[str, str | float | None]:
        return {name: getattr(self, name) for name in self.__struct_fields__} | more


def newest_first(
    db: Connection, which: Filter, limit: int, after: tuple[int, int] | None = None
) -> list[Sound]:
    """One page of the list; `after` is the start and number of the previous page's last sound."""
    start_ms, sound = after or (which.until, 0)
    rows = db.execute(
        f"SELECT {COLUMNS} {which.rows()} AND start_ms BETWEEN :since AND :start_ms"
        " AND (start_ms < :start_ms OR id < :sound) ORDER BY start_ms DESC, id DESC LIMIT :limit",
        which.values(start_ms=start_ms, sound=sound, limit=limit),
    )
    return [Sound(*row) for row in rows]


def in_order(db: Connection, which: Filter, order: Order, limit: int, after: int) -> list[Sound]:
    """One page of hits, whose indexes `store_hits` adds; `after` is the previous page's last."""
    key, beyond, direction = ORDERS[order]
    # One recording's hits and the reviewed ones are few, and quickest sorted from their own index.
    is_few = which.station is not None or which.show == "reviewed"
    index = None if is_few else f"INDEXED BY by_{'label_' * (which.label is not None)}{key}"
    rest = f"AND ({key}, id) {beyond} (SELECT {key}, id FROM sounds WHERE id = :after)"
    rows = db.execute(
        f"SELECT {COLUMNS} {which.rows(index)} AND start_ms >= :since AND start_ms < :until"
        f" {rest if after else ''} ORDER BY {key} {direction}, id {direction} LIMIT :limit",
        which.values(after=after, limit=limit),
    )
    return [Sound(*row) for row in rows]


def count_newer(db: Connection, which: Filter, number: int) -> int:
    """How many have arrived after the sound with this number."""
    query = (
        f"SELECT count(*) {which.rows('NOT INDEXED')}"
        " AND id > :number AND start_ms >= :since AND start_ms < :until"
    )
    return int(db.execute(query, which.values(number=number)).fetchone()[0])


def beside(db: Connection, sound: Sound) -> list[tuple[Sound, bytes]]:
    """The station's detections that begin nearest to this one, on either side."""
    query = (
        f"SELECT {COLUMNS}, message FROM sounds INDEXED BY by_station WHERE station = ?"
        " AND kind = 'detection' AND id != ? AND start_ms {} ? ORDER BY start_ms {} LIMIT 30"
    )
    return [
        (Sound(*columns), message)
        for side in (("<", "DESC"), (">=", "ASC"))
        for *columns, message in db.execute(
            query.format(*side), (sound.station, sound.id, sound.start_ms)
        )
    ]


def oldest_first(db: Connection, which: Filter) -> Iterator[tuple[Sound, bytes]]:
    """Every sound with its stored message."""
    rows = db.execute(
        f"SELECT {COLUMNS}, message {which.rows()} AND start_ms >= :since AND start_ms < :until"
        " ORDER BY start_ms, id",
        which.values(),
    )
    for *columns, message in rows:
        yield Sound(*columns), message


def count(db: Connection, which: Filter, at_most: int) -> int:
    query = (
        f"SELECT count(*) FROM (SELECT 1 {which.rows()}"
        " AND start_ms >= :since AND start_ms < :until LIMIT :at_most)"
    )
    return int(db.execute(query, which.values(at_most=at_most)).fetchone()[0])


def count_by_quarter(db: Connection, which: Filter) -> list[int]:
    """How many sounds start in each quarter of an hour from `since` on."""
    rows = db.execute(
        "WITH RECURSIVE quarters(edge) AS (SELECT :since UNION ALL"
        " SELECT edge + :step FROM quarters WHERE edge + :step < :until)"
        f" SELECT (SELECT count(*) {which.rows()} AND start_ms >= edge AND start_ms < edge + :step)"
        " FROM quarters",
        which.values(step=QUARTER_MS),
    )
    return [number for (number,) in rows]
