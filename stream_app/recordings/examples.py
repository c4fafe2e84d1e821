"""Training data, from any mix of class folders, manifests and label tables."""

import os
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from stream_app.errors import InputError, StridulaWarning
from stream_app.model.inputs import Example, Span
from stream_app.recordings.answers import label_column, named_flags, without_answers
from stream_app.recordings.audio import AudioFile
from stream_app.recordings.clips import origin_of
from stream_app.recordings.folders import UNLABELLED, folder_entries
from stream_app.recordings.groups import Groups, find_copies
from stream_app.recordings.label_tables import Entry, read_labels, tidy_label
from stream_app.recordings.manifests import MANIFEST_NAME, located
from stream_app.recordings.options import AS_STATED, ReadOptions
from stream_app.recordings.remarks import Account, Tell
from stream_app.recordings.sensors import SensorFile, is_sensor_table
from stream_app.recordings.sources import Source, is_audio, is_table, open_recording
from stream_app.recordings.start_times import CLOCK_CHANGE, NO_ZONE

LAYOUTS = (
    "give a folder with one folder per class, a manifest with the columns path and label, "
    "recordings with label tables beside them, or sensor tables and --label-column"
)
_warn = partial(warnings.warn, category=StridulaWarning)


def load_examples(
    paths: Iterable[Path],
    options: ReadOptions = AS_STATED,
    *,
    warn: Tell = _warn,
    note: Tell = _warn,
    tell: Tell = lambda _: None,
    **changes: Any,
) -> list[Example]:
    """One example for each labelled recording, or for each of its channels that has labels.

    `warn` is called for each recording that is missing or unreadable, which is then skipped;
    `note` for anything else that the user should know; `tell` for how the data was read. A faulty
    table raises InputError. `changes` are fields of the options.
    """
    account = Account(warn)
    try:
        return _load(list(paths), replace(options, **changes), account)
    finally:
        for say, remarks in ((tell, account.read), (note, account.note)):
            for remark in remarks:
                say(remark)


def _load(paths: list[Path], options: ReadOptions, account: Account) -> list[Example]:
    by_file: dict[str, list[Entry]] = defaultdict(list)
    real_path = cache(os.path.realpath)
    for path in paths:
        for entry in _entries(path, options, account):
            group = f"{path}: {entry.group}" if entry.group and len(paths) > 1 else entry.group
            by_file[real_path(entry.path)].append(replace(entry, group=group))
    examples, groups = [], Groups()
    for real, entries in by_file.items():
        folds = sorted({entry.fold for entry in entries} - {""})
        if len(folds) > 1:
            raise InputError(f"{entries[0].path}: is in folds {' and '.join(folds)}; give it one")
        try:
            parts = list(_parts(entries, options, account))
        except InputError as error:
            account.skip(str(error))
            continue
        for name, source, labels in parts:
            origin = source.origin if isinstance(source, AudioFile) else None
            groups.join([*(entry.group for entry in entries), real, origin_of(real), origin or ""])
            if spans := _spans(labels, source, account):
                examples.append(Example(name, source, spans, real, folds[0] if folds else None))
    files = dict.fromkeys(one.group for one in examples if not by_file[one.group][0].group)
    for copies in find_copies([file for file in files if Path(file).is_file()]):
        groups.join(copies)
    if not examples:
        unlabelled = any(entries[0].span == UNLABELLED for entries in by_file.values())
        advice = f"; {LAYOUTS}" if unlabelled else ""
        raise InputError(
            f"{', '.join(map(str, paths))}: none of the recordings can be used{advice}"
        )
    examples = [replace(example, group=groups.name(example.group)) for example in examples]
    return without_answers(_spelled_alike(examples, account), options.label_column, account.note)


def _entries(path: Path, options: ReadOptions, account: Account) -> list[Entry]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_dir():
        manifests = [file for file in path.iterdir() if file.name.lower() == MANIFEST_NAME]
        if manifests:
            return _entries(manifests[0], options, account)
        entries = folder_entries(path, options, account)
    elif is_audio(path):
        entries = folder_entries(path.parent, options, account, only=path)
    elif (table := read_labels(path, options)) and table.kind == "manifest":
        account.read(path, table.how)
        entries = located(table)
    elif not table and is_table(path) and is_sensor_table(path, options):
        entries = [Entry(path, UNLABELLED)]
    else:
        entries = folder_entries(path.parent, options, account, path) if is_table(path) else []
    if not entries:
        raise InputError(f"{path}: found no labelled recordings; {LAYOUTS}")
    return entries


def _parts(
    entries: list[Entry], options: ReadOptions, account: Account
) -> Iterator[tuple[str, Source, list[Entry]]]:
    """A recording, or each of its channels, with a name and its labels."""
    path = entries[0].path
    recording = open_recording(path, options)
    if isinstance(recording, AudioFile):
        yield from _channels(recording, entries, options, account)
    else:
        unlabelled, column = entries[0].span == UNLABELLED, None
        if path.is_file() and (unlabelled or options.label_column):
            column = label_column(str(path), recording.columns, options.label_column)
        if column:
            recording = SensorFile(path, replace(options, label_column=column), column)
            spans = named_flags(recording.spans(), column)
            entries = [Entry(path, replace(span, label=tidy_label(span.label))) for span in spans]
        elif unlabelled:
            account.note(path, "left out, having neither labels nor a class folder")
        account.read(path, f"labels from {column!r}; {recording.how}" if column else recording.how)
        if column or not unlabelled:
            yield str(path), recording.whole(), entries
    for remark in recording.notes:
        if remark not in (NO_ZONE, CLOCK_CHANGE):  # training has no use for the time
            account.note(path, remark)


def _channels(
    audio: AudioFile, entries: list[Entry], options: ReadOptions, account: Account
) -> Iterator[tuple[str, Source, list[Entry]]]:
    path, count = audio.path, audio.decoder.channels
    if (highest := max(entry.channel or 0 for entry in entries)) > count:
        raise InputError(f"{path}: has no channel {highest}, which its labels name")
    if audio.channel and any(entry.channel not in (None, audio.channel) for entry in entries):
        account.note(path, f"labels on other channels than {audio.channel} are left out")
    by_channel: dict[int | None, list[Entry]] = defaultdict(list)
    for entry in entries:
        if options.channel == "each" and not entry.channel:
            for channel in range(1, count + 1):
                by_channel[channel].append(entry)
        elif not audio.channel or entry.channel in (None, audio.channel):
            by_channel[entry.channel or audio.channel].append(entry)
    for chosen, labels in by_channel.items():
        heard = (
            "mono"
            if count == 1
            else f"channel {chosen} of {count}"
            if chosen
            else f"{count} channels mixed"
        )
        expanded = f", time-expanded {audio.expansion:g} times" * (audio.expansion != 1)
        account.read(path, f"{audio.rate:,.0f} Hz, {heard}{expanded}")
        name = f"{path}, channel {chosen}" if len(by_channel) > 1 and chosen else str(path)
        yield name, replace(audio, channel=chosen), labels


def _spans(entries: list[Entry], source: Source, account: Account) -> tuple[Span, ...]:
    spans = dict.fromkeys(_from_first_sample(entry, source) for entry in entries)
    usable = tuple(span for span in spans if _holds_samples(span, source))
    if lost := len(spans) - len(usable):
        remark = f"labels that have no length or lie past its end are left out ({lost})"
        account.note(entries[0].path, remark)
    return tuple(usable)


def _from_first_sample(entry: Entry, source: Source) -> Span:
    span, zero, pace = entry.span, 0.0, 1.0
    if isinstance(source, AudioFile):
        pace = {"played": source.expansion, "samples": source.rate}.get(entry.clock, 1)
        if entry.clock == "played" and span.low_hz is not None and span.high_hz is not None:
            span = replace(span, low_hz=span.low_hz * pace, high_hz=span.high_hz * pace)
    elif entry.clock == "own" or (span.start_s or 0) >= source.times[0] > np.ptp(source.times):
        zero = float(source.times[0])
    if span.start_s is None or span.end_s is None:
        return span
    return replace(
        span, start_s=max(span.start_s - zero, 0) / pace, end_s=(span.end_s - zero) / pace
    )


def _holds_samples(span: Span, source: Source) -> bool:
    if span.start_s is None or span.end_s is None:
        return True
    if not isinstance(source, AudioFile):
        return span.start_s < min(span.end_s, float(np.ptp(source.times)))
    past_end = source.seekable and span.start_s >= source.frames / source.rate
    return span.start_s < span.end_s and not past_end


def _spelled_alike(examples: list[Example], account: Account) -> list[Example]:
    """`Cricket`, `cricket` and `cricket.` are one class; the syllables `a` and `A` are two."""
    commonest: dict[str, str] = {}
    spelling = {}
    for label, _ in Counter(span.label for one in examples for span in one.spans).most_common():
        key = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        spelling[label] = commonest.setdefault(key if len(key) > 1 else label, label)
        if spelling[label] != label:
            account.note(f"the label {label!r}", f"is taken as {spelling[label]!r}")
    return [
        replace(one, spans=tuple({replace(s, label=spelling[s.label]): 0 for s in one.spans}))
        for one in examples
    ]
