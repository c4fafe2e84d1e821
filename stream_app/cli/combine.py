"""`stridula combine`."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from stream_app.cli.terminal import say
from stream_app.files import atomic_path

FILE = click.Path(dir_okay=False, path_type=Path)
SHARE = click.FloatRange(0, 1, min_open=True)

sources_argument = click.argument("sources", metavar="[NAME=]FILE...", nargs=-1, required=True)


def labelled_sources(command: Callable[..., Any]) -> Callable[..., Any]:
    command = click.option(
        "--lower-is-better",
        metavar="NAME",
        multiple=True,
        help="This classifier's scores are distances, costs or ranks. May be repeated.",
    )(command)
    command = click.option(
        "--labels", type=FILE, help="A file of id and label, and optionally group and fold."
    )(command)
    return sources_argument(command)


@click.group()
def combine() -> None:
    """Combine the scores or rankings of any classifiers.

    Each FILE, CSV or NPZ, holds outputs for inputs that its classifier was not trained on. A CSV
    has an id, the true label if known, and one of:

    \b
      a column of scores for each class
      the columns top1, top2... with class names
      the columns class and score (or rank), a row per candidate
    """


@combine.command()
@labelled_sources
@click.option("--method", "-m", "methods", multiple=True, help="Only this one. May be repeated.")
@click.option(
    "--coverage",
    type=SHARE,
    default=1.0,
    help="The share of true classes that intersection and union must keep; by default all.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
def compare(
    sources: tuple[str, ...],
    labels: Path | None,
    lower_is_better: tuple[str, ...],
    methods: tuple[str, ...],
    coverage: float,
    as_json: bool,
) -> None:
    """Cross-validate every combiner, and find redundant classifiers."""
    from stream_app.combine import report
    from stream_app.combine.panel import read_labelled

    found = report.compare(read_labelled(sources, labels, lower_is_better), methods, coverage)
    click.echo(json.dumps(found, indent=2) if as_json else "\n".join(report.describe(found)))


@combine.command()
@labelled_sources
@click.option("--method", "-m", default="logistic", show_default=True, help="As compare names it.")
@click.option("--output", "-o", type=FILE, required=True, help="Where to store the combiner.")
@click.option(
    "--depth", type=click.IntRange(min=1), help="The ranks that logistic and dynamic use; 10."
)
@click.option(
    "--coverage", type=SHARE, help="The share of true classes that a reduction must keep."
)
def fit(
    sources: tuple[str, ...],
    labels: Path | None,
    lower_is_better: tuple[str, ...],
    method: str,
    output: Path,
    **options: float | None,
) -> None:
    """Fit one combiner and store it."""
    from stream_app.combine.fitted import fit_combiner, save_combiner
    from stream_app.combine.panel import read_labelled

    panel = read_labelled(sources, labels, lower_is_better)
    given = {option: value for option, value in options.items() if value is not None}
    save_combiner(fit_combiner(panel, method, given, lower_is_better), output)
    say(
        f"Fitted {method} to {', '.join(panel.classifiers)} on {len(panel.ids):,} inputs of "
        f"{len(panel.classes):,} classes: {output}"
    )


@combine.command()
@click.argument("combiner", type=FILE)
@sources_argument
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="List the best N classes.")
@click.option("--scores", is_flag=True, help="Give a column for each class instead of a list.")
@click.option("--output", "-o", type=FILE, help="Write the CSV here, not to standard output.")
def apply(
    combiner: Path, sources: tuple[str, ...], top: int | None, scores: bool, output: Path | None
) -> None:
    """Combine new outputs of the same classifiers, and print CSV."""
    from stream_app.combine.fitted import list_rows, load_combiner, read_like, score_rows
    from stream_app.recordings.tables import write_csv

    if scores and top:
        raise click.UsageError("give either --top or --scores")
    fitted = load_combiner(combiner)
    panel = read_like(fitted, sources)
    rows = score_rows(fitted, panel) if scores else list_rows(fitted, panel, top)
    if output is None:
        write_csv(sys.stdout, rows)
        return
    with atomic_path(output) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, rows)
