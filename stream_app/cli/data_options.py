"""The arguments and options of the commands that read recordings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream_app.cli.terminal import say
from stream_app.errors import InputError, StridulaError
from stream_app.recordings.zones import parse_zone

if TYPE_CHECKING:
    from stream_app.model.inputs import Example

Command = Callable[..., Any]


def _zone(_context: click.Context, _parameter: click.Parameter, text: str | None) -> tzinfo | None:
    try:
        return None if text is None else parse_zone(text)
    except InputError as error:
        raise StridulaError(f"--timezone: {error}") from None


def recording_options(command: Command) -> Command:
    """Adds --channel and --timezone, passed as `channel` and `timezone` for `open_source`."""
    command = click.option(
        "--timezone",
        metavar="ZONE",
        callback=_zone,
        help="The zone of times that state none, such as Europe/Berlin, UTC or UTC+2.",
    )(command)
    return click.option(
        "--channel",
        type=click.IntRange(min=1),
        metavar="N",
        help="Use only this audio channel, counted from 1, and not the mean of all.",
    )(command)


@dataclass
class Data:
    """The DATA arguments of a command."""

    paths: tuple[Path, ...]
    label_column: str | None = None
    channel: int | None = None
    timezone: tzinfo | None = None
    skipped: list[str] = field(default_factory=list)

    def load(self) -> list[Example]:
        from stream_app.recordings.examples import load_examples

        return load_examples(
            self.paths,
            label_column=self.label_column,
            channel=self.channel,
            timezone=self.timezone,
            warn=self.skip,
            note=lambda message: say(f"Note: {message}"),
        )

    def skip(self, message: str) -> None:
        """Name a recording that cannot be used."""
        self.skipped.append(message)
        say(f"Skipped: {message}")


def data_arguments(command: Command) -> Command:
    """Adds DATA... and its options, passed as `data: Data`.

    If recordings were skipped, the command does all its work and then exits with status 1.
    """

    @click.argument(
        "paths", metavar="DATA...", nargs=-1, required=True, type=click.Path(path_type=Path)
    )
    @click.option(
        "--label-column", metavar="NAME", help="The column of Raven tables that holds the labels."
    )
    @recording_options
    @wraps(command)
    def with_data(
        paths: tuple[Path, ...],
        label_column: str | None,
        channel: int | None,
        timezone: tzinfo | None,
        **options: Any,
    ) -> None:
        data = Data(paths, label_column, channel, timezone)
        command(data=data, **options)
        if data.skipped:
            raise StridulaError(
                f"finished without {len(data.skipped)} of the recordings, named above"
            )

    return with_data
