"""What the commands that run over many recordings share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from stream_app.cli.terminal import progress_bar, say

if TYPE_CHECKING:
    from stream_app.batch.job import Report

FORMAT_NAMES = ("jsonl", "csv", "raven", "audacity", "birdnet")
FORMAT_OF_ENDING = {".selections.txt": "raven", ".csv": "csv"}
INTERRUPTED = 130

_OPTIONS = (
    click.argument(
        "paths",
        metavar="PATH...",
        nargs=-1,
        required=True,
        type=click.Path(path_type=Path, readable=False),
    ),
    click.option(
        "--format",
        type=click.Choice(FORMAT_NAMES, case_sensitive=False),
        help="[default: jsonl; csv or raven if OUT ends in .csv or .selections.txt]",
    ),
    click.option(
        "-o",
        "--output",
        metavar="OUT",
        default="-",
        help="A file, or FOLDER/ for a file per recording, and not standard output. "
        "The same command then resumes a run that was stopped.",
    ),
    click.option(
        "-j",
        "--jobs",
        metavar="N",
        type=click.IntRange(min=1),
        help="Processes.  [default: all cores]",
    ),
    click.option("--overwrite", is_flag=True, help="Replace the results of an earlier run."),
)


def batch_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        option(command)
    return command


def format_of(output: str) -> str:
    endings = FORMAT_OF_ENDING.items()
    return next((name for ending, name in endings if output.lower().endswith(ending)), "jsonl")


@contextmanager
def running(title: str, output: str) -> Iterator[dict[str, Any]]:
    """Yield the keywords of `classify_files` that say where results and messages go."""
    from stream_app.batch.job import Listener

    with ExitStack() as stack:
        to = _destination(output, stack)
        # A bar would be drawn between the results if they go to the terminal too.
        on_screen = not isinstance(to, Path) and to.isatty()
        listener = Listener(
            progress=Listener.progress if on_screen else stack.enter_context(progress_bar(title)),
            skipped=lambda message: _tell(f"Skipped: {message}"),
            note=lambda message: _tell(f"Note: {message}"),
        )
        per_recording = output.endswith(("/", "\\")) or Path(output).is_dir()
        try:
            yield {"to": to, "listener": listener, "per_recording": per_recording}
        except KeyboardInterrupt:
            _tell("Stopped. The same command will resume." if isinstance(to, Path) else "Stopped.")
            sys.exit(INTERRUPTED)


def conclude(verb: str, report: Report) -> None:
    total = report.recordings + len(report.skipped)
    line = (
        f"{verb} {report.recordings:,} of {total:,} recordings "
        f"({timedelta(seconds=round(report.seconds))}); results: {report.results:,}"
    )
    say(f"{line}; skipped, as named above: {len(report.skipped):,}" if report.skipped else line)
    if report.skipped:
        sys.exit(1)


def _destination(output: str, stack: ExitStack) -> Path | BinaryIO:
    if output in ("-", "/dev/stdout"):
        return sys.stdout.buffer
    path = Path(output)
    return stack.enter_context(path.open("wb")) if path.is_char_device() or path.is_fifo() else path


def _tell(message: str) -> None:
    """Say something in place of the progress bar, which is then drawn again below it."""
    say(f"\r\033[K{message}" if sys.stderr.isatty() else message)
