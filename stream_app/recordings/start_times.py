"""When a recording began, from its GUANO block, its AudioMoth comment or its name."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from pathlib import Path

from stream_app.recordings.zones import fixed_zone, to_utc

NO_ZONE = "its start time states no zone, so results have no UTC time; give --timezone"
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
_NAME = re.compile(
    r"(?<!\d)(?P<year>(?:19|20)\d\d)-?(?P<month>\d\d)-?(?P<day>\d\d)[T_$ -]"
    + _CLOCK.format("[-_:.]?")
    # After a minus, only a real zone's offset: `-0001` numbers the file.
    + r"(?!\d)(?P<zone>(?:Z|[_ ]?UTC(?![+-])|(?:UTC)?[+-][01]\d:?(?:00|30|45))(?![^\W_]))?"
)
# Unix times from 2016 to 2038. A name of digits alone is more likely a serial number.
_HEXADECIMAL = re.compile(r"(?=.*[A-F])(5[7-9A-F]|[67][0-9A-F])[0-9A-F]{6}", re.IGNORECASE)


def find_start(
    name: str, guano: Mapping[str, str], comment: str, zone: tzinfo | None
) -> tuple[datetime | None, str | None]:
    """The start in UTC, or None; and a note if only the zone kept it from being known.

    A time with a stated zone is preferred to any without, and `zone` never overrides it.
    """
    stem = Path(name).stem
    matches = [
        _GUANO.match(guano.get("Timestamp", "")),
        _AUDIOMOTH.search(comment),
        _NAME.search(stem),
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
    microsecond = int((match["fraction"] or ".")[1:7].ljust(6, "0"))
    zone = fixed_zone((match["zone"] or "").strip("_ "))
    if not 1900 <= year < 2200:
        return None
    try:
        return datetime(year, month, day, hour, minute, second, microsecond, zone)
    except ValueError:
        return None
