"""The labels in a folder: class folders, and label tables beside the recordings."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import filterfalse, takewhile
from pathlib import Path, PureWindowsPath

from stream_app.errors import InputError
from stream_app.model.inputs import Span, is_background
from stream_app.recordings.clips import original_name
from stream_app.recordings.label_columns import heads_selections
from stream_app.recordings.label_tables import (
    Entry,
    LabelTable,
    read_audacity,
    read_labels,
    tidy_label,
)
from stream_app.recordings.manifests import plain_name
from stream_app.recordings.options import ReadOptions
from stream_app.recordings.remarks import Account
from stream_app.recordings.sources import RESULTS_INFIX, is_audio, is_table, recordings_among, walk
from stream_app.recordings.tables import has_header

UNLABELLED = Span("")  # of a sensor table, whose labels may be in a column of its own
_STRAY = "being neither labels nor a recording"
_TABLE_ENDING = re.compile(r"[-_ ]+(labels?|selections?|annotations?|raven|audacity|table)\b.*")


def folder_entries(
    folder: Path, options: ReadOptions, account: Account, only: Path | None = None
) -> list[Entry]:
    """The labels of the recordings below `folder`; or `only` those in one table or of one file."""
    files = list(walk(folder))
    recordings = recordings_among(files, options=options)
    finder = _Finder(recordings, anywhere=only is not None and is_table(only))
    classes, known = _ClassFolders(folder, recordings), set(recordings)
    strays = [path for path in files if known.isdisjoint([path, path.parent])]
    others = list(filter(is_table, strays))
    if only is not None:
        others = [only] if is_table(only) else [path for path in others if path.parent == folder]
    tables = [
        table
        for path in others
        if (table := _label_table(path, options, finder, account, given=path == only))
    ]
    marked: dict[Path, list[Entry]] = defaultdict(list)
    for table in sorted(tables, key=_is_results):
        path, labelled = table.path, set(marked)
        by_folder = not classes.names.isdisjoint(map(plain_name, table.labels))
        is_list = table.kind in ("manifest", "other") and not table.is_timed
        outranked = len(classes.names) > 1 if is_list else table.by_model and by_folder
        if outranked and only != path and RESULTS_INFIX not in path.name:
            account.note(path, "left out in favour of the class folders; give it as DATA to use it")
            continue
        for recording, entries in finder.pair(table, account if only in (None, path) else None):
            if _is_results(table):
                if recording in labelled:
                    continue  # the user's own table outranks what a model found
                account.note(path, "these results of a model are taken as checked labels")
            account.read(path, table.how)
            if table.guessed and classes.holds(recording) and not by_folder and only is None:
                raise InputError(
                    f"{path}: either its column {table.guessed!r} or its folder names the class; "
                    "say which with --label-column or --ignore-column"
                )
            entries = _labelled(table, entries, classes.spans(recording), account)
            marked[recording] += [replace(entry, path=recording) for entry in entries]
    found = [entry for entries in marked.values() for entry in entries]
    if only is not None:
        return [entry for entry in found if is_table(only) or entry.path == only]
    for path in filterfalse(is_table, strays):
        account.read(path, f"left out, {_STRAY}")
    for path in sorted(folder.glob("[!._]*/")):
        if not any(walk(path)):
            account.read(path, "left out, being empty")
    return found + _by_class_folder(classes, recordings, marked, account)


def _is_results(table: LabelTable) -> bool:
    return table.by_model or RESULTS_INFIX in table.path.name


def _label_table(
    path: Path, options: ReadOptions, finder: _Finder, account: Account, given: bool
) -> LabelTable | None:
    why = _STRAY
    try:
        if table := read_labels(path, options) or read_audacity(path):
            return table
    except InputError as error:
        # A faulty file is a stray unless its header or its name shows it to be labels.
        if given or finder.beside(path, alone=True) or has_header(path, heads_selections):
            raise
        why = f"not being usable as labels ({str(error).removeprefix(str(path)).lstrip(',: ')})"
    account.read(path, f"left out, {why}")
    return None


class _ClassFolders:
    """The folders directly below the data's: `a`, `-a` for what is not `a`, and `a,b` for both."""

    def __init__(self, root: Path, recordings: list[Path]) -> None:
        self._root = root
        self._folders = {plain_name(self._name(path)) for path in recordings if self.holds(path)}
        inside = filter(self.holds, recordings)
        self.names = {plain_name(span.label) for path in inside for span in self.spans(path)}

    def holds(self, recording: Path) -> bool:
        inside = recording.is_relative_to(self._root)
        depth = len(recording.relative_to(self._root).parts) if inside else 0
        return depth > 1 or (depth == 1 and recording.is_dir())

    def spans(self, recording: Path) -> list[Span]:
        name = self._name(recording)
        parts = [part.strip() for part in name.split(",")]
        # `Warbler, Yellow` is one class, unless the other folders show it to be two.
        if not all(parts) or (", " in name and not self._folders >= set(map(plain_name, parts))):
            parts = [name]
        # `-10` beside `10` and `-5` is more likely a level than a negative.
        absent = [bool(re.match(r"-\D", part)) for part in parts]
        return [
            Span(tidy_label(original_name(part[minus:])), absent=minus)
            for part, minus in zip(parts, absent, strict=True)
        ]

    def _name(self, recording: Path) -> str:
        if self.holds(recording):
            return recording.relative_to(self._root).parts[0]
        return self._root.resolve().name


def _labelled(
    table: LabelTable, entries: list[Entry], of_folder: list[Span], account: Account
) -> list[Entry]:
    if entries and not table.labels and not table.by_model:
        account.note(table.path, "has no labels, so its selections take the folder's class")
        return [
            replace(entry, span=replace(entry.span, label=span.label, absent=span.absent))
            for entry in entries
            for span in of_folder
        ]
    if not all(entry.span.label for entry in entries):
        account.note(table.path, "selections without a label are left out")
    return [entry for entry in entries if entry.span.label]


def _by_class_folder(
    classes: _ClassFolders,
    recordings: list[Path],
    marked: dict[Path, list[Entry]],
    account: Account,
) -> list[Entry]:
    """Label the recordings without a table, unless the tables show the folders to be sites."""
    named_after_class = [
        plain_name(label) in {plain_name(span.label) for span in classes.spans(path)}
        for path in filter(classes.holds, marked)
        for label in {entry.span.label for entry in marked[path]}
        if not is_background(label)
    ]
    sites = bool(named_after_class) and not any(named_after_class)
    entries = []
    for path in recordings:
        if path in marked:
            if not marked[path]:
                account.note(path, "left out, because its table marks nothing")
            continue
        spans = classes.spans(path)
        unreported = all(span.absent or is_background(span.label) for span in spans)
        if classes.holds(path) and (not sites or unreported):
            entries += [Entry(path, span) for span in spans]
        elif not is_audio(path):
            entries.append(Entry(path, UNLABELLED))
        else:
            account.note(path, "left out, having neither a label table nor a class folder")
    return entries


class _Finder:
    """Finds the recording that a table means, although its paths come from another computer."""

    def __init__(self, recordings: list[Path], anywhere: bool) -> None:
        """If `anywhere`, a path that exists is believed even where it leads out of the folder."""
        self._anywhere = anywhere
        self._by_real = {os.path.realpath(path): path for path in recordings}
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_folder: dict[Path, list[Path]] = defaultdict(list)
        for path in recordings:
            self._by_stem[plain_name(path.stem)].append(path)
            self._by_folder[path.parent].append(path)

    def pair(
        self, table: LabelTable, account: Account | None
    ) -> Iterator[tuple[Path, list[Entry]]]:
        for written, entries in table.entries.items():
            recording = self._named(written, table.path) if written else None
            if recording is None and len(table.entries) == 1:
                recording = self.beside(table.path, alone=not written)
            if recording is not None:
                yield recording, entries
            elif entries and account and written:
                account.skip(
                    f"{table.path}: found no {PureWindowsPath(written).name} for its labels"
                )
            elif entries and account:  # it may be any list of numbers, and so is no fault
                account.note(table.path, "found no recording of the same name for its labels")

    def _named(self, written: str, table: Path) -> Path | None:
        for folder in (table.parent, Path()) if "/" in written else ():
            real = os.path.realpath(folder / written)
            if real in self._by_real or (self._anywhere and os.path.lexists(real)):
                return self._by_real.get(real, Path(real))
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
        if len(wanted.parts) > 1 and not wanted.anchor:  # `b/1.wav` is not a missing `a/1.wav`
            ranked = [path for path in ranked if likeness(path)[0] or path.parent == table.parent]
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
