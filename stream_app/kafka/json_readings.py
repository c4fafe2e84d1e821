"""Timed sensor readings as the JSON that devices publish. Times are read as in sensor tables."""

import json
import math
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from features.arrays import Floats
from stream_app.errors import InputError
from stream_app.model.inputs import Readings
from stream_app.recordings.dates import parse_times
from stream_app.recordings.numbers import MISSING
from stream_app.recordings.sensors import UNIX_TIMES, clock_seconds, time_column, time_unit

MAX_NAMES = 256
MAX_NAME_LENGTH = 128
MAX_CELLS = 2**21
MAX_SECONDS = 1e11

_OneOrMany = dict[str, Any] | list[dict[str, Any]]


def encode_readings(readings: Readings) -> bytes:
    """A list of `{"time": ..., NAME: ...}`, with null for a missing value."""
    times = readings.times.tolist()
    if readings.utc and times and not UNIX_TIMES[0] <= times[0] < UNIX_TIMES[1]:
        times = [datetime.fromtimestamp(time, UTC) for time in times]
    keys = ("time", *readings.names)
    rows = zip(times, readings.values.tolist(), strict=True)
    return msgspec.json.encode([dict(zip(keys, (t, *row), strict=True)) for t, row in rows])


def decode_readings(value: bytes) -> tuple[Floats, Floats, tuple[str, ...], bool]:
    """The times, values and names of one reading or a list, and whether the times are UTC."""
    rows = _rows(value)
    if not rows:
        return np.zeros(0), np.zeros((0, 0)), (), False
    keys = tuple({key: None for row in rows for key in row})
    if len(keys) > MAX_NAMES or len(keys) * len(rows) > MAX_CELLS:
        raise InputError(
            f"{len(rows)} readings of {len(keys)} names are over the limit of {MAX_NAMES} names "
            f"or {MAX_CELLS} values"
        )
    if max(map(len, keys), default=0) > MAX_NAME_LENGTH:
        raise InputError(f"a name in the readings has more than {MAX_NAME_LENGTH} characters")
    clock, unit = _clock(keys)
    times, utc = _times([row.get(clock) for row in rows], unit)
    columns = {key: _numbers(key, [row.get(key) for row in rows]) for key in keys if key != clock}
    channels = {key: column for key, column in columns.items() if column is not None}
    values = np.array(list(channels.values())).reshape(len(channels), len(rows)).T
    if len(times) > 1 and (np.diff(times) <= 0).all():  # newest first
        times, values = times[::-1], values[::-1]
    return times, values, tuple(channels), utc


def _rows(value: bytes) -> list[dict[str, Any]]:
    try:
        # Unlike msgspec, json takes NaN, which is how Python programs write a missing value.
        rows: _OneOrMany = msgspec.convert(json.loads(value or b"[]"), _OneOrMany)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"without the header 'rate' the value must be JSON readings, and is not ({error})"
        ) from None
    return [rows] if isinstance(rows, dict) else rows


@lru_cache(maxsize=256)
def _clock(keys: tuple[str, ...]) -> tuple[str, float | None]:
    column = time_column(keys)
    if column is None:
        raise InputError("the readings have no time: add a field 'time' to each")
    return keys[column], time_unit(keys[column])


def _times(stamps: list[Any], unit: float | None) -> tuple[Floats, bool]:
    if None in stamps:
        raise InputError(f"reading {stamps.index(None) + 1} has no time")
    numbers = [_number(stamp) for stamp in stamps]
    if None not in numbers:
        times, utc = clock_seconds(np.array(numbers), unit)
    else:
        try:
            times, utc = parse_times([str(stamp)[:64] for stamp in stamps], None)
        except (ValueError, OverflowError) as error:
            raise InputError(f"a reading's time cannot be read: {error}") from None
    if not (np.abs(times) < MAX_SECONDS).all():
        raise InputError("a reading's time is out of range: give seconds, Unix time or ISO 8601")
    return times, utc


def _numbers(name: str, cells: list[Any]) -> list[float] | None:
    """A channel's values, or None for a field that holds other things, such as a device's name."""
    numbers = [_number(cell) for cell in cells]
    if None not in numbers:
        return numbers  # type: ignore[return-value]
    if all(number is None or math.isnan(number) for number in numbers):
        return None
    wrong = repr(cells[numbers.index(None)])[:40]
    raise InputError(f"{name!r} is {wrong} in one reading: it must be a number or null")


def _number(cell: Any) -> float | None:
    """NaN for a missing value, and None for what is no number. Devices often quote numbers."""
    if cell is None or (isinstance(cell, str) and cell.casefold() in MISSING):
        return math.nan
    try:
        number = float(cell)
    except ValueError, TypeError, OverflowError:
        return None
    return number if math.isfinite(number) else math.nan
