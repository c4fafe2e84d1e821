"""`stridula classify`: replay recordings through a model."""

import sys
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from stream_app.cli.data_options import recording_options
from stream_app.cli.model_options import model_argument
from stream_app.cli.terminal import progress_bar, say
from stream_app.recordings.options import ReadOptions

if TYPE_CHECKING:
    from stream_app.batch.job import Report
    from stream_app.batch.orders import Per
    from stream_app.model.model import Model

FORMAT_NAMES = ("jsonl", "csv", "raven", "audacity", "birdnet")
FORMAT_OF_ENDING = {".selections.txt": "raven", ".csv": "csv"}
INTERRUPTED = 130


@click.command()
@model_argument
@click.argument(
    "paths",
    metavar="PATH...",
    nargs=-1,
    required=True,
    type=click.Path(path_type=Path, readable=False),
)
@click.option(
    "--per",
    type=click.Choice(["window", "event", "file"], case_sensitive=False),
    help="One result for each of these.  [default: window; event for raven, audacity, birdnet]",
)
@click.option(
    "--format",
    type=click.Choice(FORMAT_NAMES, case_sensitive=False),
    help="[default: jsonl; csv or raven if OUT ends in .csv or .selections.txt]",
)
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    default="-",
    help="A file, or FOLDER/ for a file per recording, and not standard output. "
    "The same command then resumes a run that was stopped.",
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
@click.option(
    "-j", "--jobs", metavar="N", type=click.IntRange(min=1), help="Processes.  [default: all cores]"
)
@click.option("--overwrite", is_flag=True, help="Replace the results of an earlier run.")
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
    from stream_app.batch.job import Listener
    from stream_app.batch.orders import Settings

    format = format or _format_of(output)
    settings = Settings(
        per=per or ("event" if FORMATS[format].of_events else "window"),
        format=format,
        reading=options,
        summary=summary,
        clips=clips,
        context_s=context,
    )
    with ExitStack() as stack:
        to = _destination(output, stack)
        # A bar would be drawn between the results if they go to the terminal too.
        on_screen = not isinstance(to, Path) and to.isatty()
        listener = Listener(
            progress=Listener.progress
            if on_screen
            else stack.enter_context(progress_bar("Classifying")),
            skipped=lambda message: _tell(f"Skipped: {message}"),
            note=lambda message: _tell(f"Note: {message}"),
        )
        try:
            report = classify_files(
                model,
                paths,
                to,
                settings,
                per_recording=output.endswith(("/", "\\")) or Path(output).is_dir(),
                overwrite=overwrite,
                jobs=jobs,
                listener=listener,
                protected=[click.get_current_context().params["model_path"]],
            )
        except KeyboardInterrupt:
            _tell("Stopped. The same command will resume." if isinstance(to, Path) else "Stopped.")
            sys.exit(INTERRUPTED)
    say(_closing_line(report))
    if report.skipped:
        sys.exit(1)


def _format_of(output: str) -> str:
    endings = FORMAT_OF_ENDING.items()
    return next((name for ending, name in endings if output.lower().endswith(ending)), "jsonl")


def _destination(output: str, stack: ExitStack) -> Path | BinaryIO:
    if output in ("-", "/dev/stdout"):
        return sys.stdout.buffer
    path = Path(output)
    return stack.enter_context(path.open("wb")) if path.is_char_device() or path.is_fifo() else path


def _tell(message: str) -> None:
    """Say something in place of the progress bar, which is then drawn again below it."""
    say(f"\r\033[K{message}" if sys.stderr.isatty() else message)


def _closing_line(report: Report) -> str:
    total = report.recordings + len(report.skipped)
    line = (
        f"Classified {report.recordings:,} of {total:,} recordings "
        f"({timedelta(seconds=round(report.seconds))}); results: {report.results:,}"
    )
    return f"{line}; skipped, as named above: {len(report.skipped):,}" if report.skipped else line
