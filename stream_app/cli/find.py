"""`stridula find`: search recordings for sounds like a few examples."""

import sys
from pathlib import Path

import click

from stream_app.cli.batch_options import batch_options, conclude, format_of, running
from stream_app.cli.data_options import Data, recording_options
from stream_app.cli.training_options import encoder_options
from stream_app.recordings.options import ReadOptions


@click.command()
@click.argument("examples", type=click.Path(exists=True, path_type=Path))
@batch_options
@click.option(
    "--top",
    metavar="N",
    type=click.IntRange(1, 1_000_000),
    default=100,
    show_default=True,
    help="How many hits to give for each class.",
)
@click.option("--label", metavar="NAME", help="The class of a clip.  [default: its name]")
@encoder_options
@recording_options
def find(
    examples: Path,
    paths: tuple[Path, ...],
    format: str | None,
    output: str,
    jobs: int | None,
    overwrite: bool,
    top: int,
    label: str | None,
    encoder: str | None,
    encoder_rate: float | None,
    options: ReadOptions,
) -> None:
    """Find the stretches most like EXAMPLES, best first.

    EXAMPLES is a clip, a folder of clips, or labelled recordings as `train` takes them.
    """
    from stream_app.batch.classify import classify_files, recordings_for
    from stream_app.batch.orders import Settings
    from stream_app.model.encoders import open_encoder
    from stream_app.search.asking import ask
    from stream_app.search.clips import clips_among
    from stream_app.search.ranking import Best

    data = Data((examples,), options)
    settings = Settings(per="event", format=format or format_of(output), reading=options)
    with running("Searching", output) as destination:
        network = open_encoder(encoder, encoder_rate)
        shown = clips_among(examples, options, label, data.skip) or data.load()
        query = ask(shown, recordings_for(paths, settings), options, top, network, data.skip)
        best = Best(query)
        report = classify_files(
            query,
            paths,
            settings=settings,
            overwrite=overwrite,
            jobs=jobs,
            protected=[examples, Path(encoder or examples)],
            through=best.before,
            **destination,
        )
    report.results = len(best)
    conclude("Searched", report)
    if data.skipped:
        sys.exit(1)
