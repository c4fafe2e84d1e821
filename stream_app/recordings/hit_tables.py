"""Reading back what `classify` and `find` wrote, in any of their formats, as detections."""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from stream_app.errors import InputError
from stream_app.model.inputs import is_background
from stream_app.model.results import MESSAGE_VERSION, UNKNOWN, Detection, Record
from stream_app.recordings.label_tables import FILE_OFFSET, MIXED, Clock, read_audacity
from stream_app.recordings.sources import RESULTS_INFIX
from stream_app.recordings.tables import NoHeaderError, Table, from_text, has_columns, read_table

LONGEST_HIT_S = 10.0  # windows that follow each other are joined up to what is quick to judge
BEGIN, END = "Begin Time (s)", "End Time (s)"
_HEADERS = (("path", "start_s", "end_s", "label"), (BEGIN, END), ("Start (s)", "End (s)", "File"))


class _Row(Detection, frozen=True, kw_only=True, omit_defaults=False):
    """A detection or, if it has `present`, the result of a window or a file."""

    path: str
    continues: bool = False
    profile: dict[str, dict[str, float]] = msgspec.field(default_factory=dict)
    template: dict[str, dict[str, float]] = msgspec.field(default_factory=dict)
    present: dict[str, float] | None = None


def read_hits(path: Path, name: Path) -> tuple[list[Detection], Clock]:
    """`name` is the path within a folder of results. For Audacity, `a/b.txt` is of `a/b.*`."""
    with path.open("rb") as file:
        head = file.read(64).removeprefix(b"\xef\xbb\xbf").lstrip()
    if not head or head.startswith(b"{"):
        return list(_join_windows(_json_rows(path))), "own"
    try:
        table = read_table(path, lambda row: any(has_columns(*names)(row) for names in _HEADERS))
    except NoHeaderError:
        stem = name.with_suffix("").as_posix().removesuffix(RESULTS_INFIX)
        return _audacity_rows(path, f"{stem}.*"), "played"
    hits = list(_join_windows(_table_rows(table)))
    if table.find(BEGIN) is not None:
        return hits, "played"
    return hits, "true" if table.find("path") is None else "own"


def _json_rows(path: Path) -> Iterator[_Row]:
    decoder = msgspec.json.Decoder(_Row)
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield _checked(decoder.decode(line.decode("utf-8-sig")))
            except (ValueError, RecursionError) as error:
                problem = f"not a result of `classify` or `find` ({error})"
                raise InputError(f"{path}, line {number}: {problem}") from None


def _checked[R: Record](row: R) -> R:
    if not (row.path and row.label):
        raise ValueError("it needs a recording and a class")
    if not -1e11 < row.start_s <= row.end_s < 1e11:
        raise ValueError("it needs a start and an end, in seconds")
    return row


def _table_rows(table: Table) -> Iterator[_Row]:
    def texts(*names: str) -> list[str]:
        return list(map(from_text, table.texts(table.find(*names))))

    def numbers(*names: str) -> list[Any]:
        return [None if math.isnan(x) else x for x in table.numbers(table.find(*names)).tolist()]

    begins = table.numbers(table.find("start_s", BEGIN))
    starts = table.numbers(table.find(FILE_OFFSET, "start_s", BEGIN))
    lengths = table.numbers(table.find("end_s", END)) - begins
    names = zip(texts("label", "Annotation", "Scientific name"), texts("Common name"), strict=True)
    # Older Raven tables say 1 for all channels mixed, so only those that tell are believed.
    is_told = table.find(BEGIN) is None or table.find(MIXED) is not None
    channels = zip(numbers(*["channel"] * is_told), texts(MIXED), strict=True)
    columns: dict[str, list[Any]] = {
        "path": texts("path", "Begin Path", "Begin File", "File"),
        "start_s": starts.tolist(),
        "end_s": (starts + lengths).round(6).tolist(),
        "label": [name if common in ("", name) else f"{name}_{common}" for name, common in names],
        "confidence": [value or 0.0 for value in numbers("confidence", "score")],
        "continues": [text.lower() == "true" for text in texts("continues")],
        "low_hz": numbers("low_hz", "Low Freq (Hz)"),
        "high_hz": numbers("high_hz", "High Freq (Hz)"),
        "channel": [None if is_mixed else number and int(number) for number, is_mixed in channels],
        "departure": numbers("departure"),
        **{
            name: [tuple(filter(None, text.split("|"))) for text in texts(name)]
            for name in ("missing", "departing")
        },
    }
    if table.find("present") is not None:
        heard = [list(filter(None, text.split("|"))) for text in texts("present")]
        degrees = {name: numbers(f"membership:{name}") for name in set().union(*heard)}
        columns["present"] = [
            {name: degrees[name][row] or 0.0 for name in names}
            | ({label: columns["confidence"][row]} if label in names else {})
            for row, (names, label) in enumerate(zip(heard, columns["label"], strict=True))
        ]
    for row, (time, *cells) in enumerate(
        zip(texts("start", "Start (UTC)"), *columns.values(), strict=True)
    ):
        fields = dict(zip(columns, cells, strict=True))
        try:
            hit = _checked(_Row(version=MESSAGE_VERSION, model="", **fields))
        except ValueError as error:
            raise table.error(row, str(error)) from None
        yield _timed(hit, time) if time else hit


def _timed(hit: _Row, text: str) -> _Row:
    """The clock only adorns a hit, so one that a spreadsheet has rewritten is done without."""
    try:
        start = datetime.fromisoformat(text)
        end = start + timedelta(seconds=hit.end_s - hit.start_s)
    except ValueError, OverflowError:
        return hit
    return replace(hit, start=start, end=end) if start.tzinfo else hit


def _audacity_rows(path: Path, recording: str) -> list[Detection]:
    if (table := read_audacity(path)) is None or not table.labels:
        raise InputError(f"{path}: is not a file of results from `classify` or `find`")
    fixed: dict[str, Any] = {"version": MESSAGE_VERSION, "model": "", "confidence": 0.0}
    taken = ("label", "start_s", "end_s", "low_hz", "high_hz")
    return [
        _Row(path=recording, **fixed, **{name: getattr(entry.span, name) for name in taken})
        for entry in table.entries[""]
        if entry.span.label
    ]


def _join_windows(rows: Iterable[_Row]) -> Iterator[Detection]:
    """Detections as they are; of windows, one hit for each stretch in which a class is present."""
    growing: dict[tuple[str, int | None, str], _Row] = {}
    for row in rows:
        if row.present is None:
            yield row
            continue
        present = {name: degree for name, degree in row.present.items() if not is_background(name)}
        if row.label == UNKNOWN and (row.departure or 0) >= 1:
            present[UNKNOWN] = row.confidence  # an alarm
        for name, confidence in present.items():
            hit = replace(row, label=name, confidence=confidence, present=None)
            if (before := growing.get((row.path, row.channel, name))) is not None:
                if (
                    before.start_s <= row.start_s <= before.end_s
                    and row.end_s - before.start_s <= LONGEST_HIT_S
                ):
                    surest = max(confidence, before.confidence)
                    hit = replace(before, end_s=row.end_s, end=row.end, confidence=surest)
                else:
                    yield before
            growing[row.path, row.channel, name] = hit
    yield from growing.values()
