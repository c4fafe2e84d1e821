"""Joining the files of several classifiers into decision profiles."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from features.arrays import Floats, Ints
from stream_app.combine.from_csv import read_csv
from stream_app.combine.from_npz import read_npz
from stream_app.combine.sheet import UNLISTED, Outputs, Sheet, check_size, first_repeat
from stream_app.errors import InputError
from stream_app.fusion.combiner import HeldOut
from stream_app.fusion.registry import RANK_COMBINERS, REDUCTIONS
from stream_app.fusion.rows import normalise, softmax
from stream_app.recordings.tables import column_key

RANKS, SHARES, LOGITS = "rankings", "scores of zero or more", "scores below zero"
ROUNDING = 1e-6  # a probability this far below zero is still a probability


def reads_ranks(method: str) -> bool:
    return method in RANK_COMBINERS or method in REDUCTIONS


@dataclass(frozen=True)
class Panel:
    """All classifiers' scores, (inputs, classifiers, classes), and each classifier's scale."""

    classifiers: tuple[str, ...]
    scales: tuple[str, ...]
    classes: tuple[str, ...]
    ids: list[str]
    scores: Floats
    facts: dict[str, list[str]]

    def profiles(self, method: str) -> Floats:
        """Rank methods get the scores untouched, since a softmax can round small ones into ties."""
        return self.scores if reads_ranks(method) else self.memberships

    @cached_property
    def memberships(self) -> Floats:
        memberships = np.empty(self.scores.shape)
        for i, scale in enumerate(self.scales):
            scores = self.scores[:, i]
            memberships[:, i] = softmax(scores) if scale == LOGITS else normalise(scores.clip(0))
        return memberships

    def held_out(self, method: str) -> HeldOut:
        places = {name: index for index, name in enumerate(self.classes)}
        labels = np.array([places[label] for label in self.facts["label"]])
        groups = self.numbered("group") if "group" in self.facts else np.arange(len(labels))
        return HeldOut(self.profiles(method), labels, groups, np.ones(len(labels)))

    def numbered(self, fact: str) -> Ints:
        return np.unique(self.facts[fact], return_inverse=True)[1]


def read_labelled(
    sources: Sequence[str], labels: Path | None = None, lower_is_better: Collection[str] = ()
) -> Panel:
    """Each source is FILE or NAME=FILE. The true classes are in one of them, or in `labels`."""
    sheets = read_sheets(sources)
    outputs = join_outputs(sheets, lower_is_better)
    facts = _join_facts(sheets if labels is None else [*sheets, _read(labels, None)])
    if "label" not in facts:
        raise InputError(
            f"{labels or sheets[0].path}: no true classes; add a label column, or use --labels FILE"
        )
    _check_labels(outputs, facts["label"])
    classes = sorted(set(facts["label"]).union(*(output.classes for output in outputs)))
    if len(classes) < 2:
        raise InputError(f"{sheets[0].path}: there is only one class, so nothing to decide")
    return make_panel(sheets[0], outputs, tuple(classes), facts)


def read_sheets(sources: Sequence[str]) -> list[Sheet]:
    sheets = []
    for source in sources:
        name, named, file = source.partition("=")
        path = Path(file if named and not Path(source).exists() else source)
        sheets.append(_read(path, path.stem if path == Path(source) else name))
    return sheets


def join_outputs(sheets: Sequence[Sheet], lower_is_better: Collection[str]) -> list[Outputs]:
    """Every classifier's outputs, with the inputs in the order of the first file."""
    outputs = []
    for sheet in sheets:
        if (sheet.ids is None) != (sheets[0].ids is None):
            raise InputError(
                f"only one of {sheets[0].path} and {sheet.path} has ids; give both an id column"
            )
        rows = _rows_like(sheets[0], sheet)
        for output in sheet.outputs:
            scores = output.scores if rows is None else output.scores[rows]
            if output.name in lower_is_better and not output.ranked:
                scores = np.where(scores == UNLISTED, UNLISTED, -scores)
            outputs.append(replace(output, scores=scores))
    names = [output.name for output in outputs]
    if (repeat := first_repeat(names)) is not None:
        raise InputError(f"two classifiers are called {names[repeat]!r}; name each as NAME=FILE")
    if unknown := set(lower_is_better) - set(names):
        raise InputError(f"no classifier is called {min(unknown)!r}; they are {', '.join(names)}")
    return outputs


def make_panel(
    first: Sheet, outputs: Sequence[Outputs], classes: tuple[str, ...], facts: dict[str, list[str]]
) -> Panel:
    check_size(first.path, first.n_inputs, len(outputs), len(classes))
    places = {name: index for index, name in enumerate(classes)}
    scores = np.full((first.n_inputs, len(outputs), len(classes)), UNLISTED)
    for index, output in enumerate(outputs):
        scores[:, index, [places[name] for name in output.classes]] = output.scores
    names, scales = tuple(output.name for output in outputs), tuple(map(_scale, outputs))
    ids = first.ids or [str(row + 1) for row in range(first.n_inputs)]
    return Panel(names, scales, classes, ids, scores, facts)


def _scale(output: Outputs) -> str:
    if output.ranked:
        return RANKS
    return LOGITS if np.any((output.scores < -ROUNDING) & (output.scores != UNLISTED)) else SHARES


def _read(path: Path, name: str | None) -> Sheet:
    if not path.is_file():
        raise InputError(f"{path}: no such file; give a CSV or NPZ file")
    return (read_npz if path.suffix.lower() == ".npz" else read_csv)(path, name)


def _rows_like(first: Sheet, sheet: Sheet) -> list[int] | None:
    """The row of `sheet` for each input of `first`, or None if they are in the same order."""
    if first.ids is None or sheet.ids is None:
        if sheet.n_inputs != first.n_inputs:
            raise InputError(
                f"{sheet.path}: has {sheet.n_inputs:,} inputs, but {first.path} has "
                f"{first.n_inputs:,}; every file must cover the same inputs"
            )
        return None
    rows = {name: row for row, name in enumerate(sheet.ids)}
    lacking = [(sheet.path, name) for name in first.ids if name not in rows]
    if sheet.outputs:  # a file of labels may cover more inputs than were classified
        lacking += [(first.path, name) for name in sorted(rows.keys() - set(first.ids))]
    if lacking:
        path, name = lacking[0]
        raise InputError(f"{path}: has no id {name!r}; every file must cover the same inputs")
    return None if sheet.ids == first.ids else [rows[name] for name in first.ids]


def _join_facts(sheets: Sequence[Sheet]) -> dict[str, list[str]]:
    facts: dict[str, list[str]] = {}
    for sheet in sheets:
        rows = _rows_like(sheets[0], sheet) or range(sheet.n_inputs)
        for fact, values in sheet.facts.items():
            if not any(values):
                continue
            joined = facts.setdefault(fact, [values[row] for row in rows])
            for row, known in zip(rows, joined, strict=True):
                if values[row] == known != "":
                    continue
                which = f"{sheet.path}: input {sheet.ids[row] if sheet.ids else row + 1}"
                if not values[row]:
                    raise InputError(f"{which} has no {fact}; fill it in")
                raise InputError(
                    f"{which} has the {fact} {values[row]!r}, but {known!r} in an earlier file; "
                    "correct one, or match the files' rows with an id column"
                )
    return facts


def _check_labels(outputs: Sequence[Outputs], labels: list[str]) -> None:
    """Catch names that are spelled differently, and stray columns taken for classes."""
    true = set(labels)
    named = {name for output in outputs for name in output.classes}
    for output in outputs:
        if true.isdisjoint(output.classes):
            raise InputError(
                f"{output.name}: none of its classes ({', '.join(output.classes[:3])}...) is a "
                f"true label ({', '.join(sorted(true)[:3])}...); use the same names for both"
            )
        wins = np.bincount(output.scores.argmax(axis=1))
        favourite = output.classes[wins.argmax()]
        if output.complete and favourite not in true and wins.max() > len(labels) / 2:
            raise InputError(
                f"{output.name}: {favourite!r} has the best score in most rows but is never the "
                "true class; remove that column if it is not a class"
            )
    # Names of one character are left alone: in text recognition, "a" and "A" are two classes.
    spellings = {key: name for name in named if len(key := column_key(name)) > 1}
    for label in sorted(true - named):
        if other := spellings.get(column_key(label)):
            raise InputError(
                f"the label {label!r} is spelled {other!r} by the classifiers; use one spelling"
            )
        if all(output.complete for output in outputs):
            raise InputError(
                f"no classifier has a column for the label {label!r}; correct the label, "
                "or add an empty column of that name"
            )
