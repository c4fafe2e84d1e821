"""Sensor files: a table with a time column and one column per channel."""

import re
from collections.abc import Sequence
from datetime import UTC, tzinfo
from pathlib import Path

import numpy as np

from features.arrays import Floats, Ints
from stream_app.errors import InputError
from stream_app.model.inputs import Readings
from stream_app.recordings.dates import (
    NotATimeError,
    are_serial_days,
    is_time,
    parse_serial_days,
    parse_times,
)
from stream_app.recordings.numbers import is_number
from stream_app.recordings.tables import HEAD_LINES, NoHeaderError, Table, column_key, read_table

UNITS_PER_SECOND = {"s": 1, "sec": 1, "secs": 1, "seconds": 1, "ms": 1e3, "millis": 1e3}
UNITS_PER_SECOND |= {"milliseconds": 1e3, "us": 1e6, "μs": 1e6, "micros": 1e6, "ns": 1e9}
MAX_LOST_SHARE = 0.1
UNIX_TIMES = (9e8, 4.2e9)  # 1998 to 2103
_TIME_NAME = re.compile(
    r"(?:(?:unix|epoch|utc|local|elapsed|date|sample)?time(?:stamp)?|epoch|elapsed|ts?|"
    rf"(?=seconds|millis|micros))(?P<unit>{'|'.join(UNITS_PER_SECOND)})?(?:elapsed|utc|local)?"
)


def is_sensor_table(path: Path) -> bool:
    """Whether a file in a folder is a recording, perhaps a broken one, and not a stray table."""
    try:
        emptied = not path.stat().st_size and path.suffix.lower() != ".txt"
        return emptied or read_table(path, _names_a_time) is not None
    except NoHeaderError:
        return False
    except InputError, OSError:
        return True


def read_sensor_table(path: Path, zone: tzinfo | None) -> Readings:
    try:
        table = read_table(path, _names_a_time)
    except NoHeaderError:
        raise InputError(
            f"{path}: not a sensor table, which needs a column named time and one per channel"
        ) from None
    clock = time_column(table.names) or 0
    unit = time_unit(table.names[clock])
    plain = table.plain_numbers()
    if plain is not None and len(plain) and np.isfinite(plain[:, clock]).all():
        times, utc = _numbered_times(plain[:, clock], unit, zone)
        channels = {column: plain[:, column] for column in _named_columns(table, clock)}
    else:
        table, unit = _timed_rows(table, clock, unit)
        times, utc = _times(table, clock, unit, zone)
        channels = {column: table.numbers(column) for column in _number_columns(table, clock)}
    names = tuple(table.names[column] for column in channels)
    if not names:
        raise InputError(f"{path}: has no column of numbers beside its times")
    if len(set(names)) < len(names):
        raise InputError(f"{path}: two channels have the same name; rename one")
    if not np.isfinite(times).all():
        raise table.error(int(np.argmin(np.isfinite(times))), "the reading has no time")
    values = np.stack(list(channels.values()), axis=1)
    values[np.isinf(values)] = np.nan
    if times[0] > times[-1] and (np.diff(times) <= 0).all():  # newest first
        times, values = times[::-1], values[::-1]
    else:
        _check_order(table, times, np.flatnonzero(~np.isnan(values[:, 0])))
    return Readings(stream=str(path), times=times, values=values, names=names, utc=utc)


def _check_order(table: Table, times: Floats, rows: Ints) -> None:
    """The engine ignores a reading that comes late, which must not befall many."""
    late = rows[1:][times[rows[1:]] <= np.maximum.accumulate(times[rows])[:-1]]
    if len(late) > max(2, MAX_LOST_SHARE * len(rows)):
        raise table.error(
            int(late[0]),
            f"this reading and {len(late) - 1:,} more are no later than one above them; save the "
            "times with more decimals, or split the file where its clock was set back",
        )


def clock_seconds(numbers: Floats, units_per_second: float | None = None) -> tuple[Floats, bool]:
    """Times written as numbers, in seconds, and whether they are Unix times.

    A Unix time shows its unit by its size. Other numbers are seconds unless the unit is given.
    """
    for scale in [units_per_second] if units_per_second else [1, 1e3, 1e6, 1e9]:
        if UNIX_TIMES[0] <= numbers[0] / scale < UNIX_TIMES[1]:
            return numbers / scale, True
    return numbers / (units_per_second or 1), False


def time_column(names: Sequence[str]) -> int | None:
    """Which of a table's columns, or of a message's keys, holds the time."""
    keys = [column_key(name) for name in names]
    found = [column for column, key in enumerate(keys) if _TIME_NAME.fullmatch(key)]
    # Beside a column called time, T is a temperature.
    found.sort(key=lambda column: "time" not in keys[column])
    return found[0] if found else keys.index("date") if "date" in keys else None


def _names_a_time(row: Sequence[str]) -> bool:
    names = [cell for cell in row if cell]
    is_metadata = len(names) == 2 and is_time(names[1])
    return len(names) > 1 and time_column(row) is not None and not is_metadata


def time_unit(name: str) -> float | None:
    """Units per second, if a name such as `time_ms` states them."""
    match = _TIME_NAME.fullmatch(column_key(name))
    return UNITS_PER_SECOND[match["unit"]] if match and match["unit"] else None


def _timed_rows(table: Table, clock: int, unit: float | None) -> tuple[Table, float | None]:
    """Leave out a row of units under the header, and the odd reading that has no time."""
    untimed = np.isin(table.cells[:, clock], ["", "NaN", "nan", "NA"])
    untimed &= untimed.sum() <= max(2, MAX_LOST_SHARE * len(table))
    if len(table) and not any(is_number(cell) or is_time(cell) for cell in table.cells[0]):
        unit = UNITS_PER_SECOND.get(column_key(table.cells[0, clock]), unit)
        untimed[0] = True
    if untimed.all():
        raise InputError(f"{table.path}: has a header but no readings")
    return table.without(untimed), unit


def _numbered_times(
    numbers: Floats, unit: float | None, zone: tzinfo | None
) -> tuple[Floats, bool]:
    if unit is None and are_serial_days(numbers):
        return parse_serial_days(numbers, zone)
    return clock_seconds(numbers, unit)


def _times(
    table: Table, clock: int, unit: float | None, zone: tzinfo | None
) -> tuple[Floats, bool]:
    if not is_time(table.cells[0, clock]):
        return _numbered_times(table.numbers(clock), unit, zone)
    cells = table.texts(clock)
    if (day := table.find("date")) not in (None, clock):
        cells = [f"{date} {time}" for date, time in zip(table.texts(day), cells, strict=True)]
    if column_key(table.names[clock]).endswith("utc") or table.names[clock].lower()[:3] == "utc":
        zone = UTC
    try:
        return parse_times(cells, zone)
    except NotATimeError as error:
        raise table.error(error.row, str(error)) from None


def _named_columns(table: Table, clock: int) -> list[int]:
    """Neither the time, nor another spelling of it, nor an index without a name."""
    return [
        column
        for column, name in enumerate(table.names)
        if name and column != clock and (len(name) < 3 or time_column([name]) is None)
    ]


def _number_columns(table: Table, clock: int) -> list[int]:
    """Columns of remarks are not channels."""

    def holds_numbers(column: int) -> bool:
        cells = table.cells[:, column]
        return any(map(is_number, cells[cells != ""][: 10 * HEAD_LINES]))

    return list(filter(holds_numbers, _named_columns(table, clock)))
