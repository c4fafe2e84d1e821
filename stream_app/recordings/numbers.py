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


def parse_numbers(
    column: Array, neighbours: Array, separator: str, mark: str | None = None
) -> Floats:
    """Read a column of text. Where `1,234` could be either, `mark` or the cells around decide."""
    mark = mark or _decimal_mark(column[:1000]) or _decimal_mark(neighbours)
    if mark is None:
        has_commas = (np.strings.find(column, ",") >= 0).any()
        if has_commas or (separator != "," and _counts_past_999(column, ".")):
            mark = _decimal_mark(column) or _mark_by_pattern(
                column, "," if has_commas else ".", separator
            )
        else:
            mark = "."
    plain = _plain(column, mark)
    if plain is not None:
        return plain
    return np.array([_number(cell, mark, row) for row, cell in enumerate(column.tolist())], float)


def _counts_past_999(column: Array, sign: str) -> bool:
    """Whether numbers such as `999` stand beside ones written with `sign`, such as `1,020`."""
    digits, signed = np.strings.lstrip(column, "+-"), np.strings.find(column, sign) >= 0
    bare = np.strings.isdigit(digits) & (np.strings.str_len(digits) == 3)
    return bool(signed.any() and bare.any())


def _mark_by_pattern(column: Array, sign: str, separator: str) -> str | None:
    """The decimal mark, where every `sign` in the column has three digits after it."""
    if _counts_past_999(column, sign):
        # A writer that drops the decimals of 999 would drop the last zero of 1,020.
        grouped = np.strings.endswith(column[np.strings.find(column, sign) >= 0], "0").any()
        return ("." if sign == "," else ",") if grouped else None
    return "," if separator == ";" else None  # semicolons are used where commas mark decimals


def _plain(column: Array, mark: str | None) -> Floats | None:
    if mark == ",":
        if (np.strings.find(column, ".") >= 0).any():
            return None
        column = np.strings.replace(column, ",", ".")
    elif mark is None:
        return None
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
        raise NotANumberError(
            row, f"{cell!r} could be {either}; write the one that is meant, or give --decimal-mark"
        )
    raise NotANumberError(row, f"{cell!r} is not a number; correct it or empty the cell")
