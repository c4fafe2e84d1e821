"""Classifiers' outputs from NumPy archives."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from features.arrays import Array
from stream_app.combine.sheet import (
    MAX_SCORES,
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

KEYS = ("scores", "rankings", "classes", "classifiers", "ids", "labels", "groups", "folds")
MAX_BYTES = 9 * MAX_SCORES


def read_npz(path: Path, name: str | None) -> Sheet:
    """Read the classifier called `name`, or with None only the labels, groups and folds."""
    arrays = _load(path)
    wanted = ("labels",) if name is None else ("scores", "rankings")
    key = next((key for key in wanted if key in arrays), None)
    if key is None or not arrays[key].ndim or not arrays[key].size:
        raise InputError(f"{path}: needs a filled array called {' or '.join(wanted)}")
    n_inputs = len(arrays[key])
    classes = _names(path, arrays, "classes", None)
    if "labels" in arrays and classes and arrays["labels"].dtype.kind in "iu":
        arrays["labels"] = _named_labels(path, arrays["labels"], classes)
    facts = {
        fact: values
        for fact in ("label", "group", "fold")
        if (values := _names(path, arrays, f"{fact}s", n_inputs))
    }
    outputs = () if name is None else _outputs(path, arrays, key, name, classes)
    return Sheet(path, n_inputs, _names(path, arrays, "ids", n_inputs), facts, outputs)


def _load(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            too_big = sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES
        if not too_big:
            with np.load(path, allow_pickle=False) as stored:
                return {key: np.asarray(stored[key]) for key in KEYS if key in stored}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path}: cannot be read ({error}); write it with numpy.savez, using .astype(str) "
            "on any array of objects"
        ) from None
    raise InputError(f"{path}: holds more than {MAX_SCORES:,} scores; use fewer inputs at a time")


def _names(path: Path, arrays: dict[str, Array], key: str, count: int | None) -> list[str] | None:
    if key not in arrays:
        return None
    values = arrays[key]
    if values.ndim != 1 or count not in (None, len(values)):
        raise InputError(f"{path}: {key} has shape {values.shape}; it must be ({count or 'N'},)")
    names = [plain(value) for value in values.astype(str).tolist()]
    if key in ("classes", "classifiers", "ids") and (repeat := first_repeat(names)) is not None:
        raise InputError(f"{path}: {key} holds {names[repeat]!r} twice; remove one")
    return names


def _named_labels(path: Path, labels: Array, classes: list[str]) -> Array:
    """Whole numbers are the classes' names if those are numbers too, and otherwise indices."""
    if all(name.lstrip("-").isdecimal() for name in classes):
        return labels
    if labels.min() < 0 or labels.max() >= len(classes):
        raise InputError(f"{path}: labels must be names, or indices from 0 to {len(classes) - 1}")
    return np.array(classes)[labels]


def _outputs(
    path: Path, arrays: dict[str, Array], key: str, name: str, classes: list[str] | None
) -> tuple[Outputs, ...]:
    values = arrays[key][:, None] if arrays[key].ndim == 2 else arrays[key]
    if values.ndim != 3 or values.dtype.kind not in ("fiub" if key == "scores" else "iuUS"):
        raise InputError(
            f"{path}: {key} is {values.dtype} of shape {values.shape}; it must be (inputs, "
            f"classifiers, {'classes) of numbers' if key == 'scores' else 'N) of indices or names'}"
        )
    check_size(path, *values.shape)
    count = values.shape[1]
    names = _names(path, arrays, "classifiers", count) or (
        [name] if count == 1 else [f"{name}-{index + 1}" for index in range(count)]
    )
    if key == "rankings":
        listed, lists = _lists(path, values, classes)
        check_size(path, len(lists), count, len(listed))
        return tuple(from_lists(name, lists[:, i], listed) for i, name in enumerate(names))
    columns = _names(path, arrays, "classes", values.shape[2]) or map(str, range(values.shape[2]))
    scores = values.astype(float, copy=False)
    if np.isposinf(scores).any():
        raise InputError(f"{path}: a score is infinite; use finite numbers, or NaN for no score")
    scores[np.isnan(scores)] = UNLISTED
    listed = tuple(columns)
    return tuple(Outputs(name, listed, scores[:, i], False, True) for i, name in enumerate(names))


def _lists(path: Path, rankings: Array, classes: list[str] | None) -> tuple[tuple[str, ...], Array]:
    if rankings.dtype.kind in "US":
        return index_names(rankings.astype(str))
    highest = int(rankings.max())
    if rankings.min() < -1 or (classes and highest >= len(classes)):
        raise InputError(f"{path}: rankings must be indices into classes, or -1 for an empty place")
    if classes:
        return tuple(classes), rankings
    used = np.setdiff1d(rankings, [-1])
    return tuple(map(str, used)), np.where(rankings < 0, -1, np.searchsorted(used, rankings))
