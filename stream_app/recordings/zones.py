"""Time zones, as users and recorders write them."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from stream_app.errors import InputError

_OFFSET = re.compile(r"(?:UTC|GMT|Z)?(?:([+-])(\d{1,2})(?::?([0-5]\d))?)?", re.IGNORECASE)


def fixed_zone(text: str) -> tzinfo | None:
    """The zone written as `Z`, `UTC`, `UTC+1`, `-4:00` or `+0530`; None for any other text."""
    match = _OFFSET.fullmatch(text)
    if not text or not match:
        return None
    offset = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
    if offset > timedelta(hours=14):
        return None
    return timezone(-offset if match[1] == "-" else offset)


def parse_zone(text: str) -> tzinfo:
    """A fixed offset, or a name such as `Europe/Berlin` in any letter case."""
    if zone := fixed_zone(text):
        return zone
    from zoneinfo import ZoneInfo, available_timezones

    for name in available_timezones():
        if name.casefold() == text.casefold():
            return ZoneInfo(name)
    raise InputError(f"{text!r} is not a time zone; give one like Europe/Berlin, UTC or UTC+2")


def to_utc(local: datetime, zone: tzinfo) -> datetime | None:
    """None for a time that the zone's clocks skipped or showed twice."""
    first, second = (local.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    return first if first == second else None
