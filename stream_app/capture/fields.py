"""Where the parts of a reading are in a user's messages."""

from typing import Literal

from msgspec import Struct

KEY, TIMESTAMP = ":key", ":timestamp"


class Fields(Struct, frozen=True, kw_only=True):
    """Paths such as `tags.device`; what is left out is recognised by its name.

    `KEY` and `TIMESTAMP` stand for those that the message came with.
    """

    stream_field: str | None = None
    time_field: str | None = None
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    values_field: str | None = None
    tag_field: str | None = None
    value_field: str | None = None
    channel_field: tuple[str, ...] = ()  # each NAME=PATH
