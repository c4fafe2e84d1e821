"""What one file says about a set of inputs."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from features.arrays import Array, Floats
from stream_app.errors import InputError

MAX_SCORES = 2**28  # inputs × classifiers × classes
MAX_CLASSIFIERS = 100
UNLISTED = -np.inf

_WHOLE_DECIMAL = re.compile(r"-?\d+\.0")


@dataclass(frozen=True)
class Outputs:
    """One classifier's (inputs, classes) scores: higher is better, and rank r scores 1 / r.

    `complete` says that it names all its classes, as a table with a column for each does.
    """

    name: str
    classes: tuple[str, ...]
    scores: Floats
    ranked: bool
    complete: bool


@dataclass(frozen=True)
class Sheet:
    """`facts` may hold each input's "label", "group" and "fold"."""

    path: Path
    n_inputs: int
    ids: list[str] | None
    facts: dict[str, list[str]]
    outputs: tuple[Outputs, ...]


def plain(text: object) -> str:
    """A name as text. Data frames write 7 as 7.0 in a column that has blanks."""
    text = unicodedata.normalize("NFC", str(text))
    return text[:-2] if _WHOLE_DECIMAL.fullmatch(text) else text


def first_repeat(names: Iterable[object]) -> int | None:
    """The place of the first name that was seen before."""
    seen: dict[object, int] = {}
    return next((i for i, name in enumerate(names) if seen.setdefault(name, i) != i), None)


def check_size(source: object, n_inputs: int, n_classifiers: int, n_classes: int) -> None:
    if n_classifiers > MAX_CLASSIFIERS:
        raise InputError(f"{source}: more than {MAX_CLASSIFIERS} classifiers; leave some out")
    if n_inputs * n_classifiers * n_classes > MAX_SCORES:
        raise InputError(
            f"{source}: {n_inputs:,} inputs × {n_classifiers} classifiers × {n_classes:,} classes "
            f"is more than {MAX_SCORES:,} scores; use fewer inputs at a time"
        )


def from_lists(name: str, lists: Array, classes: tuple[str, ...]) -> Outputs:
    """From (inputs, N) class indices, best first, with -1 for an empty place."""
    scores = np.full((len(lists), len(classes)), UNLISTED)
    # From the worst place up, so that a class listed twice keeps its better one.
    for place in reversed(range(lists.shape[1])):
        rows = np.flatnonzero(lists[:, place] >= 0)
        scores[rows, lists[rows, place]] = 1 / (place + 1)
    return Outputs(name, classes, scores, ranked=True, complete=False)


def index_names(names: Array) -> tuple[tuple[str, ...], Array]:
    """The distinct names, and each cell's index among them; -1 for an empty cell."""
    cells = names.ravel().tolist()
    spelling = {cell: plain(cell) for cell in dict.fromkeys(cells) if cell != ""}
    places = {name: place for place, name in enumerate(dict.fromkeys(spelling.values()))}
    by_cell = {"": -1} | {cell: places[name] for cell, name in spelling.items()}
    return tuple(places), np.array([by_cell[cell] for cell in cells]).reshape(names.shape)
