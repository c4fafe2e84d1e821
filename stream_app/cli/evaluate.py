"""stridula evaluate"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_app.cli.data_options import Data, data_arguments
from stream_app.cli.model_options import open_model, threshold_option
from stream_app.cli.terminal import progress_bar, say
from stream_app.cli.train import check_model_output
from stream_app.cli.training_options import training_options
from stream_app.errors import StridulaError

if TYPE_CHECKING:
    from stream_app.training.learn import Settings

FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@data_arguments
@click.option("--model", "model_path", type=FILE, metavar="MODEL", help="Test this trained model.")
@threshold_option
@click.option(
    "--precision",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="Find the thresholds that give this precision, such as 0.9.",
)
@click.option("-o", "--output", type=FILE, metavar="MODEL", help="Write a model that has them.")
@click.option(
    "--folds", type=click.IntRange(2, 20), metavar="N", help="[default: the manifest's, or 5]"
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the tables.")
@click.option("--report", type=FILE, metavar="OUT.html", help="Also write a page with plots.")
@training_options
def evaluate(
    data: Data,
    model_path: Path | None,
    thresholds: tuple[str, ...],
    precision: float | None,
    output: Path | None,
    folds: int | None,
    as_json: bool,
    report: Path | None,
    settings: Settings,
) -> None:
    """Measure precision, recall and false detections, and choose thresholds.

    Without --model it cross-validates on DATA, and never splits a group.
    """
    import json

    from stream_app.evaluation import text
    from stream_app.evaluation.findings import findings
    from stream_app.evaluation.report import report_page
    from stream_app.evaluation.validation import cross_validate, validate_model
    from stream_app.files import atomic_path
    from stream_app.model.store import save_model
    from stream_app.training.learn import Settings, train

    if model_path and (folds or settings != Settings()):
        raise StridulaError(
            "--model is already trained; leave out --folds and the training options"
        )
    if thresholds and not model_path:
        raise StridulaError("--threshold needs --model")
    if output and not precision:
        raise StridulaError("-o stores the thresholds that --precision finds; give that too")
    if output:
        check_model_output(output)
    if report and report.exists() and report.suffix.lower() not in (".html", ".htm"):
        raise StridulaError(f"{report} exists and is not a page; give --report another name")
    model = open_model(model_path, thresholds) if model_path else None
    examples = data.load()
    with progress_bar("Evaluating") as progress:
        if model:
            validation = validate_model(model, examples, progress, data.skip)
        else:
            validation = cross_validate(examples, settings, progress, data.skip, folds)
        found = findings(validation, precision)
    click.echo(json.dumps(found, indent=2) if as_json else "\n".join(text.lines(found)))
    if report:
        with atomic_path(report) as scratch:
            scratch.write_text(report_page(found, validation.model), "utf-8", "replace")
        say(f"Wrote {report}")
    if output:
        with progress_bar("Training on all of DATA") as progress:
            model = model or train(examples, progress, settings=settings, skip=lambda _: None)
        chosen = {name: row["threshold"] for name, row in found["thresholds"].items()}
        save_model(model.with_thresholds(chosen), output)
        say(f"Wrote {output}")
