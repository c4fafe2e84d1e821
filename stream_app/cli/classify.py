"""`stridula classify`: replay recordings through a model."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_app.cli.batch_options import batch_options, conclude, format_of, running
from stream_app.cli.data_options import recording_options
from stream_app.cli.model_options import model_argument
from stream_app.recordings.options import ReadOptions

if TYPE_CHECKING:
    from stream_app.batch.orders import Per
    from stream_app.model.model import Model


@click.command()
@model_argument
@batch_options
@click.option(
    "--per",
    type=click.Choice(["window", "event", "file"], case_sensitive=False),
    help="One result for each of these.  [default: window; event for raven, audacity, birdnet]",
)
@click.option(
    "--summary",
    metavar="CSV",
    type=click.Path(path_type=Path),
    help="Also count the detections per class and hour.",
)
@click.option(
    "--clips",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also cut out the detections, into one folder per class.",
)
@click.option(
    "--context",
    metavar="SECONDS",
    type=click.FloatRange(0, 60),
    default=1.0,
    show_default=True,
    help="How much to keep on each side of a clip's detection.",
)
@recording_options
def classify(
    model: Model,
    paths: tuple[Path, ...],
    per: Per | None,
    format: str | None,
    output: str,
    summary: Path | None,
    clips: Path | None,
    context: float,
    options: ReadOptions,
    jobs: int | None,
    overwrite: bool,
) -> None:
    """Classify audio files, sensor tables, or folders of them."""
    from stream_app.batch.classify import classify_files
    from stream_app.batch.formats import FORMATS
    from stream_app.batch.orders import Settings

    format = format or format_of(output)
    settings = Settings(
        per=per or ("event" if FORMATS[format].of_events else "window"),
        format=format,
        reading=options,
        summary=summary,
        clips=clips,
        context_s=context,
    )
    with running("Classifying", output) as destination:
        protected = [click.get_current_context().params["model_path"]]
        report = classify_files(
            model,
            paths,
            settings=settings,
            overwrite=overwrite,
            jobs=jobs,
            protected=protected,
            **destination,
        )
    conclude("Classified", report)
