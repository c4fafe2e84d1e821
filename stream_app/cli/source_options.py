"""The options of the commands that capture: each is a field of `SourceSettings`."""

from functools import wraps
from typing import Any

import click
from click.core import ParameterSource

from stream_app.cli.field_options import field_options
from stream_app.cli.kafka_options import Command, service_option

_POSITIVE = click.FloatRange(0, min_open=True)


def _list_devices(context: click.Context, _parameter: click.Parameter, wanted: bool) -> None:
    if wanted:
        from stream_app.capture.card import input_devices

        click.echo("\n".join(input_devices()) or "No sound card can record.")
        context.exit()


def _channel(text: str) -> int | str:
    return "each" if text.lower() == "each" else click.IntRange(1).convert(text, None, None)


_OPTIONS = (
    service_option("--stream", metavar="ID", show_default="from SOURCE", help="The stream's name."),
    click.option(
        "--speed",
        type=click.FloatRange(0),
        metavar="X",
        help="Play a recording at X times real time. By default, and with 0, as fast as possible.",
    ),
    click.option(
        "--channel", type=_channel, metavar="N|each", help="Only this one, or each as a stream."
    ),
    click.option("--timezone", metavar="ZONE", help="The zone of files' times that state none."),
    click.option("--time-expansion", type=_POSITIVE, metavar="X", help="Of slowed-down files."),
    click.option("--time-column", metavar="NAME", help="The column of tables that has the times."),
    click.option("--time-unit", metavar="UNIT", help="Of that column: s, ms, us, ns, min or h."),
    click.option("--decimal-mark", metavar=".|,", help="Of tables that leave it in doubt."),
    click.option("--follow", is_flag=True, help="Keep taking the files that appear in a folder."),
    click.option(
        "--settle", type=_POSITIVE, metavar="SECONDS", help="How long a new file must rest (5)."
    ),
    click.option("--state", metavar="FILE", help="Where to note the followed files that are done."),
    click.option("--rate", type=_POSITIVE, metavar="HZ", help="Of raw PCM or a sound card."),
    click.option("--channels", type=click.IntRange(1), metavar="N", help="Of the same (1)."),
    click.option(
        "--encoding",
        type=click.Choice(
            ["u8", "s16le", "s24le", "s24_32le", "s32le", "f32le", "f64le"], case_sensitive=False
        ),
        help="Of raw PCM (s16le).",
    ),
    click.option("--live", is_flag=True, help="Treat a pipe or URL as live, however it looks."),
    click.option(
        "--watchdog", type=_POSITIVE, metavar="SECONDS", help="Reopen after so long silent (15)."
    ),
    click.option(
        "--list-devices",
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=_list_devices,
        help="List the sound cards and exit.",
    ),
)


def source_options(command: Command) -> Any:
    """Passes `source`, the command's own argument, and the options that were set, as `given`."""

    @wraps(command)
    def with_given(**options: Any) -> None:
        from stream_app.capture.settings import SourceSettings

        origin = click.get_current_context().get_parameter_source
        values = {name: options.pop(name) for name in SourceSettings.__struct_fields__}
        given = {k: v for k, v in values.items() if origin(k) is not ParameterSource.DEFAULT}
        command(given=given, **options)

    decorated: Any = field_options(with_given)
    # Tables have more units than messages do, so --time-unit is the one above.
    decorated.__click_params__[:] = [p for p in decorated.__click_params__ if p.name != "time_unit"]
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
