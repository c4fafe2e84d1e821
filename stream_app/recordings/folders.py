"""The labels in a folder: class folders, and Raven or Audacity tables beside the recordings."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from stream_app.errors import InputError
from stream_app.model.inputs import Span, is_background
from stream_app.recordings.clips import original_name
from stream_app.recordings.label_tables import LabelTable, read_audacity, read_raven
from stream_app.recordings.manifests import Entry, plain_name, tidy_label
from stream_app.recordings.sources import RESULTS_INFIX, is_table, recordings_among, walk

Tell = Callable[[str], None]
_TABLE_ENDING = re.compile(r"[-_ ]+(labels?|selections?|annotations?|raven|audacity|table)\b.*")


def folder_entries(
    folder: Path, label_column: str | None, warn: Tell, note: Tell, only: Path | None = None
) -> list[Entry]:
    """The labels of the recordings below `folder`; or `only` those in one table or of one file."""
    files = list(walk(folder))
    recordings = recordings_among(files)
    finder = _Finder(recordings)
    others = sorted(set(filter(is_table, files)) - set(recordings))
    if only is not None:
        others = [only] if is_table(only) else [path for path in others if path.parent == folder]
    marked: dict[Path, list[Span]] = defaultdict(list)
    for path in sorted(others, key=lambda path: RESULTS_INFIX in path.name):
        if table := _label_table(path, label_column, finder):
            # A table that names no file may be any list of numbers, and so no fault.
            tell = note if "" in table.spans else warn
            missing = tell if only in (None, path) else lambda _: None
            for recording, spans in finder.pair(table, missing):
                if RESULTS_INFIX in path.name:
                    if recording in marked:
                        continue  # the user's own table outranks what a model found
                    note(f"{path}: these results of `classify` are taken as checked labels")
                marked[recording] += _labelled(table, spans, _class_of(recording, folder), note)
    entries = [Entry(path, span) for path, spans in marked.items() for span in spans]
    if only is not None:
        return [entry for entry in entries if is_table(only) or entry.path == only]
    return entries + _by_class_folder(folder, recordings, marked, note)


def _label_table(path: Path, label_column: str | None, finder: _Finder) -> LabelTable | None:
    if raven := read_raven(path, label_column):
        return raven
    try:
        return read_audacity(path)
    except InputError:
        # With no header to know it by, a faulty file is a stray unless a recording has its name.
        if finder.beside(path, alone=True):
            raise
        return None


def _class_of(recording: Path, folder: Path) -> str:
    """The class that a recording's place implies: its folder directly below `folder`."""
    parts = recording.relative_to(folder).parts
    return tidy_label(original_name(parts[0] if len(parts) > 1 else folder.resolve().name))


def _labelled(table: LabelTable, spans: list[Span], folder_class: str, note: Tell) -> list[Span]:
    if spans and not table.has_labels:
        note(f"{table.path}: has no labels, so its selections are taken as {folder_class!r}")
        return [replace(span, label=folder_class) for span in spans]
    if blank := sum(not span.label for span in spans):
        note(f"{table.path}: selections without a label are left out ({blank})")
    return [span for span in spans if span.label]


def _by_class_folder(
    folder: Path, recordings: list[Path], marked: dict[Path, list[Span]], note: Tell
) -> list[Entry]:
    """Label the recordings without a table, unless the tables show the folders to be sites."""
    named_after_class = [
        plain_name(span.label) == plain_name(_class_of(path, folder))
        for path, spans in marked.items()
        for span in spans
        if path.parent != folder and not is_background(span.label)
    ]
    sites = bool(named_after_class) and not any(named_after_class)
    entries, unlabelled = [], []
    for path in recordings:
        if path in marked:
            continue
        label = _class_of(path, folder)
        if path.is_dir() or (path.parent != folder and (not sites or is_background(label))):
            entries.append(Entry(path, Span(label)))
        else:
            unlabelled.append(path)
    if unlabelled and (entries or marked):
        more = f" and {len(unlabelled) - 1} more" if len(unlabelled) > 1 else ""
        note(f"{unlabelled[0]}{more}: left out, having neither a label table nor a class folder")
    return entries


class _Finder:
    """Finds the recording that a table means, although its paths come from another computer."""

    def __init__(self, recordings: list[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_folder: dict[Path, list[Path]] = defaultdict(list)
        for path in recordings:
            self._by_stem[plain_name(path.stem)].append(path)
            self._by_folder[path.parent].append(path)

    def pair(self, table: LabelTable, missing: Tell) -> Iterator[tuple[Path, list[Span]]]:
        for written, spans in table.spans.items():
            recording = self._named(written, table.path) if written else None
            if recording is None and len(table.spans) == 1:
                recording = self.beside(table.path, alone=not written)
            if recording is not None:
                yield recording, spans
            elif spans:
                wanted = PureWindowsPath(written).name or "recording of the same name"
                missing(f"{table.path}: found no {wanted} for its labels")

    def _named(self, written: str, table: Path) -> Path | None:
        wanted = PureWindowsPath(plain_name(written))  # takes either kind of slash

        def likeness(path: Path) -> tuple[int, int, bool]:
            folders = [plain_name(part) for part in reversed(path.absolute().parent.parts)]
            return (
                _shared(folders, list(reversed(wanted.parent.parts))),
                _shared(list(path.parent.parts), list(table.parent.parts))
                + (path.parent == table.parent),
                plain_name(path.name) == wanted.name,
            )

        ranked = sorted(self._by_stem.get(wanted.stem, []), key=likeness, reverse=True)
        if len(ranked) > 1 and likeness(ranked[0]) == likeness(ranked[1]):
            raise InputError(
                f"{table}: could belong to {ranked[0]} or {ranked[1]}; put it beside its recording"
            )
        return ranked[0] if ranked else None

    def beside(self, table: Path, alone: bool) -> Path | None:
        """`rec.wav` for `rec.txt`, `rec_labels.txt` or `rec.Table.1.selections.txt`."""
        name = plain_name(table.name)
        while "." in name:
            name, _, suffix = name.rpartition(".")
            for stem in (name, _TABLE_ENDING.sub("", name)):
                if stem in self._by_stem:
                    return self._named(f"{stem}.{suffix}", table)
        neighbours = self._by_folder.get(table.parent, [])
        if alone and len(neighbours) == 1 and re.match(r"labels?( track)?\b", name):
            return neighbours[0]
        return None


def _shared(one: list[str], other: list[str]) -> int:
    return len(list(takewhile(bool, map(str.__eq__, one, other, strict=False))))
