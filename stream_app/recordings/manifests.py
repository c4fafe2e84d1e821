"""Manifests: a table of `path,label`, and optionally `start_s,end_s`, `group` and `fold`."""

import math
import os
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from stream_app.model.inputs import Span
from stream_app.recordings.tables import Table, from_text, has_columns, read_table

MANIFEST_NAME = "manifest.csv"


@dataclass(frozen=True)
class Entry:
    """One label for one file, from a manifest, a label table or a class folder."""

    path: Path
    span: Span
    group: str = ""
    fold: str = ""


def plain_name(name: str) -> str:
    """A name without the differences of case and Unicode form that file systems disagree on."""
    return unicodedata.normalize("NFC", name).casefold()


def tidy_label(label: str) -> str:
    """Labels that look the same are the same, whichever system typed them."""
    visible = re.sub(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]", "", label)
    return " ".join(unicodedata.normalize("NFC", from_text(visible)).split())


def read_manifest(path: Path) -> list[Entry]:
    table = read_table(path, has_columns("path", "label"))
    paths, labels, groups, folds = (
        table.texts(table.find(name)) for name in ("path", "label", "group", "fold")
    )
    starts = table.numbers(table.find("start_s", "start")).tolist()
    ends = table.numbers(table.find("end_s", "end")).tolist()
    listing = cache(_by_plain_name)
    locate = cache(lambda written: _locate(path.parent, from_text(written), listing))
    entries = []
    for row, (written, label) in enumerate(zip(paths, labels, strict=True)):
        if not written or not label:
            raise table.error(row, "the row needs both a path and a label")
        if "\0" in written:
            raise table.error(row, "the path holds a NUL character")
        span = Span(tidy_label(label))
        if not (math.isnan(starts[row]) and math.isnan(ends[row])):
            span = timed_span(table, row, label, starts[row], ends[row])
        entries.append(Entry(locate(written), span, _whole(groups[row]), _whole(folds[row])))
    return entries


def timed_span(table: Table, row: int, label: str, start_s: float, end_s: float) -> Span:
    if not (math.isfinite(start_s) and math.isfinite(end_s)):
        raise table.error(row, "the row needs both a start and an end, in seconds")
    if not 0 <= start_s <= end_s:
        raise table.error(row, f"a label cannot run from {start_s:g} s to {end_s:g} s")
    return Span(tidy_label(label), start_s, end_s)


def _whole(cell: str) -> str:
    """Fold `1.0` is fold `1`."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", cell)


def _locate(folder: Path, written: str, listing: Callable[[Path], dict[str, list[str]]]) -> Path:
    """The file meant, also by a manifest written where case or the kind of slash do not matter."""
    if os.path.lexists(folder / written):
        return folder / written
    path = folder
    for part in Path(written.replace("\\", "/")).parts:
        if not os.path.lexists(path / part):
            alike = listing(path).get(plain_name(part), [])
            if len(alike) != 1:
                return folder / written
            part = alike[0]
        path /= part
    return path


def _by_plain_name(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    with suppress(OSError):
        for path in folder.iterdir():
            names.setdefault(plain_name(path.name), []).append(path.name)
    return names
