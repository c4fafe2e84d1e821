"""A sensor's clock: which column holds it, in what unit, and readings that share a stamp."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from features.arrays import Floats, Ints
from stream_app.recordings.options import TIME_UNITS
from stream_app.recordings.tables import column_key

UNIX_TIMES = (9e8, 4.2e9)  # 1998 to 2103
_SECONDS = ("s", "sec", "secs", "second", "seconds")
_PREFIXES = {
    "": 1.0,
    "m": 1e3,
    "milli": 1e3,
    "u": 1e6,
    "μ": 1e6,
    "micro": 1e6,
    "n": 1e9,
    "nano": 1e9,
}
UNITS_PER_SECOND = {prefix + name: n for prefix, n in _PREFIXES.items() for name in _SECONDS}
UNITS_PER_SECOND |= {prefix: n for prefix, n in _PREFIXES.items() if len(prefix) > 1}
UNITS_PER_SECOND |= dict.fromkeys(("min", "mins", "minutes"), TIME_UNITS["min"])
UNITS_PER_SECOND |= dict.fromkeys(("h", "hr", "hrs", "hours"), TIME_UNITS["h"])
UNIT_NAMES = "|".join(UNITS_PER_SECOND)
_KIND = (
    "unix|posix|epoch|utc|gmt|local|elapsed|date|sample|system|host|device|sensor|logging|log|up"
    "|relative|rel|abs|event|boot|start|reboot|poweron|since|from|in|iso|txt|1970"
)
_TIME_NAME = re.compile(
    rf"(?:(?!start)(?:{_KIND}){{0,2}}(?:time|epoch?|elapsed)|.*?timestamp|ts?(?!min|h)"
    rf"|(?=seconds|milli|micro|nano))(?:{_KIND}){{0,3}}"
    rf"(?P<unit>{UNIT_NAMES})?(?:{_KIND}){{0,3}}(?<!^milli)(?<!^micro)(?<!^nano)"
)
_SHORT_NAME = re.compile(rf"ts?(?:{UNIT_NAMES}|utc|local|elapsed)?")
_LONGEST_PLAIN_STEP = 1.5  # a longer one is as likely to count milliseconds as seconds
_IRREGULAR = 1.75  # times the usual interval: readings are missing
_PAUSE = 4  # times the usual interval between packets: more than a radio's delays explain
_MOST_LOST = 0.15  # of packets; if more intervals are odd, the packets are late and not lost
_EVENED = 12  # packets
ZONE_IN_NAME = re.compile(r"(?:UTC|GMT|(?<=\())[+-]\d\d?(?::?\d\d)?", re.IGNORECASE)


def time_column(names: Sequence[str]) -> int | None:
    """Which of a table's columns, or of a message's keys, holds the time."""
    keys = [column_key(ZONE_IN_NAME.sub("", name)) for name in names]
    found = [column for column, key in enumerate(keys) if _time_name(key)]
    # Beside a column called time, T is a temperature.
    found.sort(key=lambda column: ("time" not in keys[column], len(keys[column]) < 3))
    return found[0] if found else keys.index("date") if "date" in keys else None


def time_unit(name: str) -> float | None:
    """Units per second, if a name such as `time_ms` states them."""
    if match := _time_name(column_key(name)):
        return UNITS_PER_SECOND.get(match["unit"] or "")
    return UNITS_PER_SECOND.get(re.findall(r"[^\W_]+|^", name.casefold())[-1])


def _time_name(key: str) -> re.Match[str] | None:
    is_other = key.startswith("t") and "time" not in key and not _SHORT_NAME.fullmatch(key)
    return None if is_other or len(key) > 100 else _TIME_NAME.fullmatch(key)  # T_in is no time


def clock_seconds(numbers: Floats, units_per_second: float | None = None) -> tuple[Floats, bool]:
    """Times written as numbers, in seconds, and whether they are Unix times.

    A Unix time shows its unit by its size. Other numbers are seconds unless the unit is given.
    """
    for scale in [units_per_second] if units_per_second else [1, 1e3, 1e6, 1e9]:
        if UNIX_TIMES[0] <= numbers[0] / scale < UNIX_TIMES[1]:
            return numbers / scale, True
    return numbers / (units_per_second or 1), False


def usual_step(times: Floats) -> float:
    """From one reading to the next, also where several share a stamp; 0 if the clock stands."""
    steps = np.abs(np.diff(times))
    return float(np.median(steps[steps > 0]) * (steps > 0).mean()) if steps.any() else 0


def is_newest_first(times: Floats) -> bool:
    steps = np.diff(times)
    return bool((steps < 0).sum() > 9 * (steps > 0).sum())


def unstated_unit(numbers: Floats, name: str, expected_rate: float | None) -> float:
    """Units per second of times that do not say. Raises ValueError if that would be a guess."""
    step, scales = usual_step(numbers), (1.0, 1e3, 1e6, 1e9)
    for scale in scales if expected_rate and step else ():
        if abs(math.log(step / scale * (expected_rate or 1))) < math.log(3):
            return scale
    for scale in scales:
        # A count from power-on may be as large as a Unix time, but then takes odd hours a step.
        step_s = step / scale
        is_odd = step_s > 600 and abs(math.remainder(step_s, 300)) > 5
        if UNIX_TIMES[0] <= numbers[0] / scale < UNIX_TIMES[1] and not is_odd:
            return scale
    if step > _LONGEST_PLAIN_STEP and not expected_rate:
        raise ValueError(
            f"{name!r} rises by {step:g} a reading and states no unit; "
            f"give --time-unit ({', '.join(TIME_UNITS)})"
        )
    return 1


class Packets(NamedTuple):
    """Readings that were stamped as they arrived together, within `tolerance` seconds.

    Where packets come unevenly, those within `evened_s` count as one.
    """

    tolerance: float
    period: float
    step: float
    evened_s: float = 0

    @staticmethod
    def among(times: Floats, values: Floats) -> Packets | None:
        """None if the readings have times of their own, apart from the odd repeat."""
        present = ~np.isnan(values[:, np.isnan(values).sum(axis=0).argmin()])
        times, values = times[present], np.nan_to_num(values[present])
        steps = np.abs(np.diff(times))
        if not steps.any():
            return None
        # A packet every second or less, of up to 50 readings: anything else is bursts and pauses.
        longest = float(np.quantile(steps, 0.98))
        tolerance = 0.2 * float(np.minimum(steps, longest).mean()) * (longest <= 1.1)
        fresh = (values[1:] != values[:-1]).any(axis=1)
        if ((steps <= tolerance) & fresh).mean() < 0.3:
            tolerance = 0
            if ((steps == 0) & fresh).mean() < 0.1:
                return None
        firsts = np.flatnonzero(np.r_[True, steps > tolerance])
        gaps, sizes = np.abs(np.diff(times[firsts])), np.diff(firsts)
        period = float(np.median(gaps))
        usual, unbroken = gaps < _IRREGULAR * period, gaps < _PAUSE * period
        step = float(gaps[usual].sum() / sizes[usual].sum())
        if (abs(gaps / sizes - step) > step / 4)[unbroken].mean() < _MOST_LOST:
            return Packets(tolerance, period, step)
        step = float(gaps[unbroken].sum() / sizes[unbroken].sum())
        return Packets(tolerance, period, step, _EVENED * period)

    def firsts(self, times: Floats) -> Ints:
        steps = np.abs(np.diff(times))
        begins = steps > self.tolerance
        if self.evened_s:
            begins &= (np.diff(times // self.evened_s) != 0) | (steps >= _PAUSE * self.period)
        return np.flatnonzero(np.r_[True, begins])

    def spread(self, times: Floats) -> Floats:
        """Each packet's readings at even steps from its stamp to the next packet's."""
        firsts = self.firsts(times)
        sizes, gaps = np.diff(firsts, append=len(times)), np.diff(times[firsts], append=np.inf)
        joins = (gaps > 0) & (gaps < _IRREGULAR * np.maximum(self.period, sizes * self.step))
        steps = np.where(joins, gaps / sizes, self.step)
        places = np.arange(len(times)) - np.repeat(firsts, sizes)
        spread: Floats = np.repeat(times[firsts], sizes) + places * np.repeat(steps, sizes)
        return spread
