"""`stridula send`."""

import logging
import signal
import sys
from datetime import timedelta
from typing import Any

import click
from click.core import ParameterSource

from stream_app.cli.kafka_options import kafka_options, service_option
from stream_app.cli.terminal import say
from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection

_ERASE_LINE = "\r\x1b[K"
_POSITIVE = click.FloatRange(0, min_open=True)


def _list_devices(context: click.Context, _parameter: click.Parameter, wanted: bool) -> None:
    if wanted:
        from stream_app.capture.card import input_devices

        click.echo("\n".join(input_devices()) or "No sound card can record.")
        context.exit()


# Extra arguments are refused below: click would quote them, and a URL may hold a password.
@click.command(context_settings={"allow_extra_args": True})
@click.argument("source", envvar="STRIDULA_SOURCE")
@kafka_options()
@service_option("--stream", metavar="ID", show_default="from SOURCE", help="The stream's name.")
@click.option(
    "--speed",
    type=click.FloatRange(0),
    metavar="X",
    help="Send a recording at X times real time. By default, and with 0, as fast as possible.",
)
@click.option(
    "--channel", type=click.IntRange(1), metavar="N", help="Send only this one, of files."
)
@click.option("--timezone", metavar="ZONE", help="The zone of files' times that state none.")
@click.option("--follow", is_flag=True, help="Keep sending the files that appear in a folder.")
@click.option(
    "--settle", type=_POSITIVE, metavar="SECONDS", help="How long a new file must rest first (5)."
)
@click.option("--state", metavar="FILE", help="Where to note the files sent (in the folder).")
@click.option("--rate", type=_POSITIVE, metavar="HZ", help="Of raw PCM or a sound card.")
@click.option("--channels", type=click.IntRange(1), metavar="N", help="Of the same (1).")
@click.option(
    "--encoding",
    type=click.Choice(["u8", "s16le", "s24le", "s32le", "f32le", "f64le"], case_sensitive=False),
    help="Of raw PCM (s16le).",
)
@click.option("--live", is_flag=True, help="Treat a pipe or URL as live, whatever it looks like.")
@click.option(
    "--watchdog", type=_POSITIVE, metavar="SECONDS", help="Reopen after so long without audio (15)."
)
@service_option(
    "--buffer-mb", type=_POSITIVE, default=256, help="Live audio to keep while Kafka is away."
)
@service_option(
    "--patience", type=_POSITIVE, default=120, help="Seconds that a recording waits for Kafka."
)
@click.option(
    "--list-devices",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_list_devices,
    help="List the sound cards and exit.",
)
def send(connection: Connection, buffer_mb: float, patience: float, **options: Any) -> None:
    """Send audio or sensor readings to Kafka.

    \b
    SOURCE is one of:
      FILE or FOLDER     recordings or sensor tables
      -                  WAV or raw PCM on standard input
      mic, mic:DEVICE    a sound card
      rtsp://, http://   a camera or an audio server
      FILE.toml          several of these

    The exit status is 0 only if everything was delivered.
    """
    from stream_app.capture.settings import from_options
    from stream_app.capture.threads import Sending
    from stream_app.kafka.sender import Sender

    context = click.get_current_context()
    if context.args:
        raise StridulaError("give one SOURCE; for several, name a folder or a TOML file")
    given = {
        name: value
        for name, value in options.items()
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT
    }
    sources = from_options(given)
    erase = _ERASE_LINE if sys.stderr.isatty() else ""
    logging.basicConfig(format=f"{erase}%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sender = Sender(connection, buffer_mb=buffer_mb, patience_s=patience)
    sending = Sending(sender, sources, f"{connection.broker} {sender.topic}")

    def amount() -> str:
        return f"{timedelta(seconds=round(sending.seconds))} in {sender.delivered:,} messages"

    def show_progress() -> None:
        if erase:
            click.echo(f"{erase}Sending: {amount()}", nl=False, err=True)

    try:
        sending.finish(show_progress)
    finally:
        click.echo(erase, nl=False, err=True)
    if not sending.failed:
        say(f"Sent {amount()} to {sender.topic}.")
    elif sender.delivered:
        raise StridulaError(f"not everything was sent, only {amount()}")
    else:
        sys.exit(1)  # the source has said why
