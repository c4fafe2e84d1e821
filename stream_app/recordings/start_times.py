"""When a recording began, from its metadata or its name."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from pathlib import Path

from stream_app.recordings.zones import fixed_zone, to_utc

NO_ZONE = "its start time states no zone, so results have no UTC time; give --timezone"
NO_START = "neither its name nor its metadata says when it began, so results have no UTC time"
CLOCK_CHANGE = "it began as the clocks changed, so results have no UTC time; give a fixed offset"

_CLOCK = r"(?P<hour>\d\d){0}(?P<minute>\d\d){0}(?P<second>\d\d)(?P<fraction>\.\d+)?"
_GUANO = re.compile(
    r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)[T ]" + _CLOCK.format(":") + r" ?(?P<zone>\S*)"
)
_AUDIOMOTH = re.compile(
    "Recorded at "
    + _CLOCK.format(":")
    + r" (?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{4})(?: \((?P<zone>[^)]*)\))?"
)
_DATE = r"(?P<year>(?:19|20)\d\d)[-_:./ ]?(?P<month>\d\d)[-_:./ ]?(?P<day>\d\d)"
_BROADCAST = re.compile(_DATE + _CLOCK.format("."))
_NAME = re.compile(
    rf"(?<!\d){_DATE}(?:(?P<iso>T)|[-_$ .,@]+(?:[A-Za-z]+[-_ ]+|T)?|)"
    + _CLOCK.format("[-_:.hm ]?")
    + r"(?:_(?P<milli>\d{3}))?s?(?!\d)(?P<zone>(?:"
    # After a minus, only what must be a zone: `-0001` and `-01` number the file.
    + r"(?:[_ ]?UTC)?[+-][01]\d[:_]?(?:00|30|45)|Z?[mp][01]\d(?:00|30|45)"
    + r"|(?:[_ ]?UTC[+-]|\+)[01]?\d|(?(iso)-[01]\d|(?!))|Z|[_ ]?UTC)(?![^\W_]))?"
)
_SOUNDTRAP = re.compile(
    r"(?<![^\W_])\d{3,}\.(?P<year>\d\d)(?P<month>\d\d)(?P<day>\d\d)" + _CLOCK.format("") + r"(?!\d)"
)
_OFFSET_SIGNS = str.maketrans("mp", "-+", "_ ")
# Unix times from 2016 to 2038. A name of digits alone is more likely a serial number.
_HEXADECIMAL = re.compile(r"(?=.*[A-F])(5[7-9A-F]|[67][0-9A-F])[0-9A-F]{6}", re.IGNORECASE)


def find_start(
    name: str, guano: Mapping[str, str], comment: str, zone: tzinfo | None, origination: str = ""
) -> tuple[datetime | None, str | None]:
    """The start in UTC, or None; and a note if only the zone kept it from being known.

    A time with a stated zone is preferred to any without, and `zone` never overrides it.
    """
    stem = Path(name).stem
    matches = [
        _GUANO.match(guano.get("Timestamp", "")),
        _AUDIOMOTH.search(comment),
        _NAME.search(stem),
        _SOUNDTRAP.search(stem),
        _BROADCAST.match(origination),  # last, because an editor writes the time of saving there
    ]
    times = [time for match in matches if match and (time := _time(match))]
    if _HEXADECIMAL.fullmatch(stem):
        times.append(datetime.fromtimestamp(int(stem, 16), UTC))
    if stated := [time for time in times if time.tzinfo]:
        return stated[0].astimezone(UTC), None
    if not times:
        return None, None
    if zone is None:
        return None, NO_ZONE
    start = to_utc(times[0], zone)
    return start, None if start else CLOCK_CHANGE


def _time(match: re.Match[str]) -> datetime | None:
    year, month, day, hour, minute, second = (
        int(match[part]) for part in ("year", "month", "day", "hour", "minute", "second")
    )
    parts = match.groupdict()
    microsecond = int((parts["fraction"] or f".{parts.get('milli') or ''}")[1:7].ljust(6, "0"))
    zone = fixed_zone((parts.get("zone") or "").translate(_OFFSET_SIGNS))
    year += 2000 * (len(match["year"]) == 2)
    if not 1971 <= year < 2200:  # a clock that was never set shows 1970
        return None
    try:
        return datetime(year, month, day, hour, minute, second, microsecond, zone)
    except ValueError:
        return None
