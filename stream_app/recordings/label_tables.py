"""Tables of labels: manifests, Raven, Audacity, BirdNET, Kaleidoscope, crowsetta and our own."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from features.arrays import Floats
from stream_app.errors import InputError
from stream_app.model.inputs import Span
from stream_app.recordings import label_columns as known
from stream_app.recordings.label_columns import Columns, Measure
from stream_app.recordings.numbers import is_number
from stream_app.recordings.options import AS_STATED, ReadOptions
from stream_app.recordings.remarks import quoted
from stream_app.recordings.tables import NoHeaderError, Table, from_text, read_table

FILE_OFFSET = "File Offset (s)"
MIXED = "Mixed Channels"  # Raven's Channel cannot say that a detection was made in all at once
_NO_LABEL = ("NoID", "nocall")  # Kaleidoscope's and BirdNET's

# What a label's times count: seconds from the first sample, seconds as a player shows them (longer
# in a time-expanded file), samples, or seconds on a sensor table's own clock.
type Clock = Literal["true", "played", "samples", "own"]


@dataclass(frozen=True)
class Entry:
    """One label for one file, from a label table or a class folder. `channel` counts from 1."""

    path: Path
    span: Span
    group: str = ""
    fold: str = ""
    channel: int | None = None
    clock: Clock = "true"


@dataclass(frozen=True)
class LabelTable:
    """Entries by the file that the table names for them, or by "" where it names none.

    A label is empty where the table gives none. `guessed` is the column of labels if only
    elimination chose it.
    """

    path: Path
    kind: Literal["manifest", "raven", "audacity", "other"]
    entries: dict[str, list[Entry]]
    how: str
    by_model: bool = False
    guessed: str | None = None

    @property
    def is_timed(self) -> bool:
        return any(one.span.end_s is not None for some in self.entries.values() for one in some)

    @property
    def labels(self) -> set[str]:
        return {entry.span.label for some in self.entries.values() for entry in some} - {""}


def tidy_label(label: str) -> str:
    """Labels that look the same are the same, whichever system typed them."""
    visible = re.sub(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]", "", label)
    return " ".join(unicodedata.normalize("NFC", from_text(visible)).split())


def read_labels(path: Path, options: ReadOptions = AS_STATED) -> LabelTable | None:
    """A table with a header; None if the file is not one of labels."""
    try:
        table = read_table(path, lambda row: known.heads_labels(row, options.label_column))
    except NoHeaderError:
        return None
    table = table.with_decimal_mark(options.decimal_mark)
    columns = Columns(table, [c for c, name in enumerate(table.names) if not options.ignores(name)])
    is_raven, is_kaleidoscope, is_scored, has_path = (
        table.find(*names) is not None
        for names in (["Begin Time (s)"], ["IN FILE"], ["confidence"], ["path"])
    )
    is_ours = has_path and is_scored and table.find("top", "continues") is not None
    is_manifest = has_path and not (is_ours or is_raven)
    files = list(map(from_text, table.texts(columns.take(*known.FILE))))
    if is_kaleidoscope:
        folders = table.texts(columns.take("FOLDER"))
        files = [f"{a}/{b}" if a else b for a, b in zip(folders, files, strict=True)]
    starts, ends, measures = _times(table, columns, files)
    lows, highs = (_values(table, columns.measure(name)) for name in (known.LOW, known.HIGH))
    groups, folds = (table.texts(columns.take(name)) for name in ("group", "fold"))
    channels = _channels(table, columns, first=0 if is_kaleidoscope else 1)
    named, guessed = columns.labels(options.label_column, is_raven)
    if not measures:
        columns.refuse_times()
    clock: Clock = "played" if is_raven else "own" if is_ours else "true"
    clock = "samples" if measures and measures[0].in_samples else clock
    entries: dict[str, dict[Entry, None]] = {}  # a selection has one row for each open view
    cells = zip(table.texts(None), *map(table.texts, named), strict=True)
    for row, (file, names) in enumerate(zip(files, cells, strict=True)):
        label = "_".join(dict.fromkeys(name for name in names if name and name not in _NO_LABEL))
        if is_manifest and not (file and label):
            raise table.error(row, "the row needs both a path and a label")
        if "\0" in file:
            raise table.error(row, "the path holds a NUL character")
        span = _span(table, row, label, starts[row], ends[row], lows[row], highs[row], not file)
        # In a manifest `-a` is not `a`; but `-5` is a class, unless it was guarded as text.
        if is_manifest and (re.match(r"-\D", span.label) or re.match(r"'-\d", label)):
            span = replace(span, label=span.label[1:], absent=True)
        entry = Entry(path, span, _whole(groups[row]), _whole(folds[row]), channels[row], clock)
        entries.setdefault(file, {})[entry] = None
    how = [
        f"labels from {quoted([table.names[column] for column in named])}" if named else "",
        f"times from {quoted([table.names[one.column] for one in measures])}" if measures else "",
        f"left out: {quoted(columns.left)}" if columns.left else "",
    ]
    return LabelTable(
        path,
        "raven" if is_raven else "manifest" if is_manifest else "other",
        {file: list(unique) for file, unique in entries.items()} or {"": []},
        "; ".join(filter(None, how)) or "no labels",
        by_model=(is_scored and not is_raven) or table.find("AUTO ID") in named,
        guessed=table.names[named[0]] if guessed and named else None,
    )


def read_audacity(path: Path) -> LabelTable | None:
    """None if the file is not a list of start, end, label and perhaps a confidence."""
    try:
        read_table(path, lambda row: _numbers_in(row) == 2, tabs_quote=False)
        table = read_table(path, lambda row: _numbers_in(row) > 0, named=False, tabs_quote=False)
        above = read_table(path, tabs_quote=False)
    except NoHeaderError:
        return None
    if above.lines_above == table.lines_above and not known.START.match(above.names[0].lower()):
        return None
    is_band = table.cells[:, 0] == "\\"  # the frequencies of the label above
    bands, labelled = table.without(~is_band), table.without(is_band)
    hertz = np.full((len(labelled) + 1, 2), np.nan)
    if len(bands):
        hertz[np.cumsum(~is_band)[is_band]] = np.c_[
            bands.numbers(1), bands.numbers(bands.find("3"))
        ]
    numbers = np.c_[labelled.numbers(0), labelled.numbers(1), hertz[1:]].tolist()
    entries = [
        Entry(path, _span(labelled, row, label, start, end, low, high, True), clock="played")
        for row, label in enumerate(labelled.texts(labelled.find("3")))
        for start, end, low, high in [numbers[row]]
    ]
    return LabelTable(path, "audacity", {"": entries}, "Audacity labels")


def _numbers_in(row: Sequence[str]) -> int:
    """How many of the two times are numbers, if the row is shaped like a label."""
    scored = len(row) > 3 and is_number(row[3]) and not is_number(row[2])
    return sum(map(is_number, row[:2])) if len(row) > 1 and not any(row[3 + scored :]) else 0


def _times(
    table: Table, columns: Columns, files: list[str]
) -> tuple[Floats, Floats, list[Measure]]:
    """Each row's start and end in its own file, and the columns that they come from."""
    start = columns.measure(known.START)
    if not start and any(map(known.DURATION.fullmatch, map(str.lower, columns.left))):
        start = None if (column := columns.take("offset")) is None else Measure(column, "")
    end = columns.measure(known.END)
    length = columns.measure(known.DURATION) if start and not end else None
    starts = _values(table, start)
    ends = starts + _values(table, length) if length else _values(table, end)
    offset = columns.take(FILE_OFFSET)
    offsets = table.numbers(offset)
    if offset is not None and any(files):
        # Raven rounds the offset, so in a sequence's first file the begin time is more exact.
        shifted = ~(abs(offsets - starts) < 1e-3)
        ends[shifted] += offsets[shifted] - starts[shifted]
        starts[shifted] = offsets[shifted]
    elif (abs(offsets - starts) > 0.01).any() or (
        len(set(files)) > 1 and table.find("Begin Time (s)") is not None
    ):
        raise InputError(
            f"{table.path}: covers several files, so it needs the columns 'Begin File' and "
            f"{FILE_OFFSET!r}; add them in Raven under Choose Measurements"
        )
    return starts, ends, [measure for measure in (start, end, length) if measure]


def _values(table: Table, measure: Measure | None) -> Floats:
    if measure is None:
        return table.numbers(None)
    clocks = [
        re.fullmatch(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)|", cell)
        for cell in table.texts(measure.column)
    ]
    if not all(clocks):
        return table.numbers(measure.column) * measure.scale
    return np.array(
        [
            3600 * int(time[1] or 0) + 60 * int(time[2]) + float(time[3].replace(",", "."))
            if time and time[0]
            else np.nan
            for time in clocks
        ]
    )


def _channels(table: Table, columns: Columns, first: int) -> list[int | None]:
    mixed, column = table.texts(columns.take(MIXED)), columns.take("Channel")
    numbers = (table.numbers(column) + 1 - first).tolist()
    for row, number in enumerate(numbers):
        if not (math.isnan(number) or (number >= 1 and number.is_integer())):
            raise table.error(
                row, f"channels count from {first}; correct it or use --ignore-column"
            )
    return [None if m or math.isnan(n) else int(n) for m, n in zip(mixed, numbers, strict=True)]


def _span(
    table: Table,
    row: int,
    label: str,
    start: float,
    end: float,
    low: float,
    high: float,
    timed: bool,
) -> Span:
    if low > high >= 0:
        raise table.error(row, f"a label cannot reach from {low:g} Hz up to {high:g} Hz")
    # Audacity writes -1 for a frequency that was not chosen.
    band = (float(low), float(high)) if 0 <= low < high < math.inf else (None, None)
    if math.isnan(start) and math.isnan(end) and not timed:
        return Span(tidy_label(label), None, None, *band)
    if not (math.isfinite(start) and math.isfinite(end)):
        raise table.error(row, "the row needs both a start and an end; call them start_s and end_s")
    if not 0 <= start <= end:
        raise table.error(row, f"a label cannot run from {start:g} s to {end:g} s")
    return Span(tidy_label(label), float(start), float(end), *band)


def _whole(cell: str) -> str:
    """Fold `1.0` is fold `1`."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", cell)
