"""Sensor files: a table with a time column and one column per channel, read part by part."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from features.arrays import Floats
from stream_app.errors import InputError
from stream_app.recordings.clocks import UNITS_PER_SECOND, ZONE_IN_NAME, time_column
from stream_app.recordings.dates import NotATimeError, is_time, parse_times
from stream_app.recordings.numbers import is_number
from stream_app.recordings.options import AS_STATED, ReadOptions
from stream_app.recordings.remarks import quoted
from stream_app.recordings.series import MAX_LOST_SHARE, Rows, TimedRows
from stream_app.recordings.tables import (
    HEAD_LINES,
    NoHeaderError,
    Table,
    column_key,
    has_header,
    read_table,
)
from stream_app.recordings.zones import fixed_zone

_DEVICE = re.compile(r"(?:device|sensor|node|tag|machine|asset|station|)(?:id|name|type|)|variable")


def is_sensor_table(path: Path, options: ReadOptions = AS_STATED) -> bool:
    """Whether a file in a folder is a recording, perhaps a broken one, and not a stray table."""
    try:
        emptied = not path.stat().st_size and path.suffix.lower() != ".txt"
        return emptied or has_header(path, partial(_names_a_time, options))
    except InputError, OSError:
        return True


def _names_a_time(options: ReadOptions, row: Sequence[str]) -> bool:
    names = [cell for cell in row if cell]
    is_metadata = len(names) == 2 and (is_time(names[1]) or is_number(names[1]))
    return len(names) > 1 and _clock_column(row, options) is not None and not is_metadata


def _clock_column(names: Sequence[str], options: ReadOptions) -> int | None:
    if options.time_column is None:
        return time_column(["" if options.ignores(name) else name for name in names])
    keys, wanted = list(map(column_key, names)), column_key(options.time_column)
    return keys.index(wanted) if wanted in keys else None


class SensorFile(TimedRows):
    """The first part of the table decides what its columns are. Errors are InputError."""

    def __init__(self, path: Path, options: ReadOptions, label_column: str | None = None) -> None:
        try:
            table = read_table(path, partial(_names_a_time, options))
        except NoHeaderError:
            raise InputError(
                f"{path}: not a sensor table, which needs a column named "
                f"{options.time_column or 'time, or --time-column,'} and one per channel"
            ) from None
        self._table = table.with_decimal_mark(options.decimal_mark)
        self._clock = _clock_column(table.names, options) or 0
        super().__init__(str(path), table.names[self._clock], options)
        self.columns = tuple(name for name in table.names if name and not options.ignores(name))
        self._label = table.find(label_column) if label_column else None
        head = next(self._table.parts())
        self._channels = self._find_channels(head)
        self.names = tuple(table.names[column] for column in self._channels)
        self._head, self._first = self._parse(head, None)
        self._settle(self._first)
        if self._packets:
            self._refuse_several_devices()

    def _rows(self) -> Iterator[Rows]:
        part, rows = self._head, self._first
        yield rows
        for later in islice(self._table.parts(), 1, None):
            timed, parsed = self._parse(later, (part, float(rows.times[-1])))
            if len(parsed.times):
                yield (rows := parsed)
                part = timed

    def _find_channels(self, head: Table) -> list[int]:
        """Not the time, another spelling of it, an index without a name, or remarks."""

        def holds_numbers(column: int) -> bool:
            cells = head.cells[:, column]
            filled = cells[cells != ""][: 10 * HEAD_LINES].tolist()
            return sum(map(is_number, filled)) >= len(filled) / 10

        return [
            column
            for column, name in enumerate(head.names)
            if name in self.columns and column not in (self._clock, self._label)
            if len(name) < 3 or time_column([name]) is None
            if head.plain_numbers is not None or holds_numbers(column)
        ]

    def _parse(self, part: Table, before: tuple[Table, float] | None) -> tuple[Table, Rows]:
        """The part without its untimed rows, and its readings. `before` is the last part's end."""
        plain = part.plain_numbers
        if plain is not None and np.isfinite(plain[:, self._clock]).all():
            times, values = self._seconds(plain[:, self._clock]), plain[:, self._channels]
        else:
            part = self._timed_rows(part, before is None)
            times = self._times(part, before) if len(part) else np.zeros(0)
            values = np.empty((len(part), len(self._channels)))
            for place, column in enumerate(self._channels):
                values[:, place], word = part.numbers_among_words(column)
                if word:
                    self.note(f"words in {part.names[column]!r} are taken as missing values")
        if self._label is not None:
            values = np.c_[values, self._coded(part.texts(self._label))]
        return part, Rows(times, values, part.error)

    def _timed_rows(self, part: Table, is_first: bool) -> Table:
        """Leave out a row of units under the header, and the odd reading that has no time."""
        untimed = np.isin(part.cells[:, self._clock], ["", "NaN", "nan", "NA"])
        untimed &= untimed.sum() <= max(2, MAX_LOST_SHARE * len(part))
        if untimed.any():
            self.note("readings that have no time are left out")
        if is_first and len(part) and not any(is_number(c) or is_time(c) for c in part.cells[0]):
            self._unit = UNITS_PER_SECOND.get(column_key(part.cells[0, self._clock]), self._unit)
            untimed[0] = True
        return part.without(untimed)

    def _times(self, part: Table, before: tuple[Table, float] | None) -> Floats:
        if not is_time(part.cells[0, self._clock]):
            return self._seconds(part.numbers(self._clock))
        name = column_key(self._clock_name)
        zone = UTC if name.endswith("utc") or name.startswith("utc") else self._options.timezone
        if stated := ZONE_IN_NAME.search(self._clock_name):
            zone = fixed_zone(stated[0])
        carried = self._stamps(before[0])[-1:] if before else []
        try:
            times, self.utc = parse_times(carried + self._stamps(part), zone)
        except NotATimeError as error:
            raise part.error(max(error.row - len(carried), 0), str(error)) from None
        # Alone, a part would not know how many midnights have passed.
        return times[1:] + (before[1] - times[0]) if before else times

    def _stamps(self, part: Table) -> list[str]:
        cells = part.texts(self._clock)
        if (day := part.find("date")) in (None, self._clock):
            return cells
        return list(map(" ".join, zip(part.texts(day), cells, strict=True)))

    def _refuse_several_devices(self) -> None:
        head = self._head
        for name in self.columns:
            if (key := column_key(name)) and _DEVICE.fullmatch(key):
                cells = head.cells[:, head.names.index(name)]
                devices = sorted(set(cells.tolist()))
                if (cells[1:] != cells[:-1]).mean() > 0.25 and len(devices) <= len(cells) / 10:
                    raise InputError(
                        f"{self.stream}: rows with one time differ in {name!r} "
                        f"({quoted(devices[:3])}); "
                        "save one table for each, or leave the column out with --ignore-column"
                    )
