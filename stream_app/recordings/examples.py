"""Training data, from any mix of class folders, manifests and label tables."""

import os
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import tzinfo
from functools import cache
from pathlib import Path

import numpy as np

from stream_app.errors import InputError
from stream_app.model.inputs import Example, Span
from stream_app.recordings.audio import AudioFile
from stream_app.recordings.clips import origin_of
from stream_app.recordings.folders import Tell, folder_entries
from stream_app.recordings.groups import Groups, find_copies
from stream_app.recordings.manifests import MANIFEST_NAME, Entry, read_manifest
from stream_app.recordings.sources import Source, is_audio, is_table, open_source
from stream_app.recordings.start_times import CLOCK_CHANGE, NO_ZONE
from stream_app.recordings.tables import NoHeaderError

LAYOUTS = (
    "give a folder with one folder per class, a manifest with the columns path and label, "
    "or recordings with Raven or Audacity tables beside them"
)


def load_examples(
    paths: Iterable[Path],
    *,
    label_column: str | None = None,
    channel: int | None = None,
    timezone: tzinfo | None = None,
    warn: Tell = warnings.warn,
    note: Tell = warnings.warn,
) -> list[Example]:
    """One example for each labelled recording.

    `warn` is called for each recording that is missing or unreadable, which is then skipped;
    `note` for anything else that the user should know. A faulty table raises InputError.
    """
    paths = list(paths)
    by_file: dict[str, list[Entry]] = defaultdict(list)
    found = [
        replace(entry, group=f"{path}: {entry.group}") if entry.group and len(paths) > 1 else entry
        for path in paths
        for entry in _entries(path, label_column, warn, note)
    ]
    real_path = cache(os.path.realpath)
    for entry in _spelled_alike(found, note):
        by_file[real_path(entry.path)].append(entry)
    examples, groups = {}, Groups()
    for real, entries in by_file.items():
        try:
            source = open_source(entries[0].path, channel=channel, timezone=timezone)
        except InputError as error:
            warn(str(error))
            continue
        origin = source.origin if isinstance(source, AudioFile) else None
        groups.join([*(entry.group for entry in entries), real, origin_of(real), origin or ""])
        if example := _example(entries, source, note):
            examples[real] = example
    for copies in find_copies([real for real in examples if not by_file[real][0].group]):
        groups.join(copies)
    if not examples:
        raise InputError(f"{', '.join(map(str, paths))}: none of the recordings can be used")
    return [replace(example, group=groups.name(real)) for real, example in examples.items()]


def _entries(path: Path, label_column: str | None, warn: Tell, note: Tell) -> list[Entry]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_dir():
        manifests = [file for file in path.iterdir() if file.name.lower() == MANIFEST_NAME]
        if manifests:
            return _entries(manifests[0], label_column, warn, note)
        entries = folder_entries(path, label_column, warn, note)
    elif is_audio(path):
        entries = folder_entries(path.parent, label_column, warn, note, only=path)
    else:
        try:
            entries = read_manifest(path)
        except NoHeaderError:
            only = path if is_table(path) else None
            entries = folder_entries(path.parent, label_column, warn, note, only) if only else []
    if not entries:
        raise InputError(f"{path}: found no labelled recordings; {LAYOUTS}")
    return entries


def _spelled_alike(entries: list[Entry], note: Tell) -> list[Entry]:
    """`Cricket`, `cricket` and `cricket.` are one class; the syllables `a` and `A` are two."""
    commonest: dict[str, str] = {}
    spelling = {}
    for label, _ in Counter(entry.span.label for entry in entries).most_common():
        key = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        spelling[label] = commonest.setdefault(key if len(key) > 1 else label, label)
        if spelling[label] != label:
            note(f"the label {label!r} is taken as {spelling[label]!r}")
    return [
        replace(entry, span=replace(entry.span, label=spelling[entry.span.label]))
        for entry in entries
    ]


def _example(entries: list[Entry], source: Source, note: Tell) -> Example | None:
    path = entries[0].path
    folds = sorted({entry.fold for entry in entries} - {""})
    if len(folds) > 1:
        raise InputError(f"{path}: is in folds {' and '.join(folds)}; give its rows one fold")
    spans = list(dict.fromkeys(entry.span for entry in entries))
    if isinstance(source, AudioFile):
        for remark in source.notes:
            if remark not in (NO_ZONE, CLOCK_CHANGE):  # training has no use for the time
                note(f"{path}: {remark}")
    usable = tuple(span for span in spans if _holds_samples(span, source))
    if lost := len(spans) - len(usable):
        note(f"{path}: labels that have no length or lie past its end are left out ({lost})")
    fold = folds[0] if folds else None
    return Example(str(path), source, usable, group="", fold=fold) if usable else None


def _holds_samples(span: Span, source: Source) -> bool:
    if span.start_s is None or span.end_s is None:
        return True
    if not isinstance(source, AudioFile):
        return span.start_s < min(span.end_s, float(np.ptp(source.times)))
    past_end = source.seekable and span.start_s >= source.frames / source.rate
    return span.start_s < span.end_s and not past_end
