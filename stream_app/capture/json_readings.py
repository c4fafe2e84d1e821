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
from stream_app.recordings.clocks import UNIX_TIMES, clock_seconds, time_column, time_unit
from stream_app.recordings.dates import parse_times
from stream_app.recordings.numbers import MISSING

MAX_NAMES = 256
MAX_NAME_LENGTH = 128
MAX_CELLS = 2**21
MAX_SECONDS = 1e11

type Row = dict[str, Any]


def encode_readings(readings: Readings) -> bytes:
    """A list of `{"time": ..., NAME: ...}`, with null for a missing value."""
    times = readings.times.tolist()
    if readings.utc and times and not UNIX_TIMES[0] <= times[0] < UNIX_TIMES[1]:
        times = [datetime.fromtimestamp(time, UTC) for time in times]
    keys = ("time", *readings.names)
    rows = zip(times, readings.values.tolist(), strict=True)
    return msgspec.json.encode([dict(zip(keys, (t, *row), strict=True)) for t, row in rows])


def parse_json(value: bytes) -> Any:
    """Unlike msgspec, json takes NaN, which is how Python programs write a missing value."""
    try:
        return json.loads(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the value is not JSON ({error})") from None


def decode_readings(stream: str, value: bytes) -> Readings:
    """One reading, or a list of them."""
    try:
        rows = msgspec.convert(parse_json(value or b"[]"), dict[str, Any] | list[dict[str, Any]])
    except (InputError, msgspec.ValidationError) as error:
        raise InputError(
            f"without the header 'rate' the value must be JSON readings: {error}"
        ) from None
    return from_rows(stream, [rows] if isinstance(rows, dict) else rows)


def from_rows(stream: str, rows: list[Row]) -> Readings:
    """Text such as "Bad" is a missing value, and a field that holds nothing else is no channel."""
    if not rows:
        return Readings(stream=stream, times=np.zeros(0), values=np.zeros((0, 0)), names=())
    keys = tuple({key: None for row in rows for key in row})
    if len(keys) > MAX_NAMES or len(keys) * len(rows) > MAX_CELLS:
        raise InputError(
            f"{len(rows)} readings of {len(keys)} names are over the limit of {MAX_NAMES} names "
            f"or {MAX_CELLS} values"
        )
    if max(map(len, keys), default=0) > MAX_NAME_LENGTH:
        raise InputError(f"a name in the readings has more than {MAX_NAME_LENGTH} characters")
    if (clock := time_key(keys)) is None:
        raise InputError("the readings have no time: add a field 'time' to each")
    times, utc = _times([row.get(clock) for row in rows], unit_of(clock))
    columns = {key: [_number(row.get(key)) for row in rows] for key in keys if key != clock}
    channels = {key: cells for key, cells in columns.items() if cells.count(None) < len(rows)}
    values = np.array(list(channels.values()), float).reshape(len(channels), len(rows)).T
    if times[0] > times[-1] and (np.diff(times) <= 0).all():  # newest first
        times, values = times[::-1], values[::-1]
    return Readings(stream=stream, times=times, values=values, names=tuple(channels), utc=utc)


@lru_cache(maxsize=256)
def time_key(keys: tuple[str, ...]) -> str | None:
    column = time_column(keys)
    return None if column is None else keys[column]


unit_of = lru_cache(maxsize=256)(time_unit)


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


def _number(cell: Any) -> float | None:
    """NaN for a missing value, and None for what is no number. Devices often quote numbers."""
    if cell is None or (isinstance(cell, str) and cell.casefold() in MISSING):
        return math.nan
    try:
        number = float(cell)
    except ValueError, TypeError, OverflowError:
        return None
    return number if math.isfinite(number) else math.nan
