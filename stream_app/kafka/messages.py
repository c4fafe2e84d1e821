"""Chunks and readings as Kafka messages, in both directions. See docs/messages.md."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from stream_app.capture.json_readings import decode_readings, encode_readings
from stream_app.capture.sink import MAX_CHANNELS, MAX_NAME_BYTES, MAX_RATE
from stream_app.errors import InputError
from stream_app.model.inputs import Chunk, Position, Readings

MAX_VALUE_BYTES = 4 * 2**20
MAX_MESSAGE_BYTES = 5 * 2**20  # what topics and clients must allow: the value, headers and framing
MAX_OFFSET = 2**53

ENCODINGS: dict[bytes, np.dtype[Any]] = {b"s16le": np.dtype("<i2"), b"f32le": np.dtype("<f4")}
_FLAGS = {b"1": True, b"0": False}
_INTEGER = re.compile(rb"\d{1,18}")

Headers = Iterable[tuple[str, bytes | None]]


class Message(NamedTuple):
    key: bytes
    value: bytes
    headers: list[tuple[str, bytes]]


class Rejection(Struct, frozen=True, kw_only=True):
    """A message that the worker could not use, and why."""

    version: int
    id: str
    reason: str
    stream: str | None
    topic: str
    partition: int
    offset: int


def encode(item: Chunk | Readings) -> Message:
    """The message that `decode` turns back into `item`."""
    headers = {"run": item.run}
    if isinstance(item, Chunk):
        encoding = b"s16le" if item.samples.dtype == np.int16 else b"f32le"
        value = item.samples.astype(ENCODINGS[encoding], copy=False).tobytes()
        headers |= _describe(item) | {"encoding": encoding.decode()}
    else:
        value = encode_readings(item)
        if item.start:
            headers["offset"] = "0"
    if item.end:
        headers["end"] = "1"
    key = item.stream.encode()
    _name("the stream's name", key)
    _check_size(value)
    return Message(key, value, [(name, text.encode()) for name, text in headers.items()])


def _describe(chunk: Chunk) -> dict[str, str]:
    headers = {
        "rate": repr(float(chunk.rate)).removesuffix(".0"),
        "offset": str(chunk.offset),
        "channels": str(chunk.samples.shape[1]),
    }
    if chunk.names:
        if any("," in name for name in chunk.names):
            raise InputError(f"a channel's name has a comma, in {chunk.names}: rename it")
        headers["names"] = ",".join(chunk.names)
    if chunk.start:
        headers["start"] = "1"
    if chunk.time is not None:
        headers["time"] = chunk.time.isoformat()
    return headers


def decode(
    key: bytes | None,
    value: bytes | None,
    headers: Headers | None,
    position: Position | None = None,
) -> Chunk | Readings:
    """Read a message. A chunk's samples are a read-only view of `value`.

    Raises `InputError`, with a reason that depends on nothing but the message.
    """
    fields = {name: text for name, text in headers or () if text is not None}
    if not key:
        raise InputError("the message has no key: set it to the stream's name")
    value = value or b""
    _check_size(value)
    stream = _name("the key", key)
    run = _name("the header 'run'", fields.get("run", b""))
    start, end = _flag(fields, "start"), _flag(fields, "end")
    if "rate" not in fields:
        start = start or fields.get("offset") == b"0"
        readings = decode_readings(stream, value)
        return replace(readings, run=run, start=start, end=end, position=position)
    channels = _integer(fields, "channels", 1, MAX_CHANNELS) if "channels" in fields else 1
    dtype = ENCODINGS.get(fields.get("encoding", b"s16le"))
    if dtype is None:
        raise _bad_header(fields, "encoding", "s16le or f32le")
    if len(value) % (channels * dtype.itemsize):
        raise InputError(
            f"{len(value)} bytes are not whole frames of {channels} × {dtype.itemsize} bytes: "
            "check the headers 'channels' and 'encoding'"
        )
    samples = np.frombuffer(value, dtype).reshape(-1, channels)
    return Chunk(
        stream=stream,
        samples=samples,
        rate=_rate(fields),
        # Its end must be an offset too, or no marker could close the run.
        offset=_integer(fields, "offset", 0, MAX_OFFSET - len(samples)),
        run=run,
        names=_names(fields, channels) if "names" in fields else (),
        time=_time(fields) if "time" in fields else None,
        start=start,
        end=end,
        position=position,
    )


def _check_size(value: bytes) -> None:
    if len(value) > MAX_VALUE_BYTES:
        raise InputError(
            f"the value has {len(value)} bytes, over the limit of {MAX_VALUE_BYTES}: "
            "send shorter chunks"
        )


def _name(what: str, raw: bytes) -> str:
    if len(raw) > MAX_NAME_BYTES:
        raise InputError(f"{what} has {len(raw)} bytes, over the limit of {MAX_NAME_BYTES}")
    try:
        return raw.decode()
    except UnicodeDecodeError:
        raise InputError(f"{what} is not UTF-8") from None


def _bad_header(fields: dict[str, bytes], name: str, expected: str) -> InputError:
    found = repr(fields[name][:40])[1:] if name in fields else "missing"
    return InputError(f"the header '{name}' is {found}: it must be {expected}, as text")


def _flag(fields: dict[str, bytes], name: str) -> bool:
    flag = _FLAGS.get(fields.get(name, b"0"))
    if flag is None:
        raise _bad_header(fields, name, "1 or 0")
    return flag


def _integer(fields: dict[str, bytes], name: str, lowest: int, highest: int) -> int:
    text = fields.get(name, b"")
    if _INTEGER.fullmatch(text) and lowest <= (number := int(text)) <= highest:
        return number
    raise _bad_header(fields, name, f"a whole number from {lowest} to {highest}")


def _rate(fields: dict[str, bytes]) -> float:
    try:
        if 0 < (rate := float(fields["rate"])) <= MAX_RATE:
            return rate
    except ValueError:
        pass
    raise _bad_header(fields, "rate", f"a number above 0 and up to {MAX_RATE}")


def _names(fields: dict[str, bytes], channels: int) -> tuple[str, ...]:
    parts = fields["names"].split(b",", channels)
    names = tuple(_name("a channel's name", part).strip() for part in parts)
    if not len(names) == len(set(names)) == channels:
        raise _bad_header(fields, "names", f"{channels} different names with commas between")
    return names


def _time(fields: dict[str, bytes]) -> datetime:
    try:
        time = datetime.fromisoformat(fields["time"].decode())
        if time.tzinfo is not None and 1900 <= time.year < 9000:
            return time
    except ValueError:
        pass
    raise _bad_header(fields, "time", "ISO 8601 with an offset, like 2026-06-01T21:30:00Z")
