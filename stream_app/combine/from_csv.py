"""Classifiers' outputs from tables: a column per class, ranked lists, or a row per candidate."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from features.arrays import Floats, Ints
from stream_app.combine.sheet import (
    UNLISTED,
    Outputs,
    Sheet,
    check_size,
    first_repeat,
    from_lists,
    index_names,
    plain,
)
from stream_app.errors import InputError
from stream_app.recordings.numbers import MISSING, is_number
from stream_app.recordings.tables import (
    NoHeaderError,
    Table,
    column_key,
    from_text,
    read_table,
)

ID = ("id", "input", "path", "filename", "file", "index")
LABEL = ("label", "truth", "true label", "true class", "y_true", "target", "class")
PREDICTION = ("prediction", "predicted", "y_pred")
SCORE = ("score", "probability", "confidence")
_PLACE = re.compile(r"(?:top|rank)(\d+)")
_INDEX = re.compile(r"|Unnamed: \d+")  # as data frames write their row numbers


def read_csv(path: Path, name: str | None) -> Sheet:
    """Read the classifier called `name`, or with None only the labels, groups and folds."""
    table = _open(path)
    by_candidate = None not in (table.find("class"), table.find("rank", *SCORE))
    id_column = table.find(*ID)
    if id_column is None and _INDEX.fullmatch(table.names[0]):
        id_column = 0
    if id_column is None and (by_candidate or table.find("classifier") is not None):
        raise InputError(f"{path}: add an id column, to say which rows belong to one input")
    found = {
        "label": table.find(*(LABEL[:-1] if by_candidate else LABEL)),
        "group": table.find("group"),
        "fold": table.find("fold"),
    }
    fact_columns = {fact: column for fact, column in found.items() if column is not None}
    ids, inputs = _numbered(table, id_column)
    facts = {fact: _per_input(table, column, inputs) for fact, column in fact_columns.items()}
    outputs: tuple[Outputs, ...] = ()
    if name is not None:
        reserved = {id_column, table.find("classifier"), *fact_columns.values()}
        outputs = _outputs(table, name, inputs, reserved, by_candidate)
    return Sheet(path, int(inputs.max()) + 1, ids, facts, outputs)


def _open(path: Path) -> Table:
    known = set(map(column_key, (*ID, *LABEL, *PREDICTION, "top1", "rank1")))

    def names_columns(row: Sequence[str]) -> bool:
        return not known.isdisjoint(map(column_key, row))

    try:
        table = read_table(path)
    except NoHeaderError:  # a table of one column is known only by that column's name
        table = read_table(path, names_columns)
    if not len(table):
        raise InputError(f"{path}: has no rows under its header")
    return table


def _numbered(table: Table, column: int | None) -> tuple[list[str] | None, Ints]:
    """A column's distinct values and each row's place among them; without one, all rows differ."""
    if column is None:
        return None, np.arange(len(table))
    names, places = index_names(table.cells[:, column])
    if places.min() < 0:
        raise table.error(int(places.argmin()), f"{table.names[column]!r} is empty; fill it in")
    return [from_text(name) for name in names], places


def _per_input(table: Table, column: int, inputs: Ints) -> list[str]:
    values = [""] * (int(inputs.max()) + 1)
    for row, (index, cell) in enumerate(zip(inputs.tolist(), table.texts(column), strict=True)):
        value = plain(from_text(cell))
        if value and values[index] not in ("", value):
            problem = f"{table.names[column]!r} is {value!r}, but {values[index]!r} earlier"
            raise table.error(row, f"{problem} for the same id; correct one")
        values[index] = value or values[index]
    return values


def _outputs(
    table: Table, name: str, inputs: Ints, reserved: set[int | None], by_candidate: bool
) -> tuple[Outputs, ...]:
    names, speakers = _numbered(table, table.find("classifier"))
    if names is None:
        names, speakers = [name], np.zeros(len(table), int)
    if by_candidate:
        return _candidates(table, names, inputs, speakers)
    _refuse_repeats(table, inputs * len(names) + speakers, "id")
    by_row = _rows(table, reserved)
    shape = (int(inputs.max()) + 1, len(names), len(by_row.classes))
    check_size(table.path, *shape)
    scores = np.full(shape, UNLISTED)
    scores[inputs, speakers] = by_row.scores
    return tuple(
        Outputs(name, by_row.classes, scores[:, index], by_row.ranked, by_row.complete)
        for index, name in enumerate(names)
    )


def _rows(table: Table, reserved: set[int | None]) -> Outputs:
    """The scores in each row of a table of ranked lists, or of one with a column per class."""
    prediction = table.find(*PREDICTION)
    others = [
        column
        for column, name in enumerate(table.names)
        if column not in {*reserved, prediction} and not _INDEX.fullmatch(name)
    ]
    places = {int(m[1]): c for c in others if (m := _PLACE.fullmatch(column_key(table.names[c])))}
    others = [column for column in others if not places and not _is_text(table, column)]
    if not places and prediction is not None and len(others) < 2:
        places = {1: prediction}
    if places:
        classes, lists = index_names(table.cells[:, [places[place] for place in sorted(places)]])
        check_size(table.path, len(table), 1, len(classes))
        return from_lists("", lists, tuple(map(from_text, classes)))
    if len(others) < 2:
        raise InputError(
            f"{table.path}: found no outputs; give a column of scores for each class, "
            "columns top1, top2..., or the columns id, class and score"
        )
    classes = tuple(plain(from_text(table.names[column])) for column in others)
    if (repeat := first_repeat(classes)) is not None:
        raise InputError(f"{table.path}: two columns are called {classes[repeat]!r}; rename one")
    scores = np.column_stack([_scores(table, column) for column in others])
    return Outputs("", classes, scores, ranked=False, complete=True)


def _is_text(table: Table, column: int) -> bool:
    """Whether a column holds words and no number, as remarks do, and so is not a class."""
    cells = table.cells[:, column]
    no_score = MISSING | {"-inf"}
    return not any(map(is_number, cells)) and any(cell.casefold() not in no_score for cell in cells)


def _candidates(
    table: Table, names: list[str], inputs: Ints, speakers: Ints
) -> tuple[Outputs, ...]:
    classes, candidates = _numbered(table, table.find("class"))
    assert classes is not None
    shape = (int(inputs.max()) + 1, len(names), len(classes))
    check_size(table.path, *shape)
    _refuse_repeats(
        table, np.ravel_multi_index((inputs, speakers, candidates), shape), "id and class"
    )
    score_column = table.find(*SCORE)
    values = _ranks_as_scores(table) if score_column is None else _scores(table, score_column)
    scores = np.full(shape, UNLISTED)
    scores[inputs, speakers, candidates] = values
    return tuple(
        Outputs(name, tuple(classes), scores[:, index], score_column is None, complete=False)
        for index, name in enumerate(names)
    )


def _scores(table: Table, column: int) -> Floats:
    scores = table.numbers(column)
    if np.isposinf(scores).any():
        problem = f"the score under {table.names[column]!r} is infinite; use a finite number"
        raise table.error(int(np.isposinf(scores).argmax()), problem)
    return np.where(np.isnan(scores), UNLISTED, scores)


def _ranks_as_scores(table: Table) -> Floats:
    ranks = table.numbers(table.find("rank"))
    usable = np.isfinite(ranks) & (ranks >= 1)
    if not usable.all():
        raise table.error(int(usable.argmin()), "a rank must be a number from 1, the best, upwards")
    return np.reciprocal(ranks, out=ranks)


def _refuse_repeats(table: Table, keys: Ints, what: str) -> None:
    if (row := first_repeat(keys.tolist())) is not None:
        raise table.error(row, f"an earlier row has the same {what}; remove one")
