"""What a user can say about how recordings and labels are to be read."""

from dataclasses import dataclass
from datetime import tzinfo
from fnmatch import fnmatchcase
from typing import Literal

from stream_app.errors import StridulaError

TIME_UNITS = {
    "s": 1.0,
    "ms": 1e3,
    "us": 1e6,
    "ns": 1e9,
    "min": 1 / 60,
    "h": 1 / 3600,
}  # in a second


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each is the command-line option of its name. What a file states outranks them.

    `expected_rate` is a model's, and settles the unit of a table's times.
    """

    channel: int | Literal["each"] | None = None
    timezone: tzinfo | None = None
    time_expansion: float | None = None
    time_column: str | None = None
    time_unit: str | None = None
    decimal_mark: str | None = None
    label_column: str | None = None
    ignore_columns: tuple[str, ...] = ()
    expected_rate: float | None = None

    def __post_init__(self) -> None:
        for name, choices in (("time_unit", TIME_UNITS), ("decimal_mark", (".", ","))):
            if getattr(self, name) not in (None, *choices):
                raise StridulaError(f"{name} must be one of {', '.join(map(repr, choices))}")
        if not (self.channel in (None, "each") or (type(self.channel) is int and self.channel > 0)):
            raise StridulaError("the channel must be a number from 1, or each")
        if self.time_expansion is not None and not 0 < self.time_expansion <= 1000:
            raise StridulaError("the time expansion must be a factor above 0, up to 1000")

    def ignores(self, column: str) -> bool:
        name = column.casefold()
        patterns = [pattern.strip().casefold() for pattern in self.ignore_columns]
        return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


AS_STATED = ReadOptions()
