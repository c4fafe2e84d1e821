"""`stridula review`: the page, on results in a file."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_app.cli.data_options import recording_options
from stream_app.cli.page_options import page_options, serve_until_stopped
from stream_app.cli.terminal import say
from stream_app.recordings.options import ReadOptions

if TYPE_CHECKING:
    from stream_app.dashboard.server import PageOptions

_EXISTING = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("results", type=_EXISTING)
@click.option(
    "--recordings",
    type=_EXISTING,
    multiple=True,
    help="Where the recordings are, if not where the results say.",
)
@recording_options
@page_options(port=8711, storage=False)
def review(
    results: Path, recordings: tuple[Path, ...], options: ReadOptions, page: PageOptions
) -> None:
    """Review what classify or find wrote, in a browser.

    Reviews go to the folder RESULTS.reviews, which `train` takes as it is.
    """
    from stream_app.dashboard.reviewing import review_results, reviews_folder
    from stream_app.history.precision import precisions

    with review_results(results, recordings, options, say, **page) as hub:
        serve_until_stopped(hub.address, reviews_folder(results))
        with hub.history.database.reading() as db:
            for row in filter(lambda row: row.reviewed, precisions(db)):
                best = "" if row.estimate is None else f" {row.estimate:.0%},"
                say(
                    f"{row.label}, from confidence {row.threshold:g}: precision{best} "
                    f"between {row.low:.0%} and {row.high:.0%} "
                    f"({row.reviewed:,} of {row.hits:,} hits reviewed)"
                )
