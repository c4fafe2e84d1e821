"""Manifests, whose paths count from their own folder."""

import os
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from stream_app.errors import InputError
from stream_app.recordings.label_tables import Entry, LabelTable, read_labels

MANIFEST_NAME = "manifest.csv"


def plain_name(name: str) -> str:
    """A name without the differences of case and Unicode form that file systems disagree on."""
    return unicodedata.normalize("NFC", name).casefold()


def read_manifest(path: Path) -> list[Entry]:
    if not (table := read_labels(path)):
        raise InputError(f"{path}: needs the columns path and label")
    return located(table)


def located(manifest: LabelTable) -> list[Entry]:
    listing = cache(_by_plain_name)
    return [
        replace(entry, path=path)
        for written, entries in manifest.entries.items()
        for path in [_locate(manifest.path.parent, written, listing)]
        for entry in entries
    ]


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
