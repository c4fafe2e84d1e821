"""Timed sensor readings as the JSON that devices publish."""

import math
from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np

from features.arrays import Floats
from stream_app.errors import InputError
from stream_app.model.inputs import Readings

_UNIX_TIMES_FROM = 1e9
_decoder = msgspec.json.Decoder(dict[str, Any] | list[dict[str, Any]])


def encode_readings(readings: Readings) -> bytes:
    """A list of `{"time": ..., NAME: ...}`, with null for a missing value."""
    times = readings.times.tolist()
    if readings.utc and min(times, default=math.inf) < _UNIX_TIMES_FROM:
        times = [datetime.fromtimestamp(time, UTC) for time in times]
    keys = ("time", *readings.names)
    rows = zip(times, readings.values.tolist(), strict=True)
    return msgspec.json.encode([dict(zip(keys, (t, *row), strict=True)) for t, row in rows])


def decode_readings(value: bytes, max_names: int) -> tuple[Floats, Floats, tuple[str, ...], bool]:
    """The times, values and names of one reading or a list, and whether the times are UTC."""
    try:
        rows = _decoder.decode(value)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"without the header 'rate' the value must be JSON readings ({error})"
        ) from None
    if isinstance(rows, dict):
        rows = [rows]
    try:
        stamps = [row.pop("time") for row in rows]
        times = np.array(
            [datetime.fromisoformat(t).timestamp() if isinstance(t, str) else t for t in stamps],
            np.float64,
        )
    except (KeyError, ValueError, TypeError):
        raise InputError("each reading needs a 'time', in seconds or ISO 8601") from None
    names = tuple({n: None for row in rows for n, v in row.items() if not isinstance(v, str)})
    if len(names) > max_names:
        raise InputError(f"the readings have {len(names)} names, over the limit of {max_names}")
    values = np.array([[row.get(name) for name in names] for row in rows], np.float64)
    utc = bool(stamps) and (isinstance(stamps[0], str) or bool(times[0] >= _UNIX_TIMES_FROM))
    return times, values.reshape(len(rows), len(names)), names, utc
