"""The arguments and options of the commands that read recordings."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from datetime import tzinfo
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream_app.cli.terminal import say
from stream_app.errors import InputError, StridulaError
from stream_app.recordings.options import AS_STATED, TIME_UNITS, ReadOptions
from stream_app.recordings.zones import parse_zone

if TYPE_CHECKING:
    from stream_app.model.inputs import Example

Command = Callable[..., Any]


def _zone(_context: click.Context, _parameter: click.Parameter, text: str | None) -> tzinfo | None:
    try:
        return None if text is None else parse_zone(text)
    except InputError as error:
        raise StridulaError(f"--timezone: {error}") from None


def _channel(_context: click.Context, _parameter: click.Parameter, text: str | None) -> object:
    if text and text.lower() != "each" and not (text.isdecimal() and int(text)):
        raise click.BadParameter("give a number from 1, or each")
    return text and (int(text) if text.isdecimal() else "each")


_READING = (
    click.option(
        "--channel",
        metavar="N|each",
        callback=_channel,
        help="Use one audio channel, counted from 1, or each by itself.  [default: all, mixed]",
    ),
    click.option(
        "--timezone",
        metavar="ZONE",
        callback=_zone,
        help="The zone of times that state none, such as Europe/Berlin, UTC or UTC+2.",
    ),
    click.option(
        "--time-expansion",
        metavar="FACTOR",
        type=click.FloatRange(0, 1000, min_open=True),
        help="How many times slower than life the files play, unless they state it.",
    ),
    click.option("--time-column", metavar="NAME", help="The column of sensor tables' times."),
    click.option(
        "--time-unit", type=click.Choice(list(TIME_UNITS)), help="Its unit, unless it states one."
    ),
    click.option("--decimal-mark", type=click.Choice(".,"), help="Settles what 1,020 means."),
    click.option(
        "--ignore-column",
        "ignore_columns",
        metavar="NAME",
        multiple=True,
        help="A column to leave out; * matches anything. May be repeated.",
    ),
)


def recording_options(command: Command) -> Command:
    """Adds the options on how to read recordings, passed as `options: ReadOptions`."""

    @wraps(command)
    def with_options(**given: Any) -> None:
        names = [option.name for option in fields(ReadOptions) if option.name in given]
        options = ReadOptions(**{name: given.pop(name) for name in names})
        command(options=options, **given)

    for option in reversed(_READING):
        option(with_options)
    return with_options


@dataclass
class Data:
    """The DATA arguments of a command."""

    paths: tuple[Path, ...]
    options: ReadOptions = AS_STATED
    skipped: list[str] = field(default_factory=list)

    def load(self) -> list[Example]:
        from stream_app.recordings.examples import load_examples

        return load_examples(
            self.paths,
            self.options,
            warn=self.skip,
            note=lambda message: say(f"Note: {message}"),
            tell=lambda message: say(f"Read {message}"),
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
    @click.option("--label-column", metavar="NAME", help="The column that holds the labels.")
    @recording_options
    @wraps(command)
    def with_data(paths: tuple[Path, ...], options: ReadOptions, **others: Any) -> None:
        data = Data(paths, options)
        command(data=data, **others)
        if data.skipped:
            raise StridulaError(
                f"finished without {len(data.skipped)} of the recordings, named above"
            )

    return with_data
