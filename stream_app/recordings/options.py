"""What a user can say about how recordings and labels are to be read."""

from dataclasses import dataclass
from datetime import tzinfo
from fnmatch import fnmatchcase
from typing import Literal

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

    def ignores(self, column: str) -> bool:
        name = column.casefold()
        patterns = [pattern.strip().casefold() for pattern in self.ignore_columns]
        return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


AS_STATED = ReadOptions()
