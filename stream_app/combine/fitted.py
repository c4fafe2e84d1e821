"""A combiner together with the names it was fitted on: fitting, storing and applying it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from features.arrays import Floats
from stream_app.combine.panel import (
    LOGITS,
    SHARES,
    Panel,
    join_outputs,
    make_panel,
    read_sheets,
    reads_ranks,
)
from stream_app.errors import InputError
from stream_app.fusion.combiner import Combiner
from stream_app.fusion.registry import COMBINERS, MAPPINGS, REDUCTIONS
from stream_app.model.envelope import read_archive, write_archive
from stream_app.model.vocabulary import PARTS

MAX_MAPPING_CELLS = 2**26  # classifiers × classes²
MAX_POLYNOMIAL_CELLS = 2**13  # classifiers × classes


@dataclass(frozen=True)
class FittedCombiner:
    method: str
    classifiers: tuple[str, ...]
    scales: tuple[str, ...]
    lower_is_better: tuple[str, ...]
    classes: tuple[str, ...]
    combiner: Combiner


_PARTS = {
    **PARTS,
    "combiner": (
        FittedCombiner,
        "method classifiers scales lower-is-better classes d-step=combiner",
    ),
}


def check_method(method: str, panel: Panel) -> None:
    if method not in COMBINERS and method not in REDUCTIONS:
        raise InputError(
            f"no method is called {method!r}; use {', '.join([*COMBINERS, *REDUCTIONS])}"
        )
    _, n_classifiers, n_classes = panel.scores.shape
    cells = n_classifiers * n_classes
    if (method in MAPPINGS and cells * n_classes > MAX_MAPPING_CELLS) or (
        method == "polynomial" and cells > MAX_POLYNOMIAL_CELLS
    ):
        raise InputError(f"{n_classes:,} classes are too many for {method}; use a rank method")


def fit_combiner(
    panel: Panel, method: str, options: dict[str, Any], lower_is_better: Sequence[str]
) -> FittedCombiner:
    check_method(method, panel)
    fit = (REDUCTIONS[method] if method in REDUCTIONS else COMBINERS[method]).fit
    for option in options.keys() - (fit.__kwdefaults__ or {}).keys():
        raise InputError(f"--{option} does not apply to {method}; leave it out")
    combiner = fit(panel.held_out(method), **options)
    return FittedCombiner(
        method, panel.classifiers, panel.scales, tuple(lower_is_better), panel.classes, combiner
    )


def save_combiner(fitted: FittedCombiner, path: Path) -> None:
    write_archive(path, fitted, _PARTS)


def load_combiner(path: Path) -> FittedCombiner:
    fitted: FittedCombiner = read_archive(path, "combiner", _PARTS)
    return fitted


def read_like(fitted: FittedCombiner, sources: Sequence[str]) -> Panel:
    """New outputs, arranged and scaled as those that the combiner was fitted on."""
    sheets = read_sheets(sources)
    given = [output.name for sheet in sheets for output in sheet.outputs]
    if set(given) != set(fitted.classifiers):
        raise InputError(
            f"the combiner needs the classifiers {', '.join(fitted.classifiers)}, but got "
            f"{', '.join(given)}; give each as NAME=FILE"
        )
    by_name = {output.name: output for output in join_outputs(sheets, fitted.lower_is_better)}
    outputs = [by_name[name] for name in fitted.classifiers]
    new: set[str] = set()
    for output in outputs:
        unknown = set(output.classes) - set(fitted.classes)
        # Short lists from a large set of classes often name one for the first time.
        if unknown and (output.complete or fitted.method in MAPPINGS):
            raise InputError(
                f"{output.name}: the combiner does not know the class {min(unknown)!r}; "
                "correct the name, or fit again on data that has it"
            )
        new |= unknown
    panel = make_panel(sheets[0], outputs, (*fitted.classes, *sorted(new)), {})
    for name, then, now in zip(fitted.classifiers, fitted.scales, panel.scales, strict=True):
        if then != now and (then, now) != (LOGITS, SHARES) and not reads_ranks(fitted.method):
            raise InputError(f"{name}: gives {now}, but was fitted with {then}; fit again")
    return panel if reads_ranks(fitted.method) else replace(panel, scales=fitted.scales)


def score_rows(fitted: FittedCombiner, panel: Panel) -> Iterator[list[object]]:
    """A table with a column for each class."""
    yield ["id", *panel.classes]
    for name, scores in zip(panel.ids, _fuse(fitted, panel), strict=True):
        yield [name, *scores.tolist()]


def list_rows(fitted: FittedCombiner, panel: Panel, top: int | None) -> Iterator[list[object]]:
    """A table of each input's best classes: by default one, or all that a reduction keeps."""
    fused = _fuse(fitted, panel)
    n_classes = len(panel.classes)
    lengths = np.count_nonzero(fused, axis=1) if fitted.method in REDUCTIONS else None
    width = min(top or (1 if lengths is None else int(lengths.max())), n_classes)
    yield ["id", *(f"{word}{place + 1}" for place in range(width) for word in ("top", "score"))]
    for row, (name, scores) in enumerate(zip(panel.ids, fused, strict=True)):
        length = width if lengths is None else min(width, lengths[row])
        contenders = np.flatnonzero(scores >= np.partition(scores, -length)[-length])
        # The mean rule orders equal scores, so that the classes' names do not.
        mean = panel.memberships[row][:, contenders].sum(axis=0)
        best = contenders[np.lexsort((-mean, -scores[contenders]))[:length]]
        cells = (cell for index in best for cell in (panel.classes[index], float(scores[index])))
        yield [name, *cells, *[None] * 2 * (width - length)]


def _fuse(fitted: FittedCombiner, panel: Panel) -> Floats:
    return fitted.combiner.fuse(panel.profiles(fitted.method))
