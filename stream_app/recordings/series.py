"""Sensor recordings of any length: rows as they were saved, turned into readings in order."""

import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from features.arrays import Floats
from stream_app.errors import InputError
from stream_app.model.inputs import Readings, Span
from stream_app.recordings.clocks import (
    Packets,
    clock_seconds,
    is_newest_first,
    time_unit,
    unstated_unit,
    usual_step,
)
from stream_app.recordings.dates import are_serial_days, parse_serial_days
from stream_app.recordings.options import TIME_UNITS, ReadOptions
from stream_app.recordings.remarks import quoted

MAX_LOST_SHARE = 0.1
_LATE_ROWS = 16  # the engine puts a reading in its place unless it comes later than this
_LARGEST_PACKET = 2**18
_SERIAL_DAYS = 1 / 86_400


class Rows(NamedTuple):
    """`error` words a fault of one row."""

    times: Floats
    values: Floats
    error: Callable[[int, str], InputError]


class SensorRecording(ABC):
    """An `engine.replay.Series`. `columns` are all that it has, and `names` its channels."""

    def __init__(self, stream: str) -> None:
        self.stream, self.utc, self.step_s = stream, False, 0.0
        self.names: tuple[str, ...] = ()
        self.columns: tuple[str, ...] = ()
        self.notes: list[str] = []

    @property
    @abstractmethod
    def how(self) -> str:
        """How its times were read."""

    @abstractmethod
    def arrays(self) -> Iterator[tuple[Floats, Floats]]:
        """Times and values, oldest first."""

    def note(self, remark: str) -> None:
        if remark not in self.notes:
            self.notes.append(remark)

    def batches(self) -> Iterator[Readings]:
        return (self._readings(*arrays) for arrays in self.arrays())

    def whole(self) -> Readings:
        return self._readings(*map(np.concatenate, zip(*self.arrays(), strict=True)))

    def _readings(self, times: Floats, values: Floats) -> Readings:
        values = values[:, : len(self.names)]
        return Readings(
            stream=self.stream, times=times, values=values, names=self.names, utc=self.utc
        )


class TimedRows(SensorRecording):
    """A file or a data frame. If it has labels, their codes are the last column of its values."""

    def __init__(self, stream: str, clock_name: str, options: ReadOptions) -> None:
        super().__init__(stream)
        self._clock_name, self._options = clock_name, options
        self._unit, self._numbered = time_unit(clock_name), False
        self._codes: dict[str, int] = {}

    @abstractmethod
    def _rows(self) -> Iterator[Rows]: ...

    @property
    def how(self) -> str:
        units = {number: f" in {name}" for name, number in TIME_UNITS.items()}
        unit = units.get(self._unit or 0, " in days") if self._numbered else ""
        packets = ", stamped a packet at a time" if self._packets else ""
        used = (*self.names, self._clock_name, self._options.label_column)
        left = quoted([name for name in self.columns if name not in used])
        return f"times from {self._clock_name!r}{unit}{packets}{f'; left out: {left}' * bool(left)}"

    def arrays(self) -> Iterator[tuple[Floats, Floats]]:
        parts: Iterable[tuple[Floats, Floats]] = map(self._checked, self._rows())
        parts = _reversed(parts) if self._newest_first else parts
        return _spread(parts, self._packets) if self._packets else iter(parts)

    def spans(self) -> list[Span]:
        """Each run of rows with one label."""
        pairs = [(times, values[:, -1]) for times, values in self.arrays()]
        times, codes = map(np.concatenate, zip(*pairs, strict=True))
        edges = np.maximum.accumulate(np.append(times, times.max() + self.step_s) - times[0])
        changes = [*np.flatnonzero(np.diff(codes, prepend=-1)).tolist(), len(codes)]
        labels = [re.sub(r"^(-?\d+)[.,]0+$", r"\1", label) for label in self._codes]
        runs = ((labels[int(codes[a])], edges[a], edges[b]) for a, b in pairwise(changes))
        return [Span(label, float(start), float(end)) for label, start, end in runs if label]

    def _coded(self, labels: list[str]) -> list[int]:
        return [self._codes.setdefault(label, len(self._codes)) for label in labels]

    def _seconds(self, numbers: Floats) -> Floats:
        """The first times that are numbers settle their unit."""
        options, known = self._options, numbers[np.isfinite(numbers)]
        self._numbered = True
        if not len(known):
            return numbers
        if not self._unit and options.time_unit:
            self._unit = TIME_UNITS[options.time_unit]
        elif not self._unit and are_serial_days(known):
            self._unit = _SERIAL_DAYS
        elif not self._unit:
            try:
                self._unit = unstated_unit(known, self._clock_name, options.expected_rate)
            except ValueError as error:
                raise InputError(f"{self.stream}: {error}") from None
        if self._unit == _SERIAL_DAYS and len(known) == len(numbers):
            seconds, self.utc = parse_serial_days(numbers, options.timezone)
        else:
            seconds, self.utc = clock_seconds(numbers, self._unit)
        return seconds

    def _settle(self, first: Rows) -> None:
        """Learn from the first rows how all are ordered and stamped."""
        times, values = first.times, first.values[:, : len(self.names)]
        if not len(times):
            raise InputError(f"{self.stream}: has a header but no readings")
        if not self.names:
            raise InputError(f"{self.stream}: has no column of numbers beside its times")
        if len(set(self.names)) < len(self.names):
            raise InputError(f"{self.stream}: two channels have the same name; rename one")
        self._newest_first = is_newest_first(times)
        self._checked(first)
        if len(times) > 2 and not np.ptp(times):
            raise InputError(f"{self.stream}: its clock stands still; save the times in full")
        self.first_s = float(times.min())
        self._packets = Packets.among(times, values)
        self.step_s = self._packets.step if self._packets else usual_step(times)

    def _checked(self, rows: Rows) -> tuple[Floats, Floats]:
        if not np.isfinite(rows.times).all():
            raise rows.error(int(np.argmin(np.isfinite(rows.times))), "the reading has no time")
        rows.values[np.isinf(rows.values)] = np.nan
        places = np.flatnonzero(~np.isnan(rows.values[:, 0]))
        times = rows.times[places] * (-1 if self._newest_first else 1)
        late = places[_LATE_ROWS:][times[_LATE_ROWS:] < np.maximum.accumulate(times)[:-_LATE_ROWS]]
        if len(late) > max(2, MAX_LOST_SHARE * len(places)):
            raise rows.error(
                int(late[0]),
                f"this reading and {len(late) - 1:,} more are earlier than rows well above them; "
                "sort the rows by time, or split the file where its clock was set back",
            )
        if len(late):
            self.note("some readings are far out of order, and may be left out")
        return rows.times, rows.values


def _reversed(parts: Iterable[tuple[Floats, Floats]]) -> Iterator[tuple[Floats, Floats]]:
    with tempfile.SpooledTemporaryFile(2**24) as spool:
        places = []
        for times, values in parts:
            places.append((spool.tell(), spool.write(np.c_[times, values][::-1].tobytes())))
        for place, size in reversed(places):
            spool.seek(place)
            rows = np.frombuffer(spool.read(size)).reshape(-1, values.shape[1] + 1)
            yield rows[:, 0], rows[:, 1:]


def _spread(
    parts: Iterable[tuple[Floats, Floats]], packets: Packets
) -> Iterator[tuple[Floats, Floats]]:
    """A part's last packet waits for the next part, which may hold more of it."""
    held = None
    for times, values in parts:
        if held:
            times, values = np.concatenate([held[0], times]), np.concatenate([held[1], values])
        last = max(int(packets.firsts(times)[-1]), len(times) - _LARGEST_PACKET)
        held = times[last:], values[last:]
        if last:
            yield packets.spread(times)[:last], values[:last]
    if held:
        yield packets.spread(held[0]), held[1]
