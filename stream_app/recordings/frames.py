"""pandas data frames as sensor recordings. pandas is imported only by those who pass one."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from features.arrays import Array, Floats
from stream_app.errors import InputError
from stream_app.model.inputs import Example, Readings
from stream_app.recordings.answers import label_column, named_flags
from stream_app.recordings.clocks import UNIX_TIMES, clock_seconds, is_newest_first, time_column
from stream_app.recordings.dates import parse_times
from stream_app.recordings.options import ReadOptions
from stream_app.recordings.series import Rows, TimedRows


def is_frame(data: object) -> bool:
    return hasattr(data, "iloc") and hasattr(data, "columns")


class SensorFrame(TimedRows):
    """Times come from a column named like a table's, or from the index."""

    def __init__(
        self, frame: Any, name: str, options: ReadOptions, label: str | None = None
    ) -> None:
        import pandas as pd  # type: ignore[import-untyped, unused-ignore]

        names, index = list(map(str, frame.columns)), frame.index
        chosen = options.time_column
        if chosen:
            clock, in_index = names.index(chosen) if chosen in names else None, index.name == chosen
        else:
            dated = (place for place, dtype in enumerate(frame.dtypes) if dtype.kind == "M")
            in_index = index.dtype.kind in "Mm" or time_column([str(index.name)]) is not None
            clock = None if in_index else next(dated, time_column(names))
        if clock is None and not in_index:
            raise InputError(
                f"{name}: needs a DatetimeIndex or a column named {chosen or 'time'}; "
                "name another with time_column="
            )
        stamps = index if clock is None else pd.Index(frame.iloc[:, clock])
        super().__init__(name, str(stamps.name or "index"), options)
        self.columns = tuple(column for column in names if not options.ignores(column))
        channels = {}
        for place, column in enumerate(names):
            cells = frame.iloc[:, place]
            is_clock = place == clock or (len(column) > 2 and time_column([column]) is not None)
            if column in self.columns and column != label and not is_clock:
                numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
                count, filled = np.isfinite(numbers).sum(), cells.notna().sum()
                if cells.dtype.kind not in "Mm" and count >= filled / 10:
                    channels[place] = numbers
                    if count < filled:
                        self.note(f"words in {column!r} are taken as missing values")
        self.names = tuple(names[place] for place in channels)
        columns = list(channels.values())
        if label:
            cells = frame.iloc[:, names.index(label)]
            columns.append(self._coded(cells.astype(str).where(cells.notna(), "").tolist()))
        values = np.array(columns, float).reshape(len(columns), len(frame)).T
        times = self._times(stamps) if len(frame) else np.zeros(0)
        self._all = Rows(times, values, lambda row, why: InputError(f"{name}, row {row}: {why}"))
        self._settle(self._all)

    def _rows(self) -> Iterator[Rows]:
        yield self._all

    def _times(self, stamps: Any) -> Floats:
        kind, zone = stamps.dtype.kind, self._options.timezone
        if kind in "iuf":
            return self._seconds(stamps.to_numpy(float, na_value=np.nan))
        try:
            if kind not in "Mm":
                times, self.utc = parse_times(list(map(str, stamps)), zone)
                return times
            if kind == "M" and stamps.tz is None and zone:
                stamps = stamps.tz_localize(zone, ambiguous="infer")
        except ValueError as error:
            raise InputError(f"{self.stream}: {error}") from None
        self.utc = kind == "M" and stamps.tz is not None
        return _since_zero((stamps.tz_convert(None) if self.utc else stamps).to_numpy())


def in_seconds(readings: Readings) -> Readings:
    """Arrays from a data frame may hold datetime64 or Unix nanoseconds, and the newest first."""
    times, values = np.asarray(readings.times), np.asarray(readings.values, float)
    if not len(times) or values.shape != (len(times), len(readings.names)):
        raise InputError(
            f"{readings.stream}: needs a row of values for each time, and a name for each column"
        )
    if times.dtype.kind in "Mm":
        times = _since_zero(times)
    elif times[0] > UNIX_TIMES[1]:
        times, _ = clock_seconds(times)
    order = slice(None, None, -1 if is_newest_first(times) else 1)
    return replace(readings, times=times[order].astype(float), values=values[order])


def _since_zero(stamps: Array) -> Floats:
    seconds: Floats = (stamps - np.zeros((), stamps.dtype)) / np.timedelta64(1, "s")
    return seconds


def labelled_frame(frame: Any, name: str, options: ReadOptions) -> tuple[SensorFrame, Example]:
    """A frame that has its labels in a column."""
    if not is_frame(frame):
        raise InputError(
            f"training takes paths, examples and DataFrames, not {type(frame).__name__}"
        )
    column = label_column(name, list(map(str, frame.columns)), options.label_column)
    if not column:
        raise InputError(
            f"{name}: has no column {options.label_column or 'of labels'}; name it with "
            "label_column=, or pass the frames by class, as {'walk': frame, 'run': [frame, ...]}"
        )
    table = SensorFrame(frame, name, options, column)
    spans = tuple(named_flags(table.spans(), column))
    return table, Example(name, table.whole(), spans, group=name)
