"""Numbers as they are written in tables: 1234.5, 1234,5, 1.234,5, 1 234,5 and 1,234.5."""

import re
import unicodedata

import numpy as np

from features.arrays import Array, Floats

MISSING = frozenset({"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none"})

_EXPONENT = r"(?:[eE][+-]?\d+)?"
_WITH_MARK = {
    ".": re.compile(rf"[+-]?(?:\d*|[1-9]\d{{0,2}}(?:[, ']\d{{3}})+)(?:\.\d*)?{_EXPONENT}"),
    ",": re.compile(rf"[+-]?(?:\d*|[1-9]\d{{0,2}}(?:[. ']\d{{3}})+)(?:,\d*)?{_EXPONENT}"),
}


class NotANumberError(ValueError):
    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def is_number(cell: str) -> bool:
    return bool(_readings(cell))


def parse_numbers(column: Array, neighbours: Array, separator: str) -> Floats:
    """Read a column of text. Where `1,234` could be either, the cells around it decide."""
    mark = _decimal_mark(column[:1000]) or _decimal_mark(neighbours)
    # Only a table whose separator is not the comma is likely to use it as a decimal mark.
    if mark is None and not (np.strings.find(column, ",") >= 0).any():
        mark = "."
    elif mark is None:
        mark = _decimal_mark(column) or (None if separator == "," else ",")
    plain = _plain(column, mark)
    if plain is not None:
        return plain
    return np.array([_number(cell, mark, row) for row, cell in enumerate(column.tolist())], float)


def _plain(column: Array, mark: str | None) -> Floats | None:
    if mark == ",":
        if (np.strings.find(column, ".") >= 0).any():
            return None
        column = np.strings.replace(column, ",", ".")
    missing = np.zeros(len(column), bool)
    for spelling in ("", "NA", "n/a", "null", "#N/A"):  # the rest of MISSING takes the slow way
        missing |= column == spelling
    try:
        return np.where(missing, "nan", column).astype(np.float64)
    except ValueError:
        return None


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that fits it."""
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'")
    if not re.match(r"[+-]?[.,]?\d", cell):
        return {}
    return {
        mark: float(re.sub(rf"[^\deE+\-{mark}]", "", cell).replace(",", "."))
        for mark, pattern in _WITH_MARK.items()
        if pattern.fullmatch(cell)
    }


def _decimal_mark(cells: Array) -> str | None:
    for cell in cells.ravel().tolist():
        if ("." in cell or "," in cell) and len(readings := _readings(cell)) == 1:
            return next(iter(readings))
    return None


def _number(cell: str, mark: str | None, row: int) -> float:
    if cell.casefold() in MISSING:
        return np.nan
    readings = _readings(cell)
    if mark in readings:
        return readings[mark]
    values = set(readings.values())
    if len(values) == 1:
        return values.pop()
    if values:
        either = " or ".join(f"{value:g}" for value in sorted(values))
        raise NotANumberError(row, f"{cell!r} could be {either}; write the one that is meant")
    raise NotANumberError(row, f"{cell!r} is not a number; correct it or empty the cell")
