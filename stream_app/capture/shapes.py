"""Readings out of the messages that Telegraf, ThingsBoard, Kafka Connect and historians write."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any

import numpy as np
from msgspec.structs import replace

from stream_app.capture.fields import KEY, TIMESTAMP, Fields
from stream_app.capture.json_readings import Row, from_rows, time_key, unit_of
from stream_app.capture.sink import MAX_NAME_BYTES
from stream_app.errors import InputError, StridulaError
from stream_app.model.inputs import Readings

MAX_STREAMS = 4000
MAX_DEPTH = 16
_DEVICES = ("device", "deviceid", "devicename", "asset", "assetid", "machine", "station", "stream")
_TAGS = ("tag", "tagname", "tagid", "point", "metric", "channel", "sensor", "name", "id")
_VALUES = ("value", "val", "v")
_QUALITIES = ("quality", "q")
_UNITS: dict[float | None, str] = {1: "s", 1e3: "ms", 1e6: "us", 1e9: "ns"}
_BAD = re.compile(r"bad|false", re.IGNORECASE)
_PATH_AND_NAME = re.compile(r"(.+)[./]([^./]+)")


class Shapes:
    """Messages that name no stream belong to `source`. Knowing the `channels` settles doubts."""

    def __init__(self, fields: Fields, source: str, channels: Iterable[str] = ()) -> None:
        self._fields, self._source = fields, source
        self._channels = {name.casefold() for name in channels}
        self._paths = dict(pair.partition("=")[::2] for pair in fields.channel_field)
        if not all(name and path for name, path in self._paths.items()):
            raise StridulaError("--channel-field takes NAME=PATH, such as ax=accel.x")

    def read(self, document: Any, key: str, timestamp: float) -> list[Readings | InputError]:
        """Each stream's readings in a decoded message, and what was wrong with any others."""
        streams: dict[tuple[str, str], list[Row]] = defaultdict(list)
        errors: list[InputError] = []
        for own in _records(document, 0):
            record = own | {KEY: key or None, TIMESTAMP: timestamp}
            try:
                clock, stamp = self._time(record)
                values, named = self._values(record)
                streams[self._stream(record, values, named), clock].append(values | {clock: stamp})
            except InputError as error:
                errors.append(error)
        if len(streams) > MAX_STREAMS:
            raise InputError(f"the message has over {MAX_STREAMS} streams")
        found: list[Readings] = []
        for (stream, _), rows in streams.items():
            try:
                readings = from_rows(stream, rows)
            except InputError as error:
                errors.append(error)
            else:
                order = np.argsort(readings.times, kind="stable")
                times, table = readings.times[order], readings.values[order]
                found.append(replace(readings, times=times, values=table))
        return [*found, *errors[:1]]

    def are_channels(self, names: Iterable[str]) -> bool:
        """Whether any is one of the model's."""
        return any(name.strip().casefold() in self._channels for name in names)

    def _time(self, record: Row) -> tuple[str, Any]:
        """A name for the time that tells its unit, and its value."""
        name, stamp = TIMESTAMP, record[TIMESTAMP]
        if path := self._fields.time_field:
            name, stamp = path.rpartition(".")[2], _needed(record, path, "time")
        else:
            for part in (record, *(part for part in record.values() if isinstance(part, dict))):
                names = tuple(n for n in part if n != TIMESTAMP and not self.are_channels([n]))
                if found := time_key(names):
                    name, stamp = found, part[found]
                    break
        if isinstance(stamp, datetime):
            return "time", stamp.isoformat()
        unit = name != TIMESTAMP and (self._fields.time_unit or _UNITS.get(unit_of(name)))
        return f"time_{unit}" if unit else "time", stamp

    def _values(self, record: Row) -> tuple[Row, str | None]:
        """The channels' values, and the stream as far as the key or the tags name it."""
        if path := self._fields.values_field:
            own = _at(record, path)
        else:
            own = record.get("fields", record.get("values", record))
        values = dict(self._flattened(own, "", 0)) if isinstance(own, dict) else {}
        values |= {name: _at(record, path) for name, path in self._paths.items()}
        series = ",".join(f"{tag}={value}" for tag, value in sorted(_tags(record).items()))
        return self._single_tag(record, values) or (values, series or record[KEY])

    def _single_tag(self, record: Row, values: Row) -> tuple[Row, str | None] | None:
        """A tag such as `pump7.Current` may name the stream too."""
        fields, key, name = self._fields, record[KEY], _first(values, _VALUES)
        if not (fields.tag_field or fields.value_field):
            others = sum(isinstance(value, float) for n, value in values.items() if n != name)
            if not name or self.are_channels(values) or (others and not self._channels):
                return None
        nearby = record | _tags(record) | values
        texts = {name: text for name, text in nearby.items() if isinstance(text, str)}
        tag = _at(record, fields.tag_field or "") or texts.get(_first(texts, _TAGS) or KEY)
        value = _at(record, fields.value_field) if fields.value_field else values.get(name or "")
        if tag is None:
            return None
        if _BAD.match(str(nearby.get(_first(nearby, _QUALITIES) or ""))):
            value = None
        tag = str(tag)
        key = None if key == tag else key
        if not self.are_channels([tag]) and (parts := _PATH_AND_NAME.fullmatch(tag)):
            return {parts[2]: value}, key or parts[1]
        return {tag: value}, key

    def _flattened(self, part: Row, path: str, depth: int) -> Iterator[tuple[str, Any]]:
        """A nested value goes by its path, unless the model knows its own name."""
        for name, value in part.items():
            is_channel = self.are_channels([name])
            if isinstance(value, dict) and name != "tags" and depth < MAX_DEPTH:
                yield from self._flattened(value, f"{path}{name}.", depth + 1)
            elif is_channel or (name != KEY and not time_key((name,))):
                cell = float(value) if isinstance(value, Decimal) else value
                yield name if is_channel else path + name, cell

    def _stream(self, record: Row, values: Row, named: str | None) -> str:
        if path := self._fields.stream_field:
            # What else shares the topic need not have the field.
            is_wanted = self.are_channels(values) or not self._channels
            name = _needed(record, path, "stream") if is_wanted else _at(record, path)
        else:
            nearby = _tags(record) | record
            name = nearby.get(_first(nearby, _DEVICES) or "", named)
        stream = self._source if name in (None, "") else str(name)
        if len(stream.encode(errors="replace")) > MAX_NAME_BYTES or not stream.isprintable():
            raise InputError(f"a stream's name must be printable, in {MAX_NAME_BYTES} bytes")
        return stream


def _records(document: Any, depth: int) -> Iterator[Row]:
    """Out of envelopes and batches. What stands beside a batch holds for each of its members."""
    if depth > MAX_DEPTH:
        raise InputError(f"the message is nested more than {MAX_DEPTH} deep")
    if isinstance(document, list):
        for member in document:
            yield from _records(member, depth + 1)
    elif not isinstance(document, dict):
        yield {"value": document}
    elif document.keys() == {"schema", "payload"}:
        yield from _records(document["payload"], depth + 1)
    elif batches := {name: part for name, part in document.items() if _is_batch(part)}:
        shared = {name: part for name, part in document.items() if name not in batches}
        for name, batch in batches.items():
            is_gateway = not shared and batch[0].keys() == {"ts", "values"}  # ThingsBoard's
            beside = {"device": name} if is_gateway else shared
            untimed = {name: part for name, part in beside.items() if not time_key((name,))}
            for record in _records(batch, depth + 1):
                yield (untimed if record.keys() & {"t", "ts"} else beside) | record
    else:
        yield document


def _is_batch(part: Any) -> bool:
    return isinstance(part, list) and bool(part) and isinstance(part[0], dict)


def _tags(record: Row) -> Row:
    tags = record.get("tags")
    return tags if isinstance(tags, dict) else {}


def _first(part: Row, usual: tuple[str, ...]) -> str | None:
    """The name in `part` that comes first among the usual ones, however it is spelled."""
    names = {name.casefold().replace("_", ""): name for name in part}
    return next((names[name] for name in usual if name in names), None)


def _at(part: Any, path: str) -> Any:
    """None if nothing is there. A name may itself hold dots, and a number counts in a list."""
    if isinstance(part, list):
        part = {str(index): member for index, member in enumerate(part)}
    if not isinstance(part, dict):
        return None
    name, _, rest = path.partition(".")
    return part[path] if path in part else _at(part.get(name), rest) if rest else None


def _needed(record: Row, path: str, what: str) -> Any:
    if (found := _at(record, path)) is None:
        names = ", ".join(name for name in record if name not in (KEY, TIMESTAMP))
        raise InputError(f"the message has no {path}: check --{what}-field. It has {names[:200]}")
    return found
