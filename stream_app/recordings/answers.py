"""Columns of sensor tables that hold the answer. Learned as channels, they would score 100%."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from stream_app.errors import InputError
from stream_app.model.inputs import Example, Readings, Span
from stream_app.recordings.remarks import Remarks, quoted
from stream_app.recordings.tables import column_key

NORMAL = "normal"
# Patterns match a `column_key`.
_FLAG = "(?:is|has)?(?:anomaly|anomalous|fault|faulty|failure|attack|outlier|fall)(?:flag)?"
_LABEL = re.compile(
    r"(?:.*label|class|target|category|activity|act|gesture|exercise|behaviou?r|annotation|ytrue"
    rf"|groundtruth|truth|{_FLAG})(?:e?s|id|code|name|type|number|num|no)?"
)
_BOOKKEEPING = re.compile(
    r"changepoint|id|index|idx|row|unnamed\d+|seq|(?:sample|packet)(?:index|counter|number|no)"
    r"|(?:subject|user|participant|person|trial|session|experiment|device|run)(?:id|number|no)?"
)


def label_column(stream: str, columns: Sequence[str], chosen: str | None) -> str | None:
    """The column that the user chose, or else the only one that is named like labels."""
    if chosen:
        return next((name for name in columns if column_key(name) == column_key(chosen)), None)
    found = [name for name in columns if _LABEL.fullmatch(column_key(name))]
    if len(found) > 1:
        raise InputError(f"{stream}: choose the labels with --label-column from: {quoted(found)}")
    return found[0] if found else None


def named_flags(spans: list[Span], column: str) -> list[Span]:
    """0 and 1 under `anomaly` are the classes `normal` and `anomaly`."""
    if not re.fullmatch(_FLAG, column_key(column)):
        return spans
    names = {"0": NORMAL, "false": NORMAL, "1": column, "true": column}
    return [replace(span, label=names.get(span.label.lower(), span.label)) for span in spans]


def without_answers(examples: list[Example], chosen: str | None, note: Remarks) -> list[Example]:
    """The examples without channels that are labels or bookkeeping, by name or by behaviour."""
    tables = {
        place: example.source
        for place, example in enumerate(examples)
        if isinstance(example.source, Readings)
    }
    numbered = _numbered_classes(
        [(examples[place].spans, table) for place, table in tables.items()]
    )
    kept = list(examples)
    for place, table in tables.items():
        keep = []
        for column, name in enumerate(table.names):
            key = column_key(name.rpartition(".")[2] or name)
            if _LABEL.fullmatch(key) or name in numbered or (chosen and key == column_key(chosen)):
                why = "holds labels"
            elif _BOOKKEEPING.fullmatch(key):
                why = "is bookkeeping"
            elif np.isnan(table.values[:, column]).all():
                why = "is empty"
            else:
                keep.append(column)
                continue
            note(
                examples[place].name, f"the column {name!r} {why}, and is not learned as a channel"
            )
        if not keep:
            raise InputError(
                f"{examples[place].name}: has no channel besides {quoted(table.names)}"
            )
        if len(keep) < len(table.names):
            names = tuple(table.names[column] for column in keep)
            source = structs.replace(table, names=names, values=table.values[:, keep])
            kept[place] = replace(examples[place], source=source)
    return kept


def _numbered_classes(tables: list[tuple[tuple[Span, ...], Readings]]) -> set[str]:
    """The channels that hold one whole number throughout each class, and not the same in all."""
    levels: dict[str, set[tuple[str, float | None]]] = defaultdict(set)
    for spans, table in tables:
        seconds = np.maximum.accumulate(table.times) - table.times[0] + 1e-6
        for span in spans:
            first, stop = np.searchsorted(seconds, [span.start_s or 0, span.end_s or np.inf])
            if stop - first > 1:
                values = table.values[first:stop]
                lows, highs = np.fmin.reduce(values).tolist(), np.fmax.reduce(values).tolist()
                for name, low, high in zip(table.names, lows, highs, strict=True):
                    levels[name].add(
                        (span.label, low if low == high and low.is_integer() else None)
                    )
    return {
        name
        for name, pairs in levels.items()
        if len(dict(pairs)) == len(pairs) and len(numbers := set(dict(pairs).values())) > 1
        if None not in numbers
    }
