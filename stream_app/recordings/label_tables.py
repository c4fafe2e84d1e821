"""Raven selection tables and Audacity label files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stream_app.errors import InputError
from stream_app.model.inputs import Span
from stream_app.recordings.manifests import timed_span
from stream_app.recordings.numbers import is_number
from stream_app.recordings.tables import NoHeaderError, Table, column_key, has_columns, read_table

BEGIN, END, OFFSET = "Begin Time (s)", "End Time (s)", "File Offset (s)"
LABEL_COLUMNS = frozenset(
    {"annotation", "annotations", "species", "commonname", "scientificname", "speciescode"}
    | {"class", "tag", "tags", "label"}
)
# Raven's own columns, its measurements (which end in a unit), and remarks.
_NOT_A_LABEL = re.compile(
    r"selection|view|channel|(begin|end) .*|.*\(.*\)|notes?|comments?|remarks?|confidence|score|",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class LabelTable:
    """Spans by the file that the table names for them, or by "" where it names none.

    A span's label is empty where the table gives none.
    """

    path: Path
    spans: dict[str, list[Span]]

    @property
    def has_labels(self) -> bool:
        return any(span.label for spans in self.spans.values() for span in spans)


def read_raven(path: Path, label_column: str | None = None) -> LabelTable | None:
    """None if the file is not a Raven table."""
    try:
        return _raven(read_table(path, has_columns(BEGIN, END)), label_column)
    except NoHeaderError:
        return None


def read_audacity(path: Path) -> LabelTable | None:
    """None if the file is not a list of start, end and label."""
    try:
        read_table(path, lambda row: _numbers_in(row) == 2)
        table = read_table(path, lambda row: _numbers_in(row) > 0, named=False)
        above = read_table(path)
    except NoHeaderError:
        return None
    has_header = above.lines_above == table.lines_above
    if has_header and not column_key(above.names[0]).startswith(("start", "begin")):
        return None
    table = table.without(table.cells[:, 0] == "\\")  # the frequencies of the label above
    labels = table.texts(table.find("3"))
    rows = enumerate(zip(labels, table.numbers(0).tolist(), table.numbers(1).tolist(), strict=True))
    return LabelTable(table.path, {"": [timed_span(table, row, *cells) for row, cells in rows]})


def _numbers_in(row: Sequence[str]) -> int:
    """How many of the two times are numbers, if the row is shaped like a label."""
    return sum(map(is_number, row[:2])) if len(row) > 1 and not any(row[3:]) else 0


def _raven(table: Table, label_column: str | None) -> LabelTable:
    starts, ends = table.numbers(table.find(BEGIN)), table.numbers(table.find(END))
    files = table.texts(table.find("Begin Path", "Begin File"))
    if (offset := table.find(OFFSET)) is not None and any(files):
        offsets = table.numbers(offset)
        # Raven rounds the offset, so in a sequence's first file the begin time is more exact.
        shifted = ~(abs(offsets - starts) < 1e-3)
        ends[shifted] += offsets[shifted] - starts[shifted]
        starts[shifted] = offsets[shifted]
    elif len(set(files)) > 1 or (offset is not None and _runs_on(table, offset)):
        raise InputError(
            f"{table.path}: covers several files, so it needs the columns 'Begin File' and "
            f"{OFFSET!r}; add them in Raven under Choose Measurements"
        )
    labels = table.texts(_label_column(table, label_column))
    spans: dict[str, dict[Span, None]] = {}  # a selection has one row for each open view
    for row, cells in enumerate(zip(labels, starts.tolist(), ends.tolist(), strict=True)):
        spans.setdefault(files[row], {})[timed_span(table, row, *cells)] = None
    return LabelTable(
        table.path, {file: list(unique) for file, unique in spans.items()} or {"": []}
    )


def _runs_on(table: Table, offset: int) -> bool:
    return bool((abs(table.numbers(offset) - table.numbers(table.find(BEGIN))) > 0.01).any())


def _label_column(table: Table, chosen: str | None) -> int | None:
    filled = [column for column in range(len(table.names)) if any(table.texts(column))]
    possible = [column for column in filled if not _NOT_A_LABEL.fullmatch(table.names[column])]
    if chosen is not None:
        column = table.find(chosen)
        if column is None and len(table):
            raise _choose(table, f"has no column {chosen!r}", possible)
        return column
    usual = [column for column in filled if column_key(table.names[column]) in LABEL_COLUMNS]
    worded = [column for column in possible if not all(map(_is_measure, table.texts(column)))]
    candidates = usual or worded
    if len({tuple(table.texts(column)) for column in candidates}) > 1:
        raise _choose(table, "more than one column could hold the labels", candidates)
    return candidates[0] if candidates else None


def _is_measure(cell: str) -> bool:
    return not cell or (is_number(cell) and not cell.isdigit())


def _choose(table: Table, problem: str, columns: list[int]) -> InputError:
    names = ", ".join(repr(table.names[column]) for column in columns) or "none that can be seen"
    return InputError(f"{table.path}: {problem}; choose with --label-column from: {names}")
