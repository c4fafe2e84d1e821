"""A column of dates and times, however they are spelled, as seconds on a clock."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np

from features.arrays import Floats
from stream_app.recordings.zones import fixed_zone

DAY_S = 86_400
EPOCH = datetime(1970, 1, 1)
SERIAL_DAY_OF_EPOCH = 25_569
_STAMP = re.compile(
    r"(?P<date>.*?)[T\s,_]*(?<![\d:])(?P<hour>\d{1,3}):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<zone>\S*)",
    re.IGNORECASE,
)


class NotATimeError(ValueError):
    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def is_time(cell: str) -> bool:
    return bool(_STAMP.fullmatch(cell) or re.match(r"\d{8}T\d{6}", cell))


def parse_times(cells: list[str], zone: tzinfo | None) -> tuple[Floats, bool]:
    """Seconds since 1970 on the table's clock, and whether that clock is UTC."""
    try:
        stamps = [datetime.fromisoformat(cell) for cell in cells]
    except ValueError:
        stamps, dated = _parse_spelled(cells, zone)
        if not dated:
            return _past_midnight(_seconds(stamps)), False
    stated = [stamp.tzinfo is not None for stamp in stamps]
    if all(stated):
        return np.array([stamp.timestamp() for stamp in stamps]), True
    if zone is not None:
        return _in_zone(stamps, zone), True
    if any(stated):
        row = stated.index(False)
        raise NotATimeError(row, f"{cells[row]!r} states no zone but others do; give --timezone")
    return _seconds(stamps), False


def are_serial_days(numbers: Floats) -> bool:
    """Whether these are a spreadsheet's days since 1900: as seconds they would be 80 kHz."""
    return bool(
        len(numbers) > 1
        and 30_000 < numbers[0] < 80_000
        and np.ptp(numbers) < len(numbers) / 80_000
    )


def parse_serial_days(days: Floats, zone: tzinfo | None) -> tuple[Floats, bool]:
    seconds = np.round((days - SERIAL_DAY_OF_EPOCH) * DAY_S, 4)
    if zone is None:
        return seconds, False
    return _in_zone([EPOCH + timedelta(seconds=second) for second in seconds.tolist()], zone), True


def _seconds(stamps: list[datetime]) -> Floats:
    return np.array([stamp.replace(tzinfo=UTC).timestamp() for stamp in stamps])


def _past_midnight(seconds: Floats) -> Floats:
    midnights = np.cumsum(np.diff(seconds, prepend=seconds[0]) < -DAY_S / 2)
    return seconds + DAY_S * midnights


def _in_zone(stamps: list[datetime], zone: tzinfo) -> Floats:
    """When clocks go back an hour is shown twice; the order of the rows tells which is meant."""
    seconds, latest = [], -np.inf
    for stamp in stamps:
        local = stamp if stamp.tzinfo else stamp.replace(tzinfo=zone)
        second = local.timestamp()
        if second < latest - 60:
            second = max(second, local.replace(fold=1).timestamp())
        seconds.append(latest := second)
    return np.array(seconds)


def _parse_spelled(cells: list[str], zone: tzinfo | None) -> tuple[list[datetime], bool]:
    """The times, and whether they have dates."""
    parts = [_split(cell, row) for row, cell in enumerate(cells)]
    first_rows = {day: row for row, (day, _, _) in reversed(list(enumerate(parts)))}
    if set(first_rows) == {""}:
        return [EPOCH + clock for _, clock, _ in parts], False
    calendar_matters = zone is not None or any(stated for _, _, stated in parts)
    days = _parse_dates(first_rows, calendar_matters)
    return [(days[day] + clock).replace(tzinfo=stated) for day, clock, stated in parts], True


def _split(cell: str, row: int) -> tuple[str, timedelta, tzinfo | None]:
    match = _STAMP.fullmatch(cell)
    zone = fixed_zone(match["zone"]) if match else None
    if not match or (match["zone"] and not zone):
        raise NotATimeError(row, f"{cell!r} is not a time; write it like 2024-09-03T19:31:30.5Z")
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "p")
    second = float((match["second"] or "0").replace(",", "."))
    return match["date"], timedelta(hours=hour, minutes=int(match["minute"]), seconds=second), zone


def _parse_dates(first_rows: dict[str, int], calendar_matters: bool) -> dict[str, datetime]:
    """Read every date day first, or every date month first: whichever keeps them together."""
    readings = []
    for day_first in (True, False):
        days = {text: _parse_date(text, day_first) for text in first_rows}
        if all(days.values()):
            readings.append({text: day for text, day in days.items() if day})
    text, row = next(iter(first_rows.items()))
    if not readings:
        text = next((text for text in first_rows if not _parse_date(text, True)), text)
        raise NotATimeError(first_rows[text], f"{text!r} is not a date; write it like 2024-09-03")
    spans = [max(days.values()) - min(days.values()) for days in readings]
    if calendar_matters and readings[0] != readings[-1] and spans[0] == spans[-1]:
        either = " or ".join(str(days[text].date()) for days in readings)
        raise NotATimeError(row, f"{text!r} could be {either}; write the one that is meant")
    return readings[spans.index(min(spans))]


def _parse_date(text: str, day_first: bool) -> datetime | None:
    from dateutil import parser

    numeric = re.fullmatch(r"(\d\d?)([-/.])(\d\d?)\2\d{2,4}", text)
    day_first = bool(numeric) and (day_first or "." in text)  # nobody writes month.day.year
    try:
        # Two defaults show up a date that lacks its day, month or year.
        one, other = (
            parser.parse(text, default=default, dayfirst=day_first)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
    except ValueError, OverflowError:
        return None
    swapped = numeric and one.day != int(numeric[1 if day_first else 3])
    return None if one != other or swapped else one
