"""The one reader of tables as people save them, and a writer that spreadsheets cannot misread."""

import csv
import re
import unicodedata
import warnings
from _csv import Reader
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import TextIO

import numpy as np

from features.arrays import Array, Bools, Floats, Ints
from stream_app.errors import InputError
from stream_app.recordings.numbers import NotANumberError, parse_numbers

MAX_BYTES = 2**30
MAX_COLUMNS = 10_000
SEPARATORS = "\t;,|"
HEAD_LINES = 100
SAMPLE_BYTES = 2**24
BATCH_ROWS = 2**12
PART_CHARACTERS = 2**22
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")

RowTest = Callable[[Sequence[str]], bool]


def column_key(name: str) -> str:
    """A column's name without case, spacing or punctuation: `Begin Time (s)` is `begintimes`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def has_columns(*names: str) -> RowTest:
    """A test for the header that names all of these columns."""
    wanted = set(map(column_key, names))
    return lambda row: wanted <= set(map(column_key, row))


class NoHeaderError(InputError):
    """The file is not the kind of table that was looked for."""


@dataclass(frozen=True)
class Table:
    """A table whose header has been found. Its rows are read when first asked for."""

    path: Path
    encoding: str
    separator: str
    names: tuple[str, ...]
    lines_above: int
    quoted: bool = True
    decimal_mark: str | None = None
    left_out: frozenset[int] = frozenset()
    part: list[str] | None = field(default=None, repr=False)  # some lines, in place of the file's

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def cells(self) -> Array:
        """Trimmed text, shaped (rows, columns). Empty rows are left out, short ones padded."""
        return self._body[0]

    def without(self, rows: Bools) -> Table:
        """The table less the rows marked."""
        lines = self.left_out | frozenset(self._body[1][rows].tolist())
        return replace(self, left_out=lines) if rows.any() else self

    def with_decimal_mark(self, mark: str | None) -> Table:
        return replace(self, decimal_mark=mark)

    def parts(self) -> Iterator[Table]:
        """The same rows as one or more tables that are small enough to hold."""
        with _text(self.path, self.encoding) as file:
            above = len(list(islice(iter(file.readline, ""), self.lines_above)))
            lines = file.readlines(PART_CHARACTERS)
            while True:
                if "".join(lines).count('"') % 2:  # a cell of several lines must stay whole
                    for line in islice(file, HEAD_LINES):
                        lines.append(line)
                        if line.count('"') % 2:
                            break
                yield replace(self, lines_above=above, part=lines)
                above += len(lines)
                if not (lines := file.readlines(PART_CHARACTERS)):
                    return

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that the table has."""
        keys = [column_key(name) for name in self.names]
        return next((keys.index(key) for key in map(column_key, names) if key in keys), None)

    def texts(self, column: int | None) -> list[str]:
        """A column's cells; all empty if the column is None."""
        return [""] * len(self) if column is None else self.cells[:, column].tolist()

    def numbers(self, column: int | None) -> Floats:
        """A column as float64, with NaN where a value is missing or the column is None."""
        if column is None:
            return np.full(len(self), np.nan)
        return self._parsed(column, self.cells[:, column])

    def numbers_among_words(self, column: int) -> tuple[Floats, bool]:
        """As `numbers`, with NaN for words such as `Bad` and `#DIV/0!`; and whether any came."""
        try:
            return self.numbers(column), False
        except InputError:
            cells = self.cells[:, column]
            words = [cell for cell in set(cells.tolist()) if not re.match(r"(?!#).*\d", cell)]
            return self._parsed(column, np.where(np.isin(cells, words), "", cells)), True

    def _parsed(self, column: int, cells: Array) -> Floats:
        try:
            return parse_numbers(cells, self.cells[:HEAD_LINES], self.separator, self.decimal_mark)
        except NotANumberError as error:
            raise self.error(error.row, f"in column {self.names[column]!r}, {error}") from None

    @cached_property
    def plain_numbers(self) -> Floats | None:
        """A part that holds only plain numbers: several times faster than `numbers`."""
        try:
            with warnings.catch_warnings(action="ignore"):
                values = np.loadtxt(
                    self.part or [], delimiter=self.separator, comments=None, ndmin=2
                )
        except ValueError:
            return None
        if values.shape[1] != len(self.names) or not len(values) or self.decimal_mark == ",":
            return None
        if self.separator != ",":  # beside 999, 1.020 may be over a thousand
            whole, large = values == np.rint(values), abs(values) >= 100
            if (large.any(axis=0) & ~whole.all(axis=0) & (whole | ~large).all(axis=0)).any():
                return None
        return values

    def line(self, row: int) -> int:
        """The line of the file on which a row stands, counted from 1."""
        return int(self._body[1][row])

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line(row)}: {problem}")

    @cached_property
    def _body(self) -> tuple[Array, Ints]:
        text = np.dtypes.StringDType()
        cells = [np.empty((0, len(self.names)), text)]
        lines = [np.empty(0, int)]
        rows = self._rows()
        while batch := list(islice(rows, BATCH_ROWS)):
            block = np.strings.strip(np.array([row for _, row in batch], text))
            filled = (block != "").any(axis=1)
            cells.append(block[filled])
            lines.append(np.array([line for line, _ in batch])[filled])
        return np.concatenate(cells), np.concatenate(lines)

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        width, line = len(self.names), self.lines_above
        if self.part is None and self.path.stat().st_size > MAX_BYTES:
            raise InputError(f"{self.path}: may hold {MAX_BYTES // 2**30} GiB; split it")
        whole = self.part is None
        with _text(self.path, self.encoding) if whole else nullcontext(self.part or []) as file:
            body = islice(file, self.lines_above if whole else 0, None)
            reader = _reader(body, self.separator, self.quoted)
            try:
                for row in reader:
                    first, line = line + 1, self.lines_above + reader.line_num
                    if line > first and any(self._swallowed_rows(cell) for cell in row):
                        raise InputError(f"{self.path}, line {first}: a quote is never closed")
                    if line not in self.left_out:
                        yield line, row if len(row) == width else self._fit(row, line)
            except csv.Error as error:
                raise InputError(f"{self.path}: not a readable table ({error})") from None

    def _swallowed_rows(self, cell: str) -> bool:
        """Whether a cell's later lines look like rows of the table, and not like a remark."""
        enough = max(1, len(self.names) - 1)
        return any(line.count(self.separator) >= enough for line in cell.splitlines()[1:])

    def _fit(self, row: list[str], line: int) -> list[str]:
        width = len(self.names)
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"{self.path}, line {line}: {len(row)} cells under {width} columns; "
                f"put quotes around any value that holds {self.separator!r}"
            )
        return (row + [""] * width)[:width]


def read_table(
    path: Path, header: RowTest | None = None, *, named: bool = True, tabs_quote: bool = True
) -> Table:
    """Open a table, whatever its encoding and separator and whatever stands above it.

    The header is the first row that passes `header`; by default, the first that is as full as
    most rows. If not `named`, that row is the first of the data and columns are called 1, 2, ...
    Without `tabs_quote`, a quote in a tab-separated file is a character like any other.
    """
    encoding, lines = _head(path)
    if not tabs_quote:  # unless a script wrote the file, and quoted the text of every row
        worded = [line for line in lines if re.search(r"[^\W\d_]", line)]
        tabs_quote = len(worded) > 1 and all(re.search(r'\t"[^\t]*"\s', f"{x} ") for x in worded)
    quotes = {mark: tabs_quote or mark != "\t" for mark in SEPARATORS}
    found = [start for mark in quotes if (start := _find_header(lines, mark, quotes[mark], header))]
    if not found:
        raise NoHeaderError(f"{path}: no row of column names in its first {HEAD_LINES} lines")
    first_line, last_line, separator, row = min(found, key=lambda start: start[0])
    if len(row) > MAX_COLUMNS:
        raise InputError(f"{path}: more than {MAX_COLUMNS:,} columns")
    if named:
        return Table(path, encoding, separator, tuple(row), last_line, quotes[separator])
    width = max(len(line.split(separator)) for line in lines[first_line:])
    names = tuple(map(str, range(1, width + 1)))
    return Table(path, encoding, separator, names, first_line, quotes[separator])


def has_header(path: Path, header: RowTest) -> bool:
    try:
        return read_table(path, header) is not None
    except NoHeaderError:
        return False


def _head(path: Path) -> tuple[str, list[str]]:
    import chardet

    if path.suffix.lower() in WORKBOOKS:
        raise InputError(f"{path}: is a workbook; save its sheet as CSV")
    try:
        with path.open("rb") as file:
            sample = file.read(SAMPLE_BYTES)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(
        sample,
        encoding_era=era,
        max_bytes=SAMPLE_BYTES,
        prefer_superset=True,
        no_match_encoding=None,
    )
    if found["encoding"] is None:
        raise NoHeaderError(f"{path}: is not a text file")
    with _text(path, found["encoding"]) as text:
        return found["encoding"], list(islice(text, HEAD_LINES))


@contextmanager
def _text(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            yield file
    except UnicodeError as error:
        raise InputError(f"{path}: not readable text ({error}); save it in UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _reader(lines: Iterable[str], separator: str, quoted: bool) -> Reader:
    quote = '"' if quoted else None
    return csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True)


def _find_header(
    lines: list[str], separator: str, quoted: bool, header: RowTest | None
) -> tuple[int, int, str, list[str]] | None:
    """The numbers of lines before the header and up to its end, the separator, and its cells."""
    reader = _reader(lines, separator, quoted)
    rows, before = [], 0
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                rows.append((before, reader.line_num, separator, cells))
            before = reader.line_num
    except csv.Error:
        return None
    header = header or _as_full_as([row for *_, row in rows])
    return next((start for start in rows if header(start[-1])), None)


def _as_full_as(rows: list[list[str]]) -> RowTest:
    def filled(row: Sequence[str]) -> int:
        return sum(map(bool, row[1:]))  # the first column may be an index without a name

    usual = mode(map(filled, reversed(rows))) if rows else 0
    return lambda row: filled(row) >= usual > 0 and not row[0].startswith("# ")


_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")


def as_text(cell: str) -> str:
    """Guard a cell that a spreadsheet would run as a formula, with a leading apostrophe."""
    return f"'{cell}" if cell.lstrip("' ").startswith(_FORMULA_START) else cell


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell


def write_csv(file: TextIO, rows: Iterable[Iterable[object]], separator: str = ",") -> None:
    """Write rows in which text stays text. Pass numbers as numbers, and None for an empty cell."""
    csv.writer(file, delimiter=separator, lineterminator="\n").writerows(
        [as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
