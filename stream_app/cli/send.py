"""`stridula send`."""

import logging
import signal
import sys
from datetime import timedelta
from typing import Any

import click

from stream_app.cli.kafka_options import kafka_options, service_option
from stream_app.cli.source_options import source_options
from stream_app.cli.terminal import say
from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection

_ERASE_LINE = "\r\x1b[K"
_POSITIVE = click.FloatRange(0, min_open=True)


# Extra arguments are refused below: click would quote them, and a URL may hold a password.
@click.command(context_settings={"allow_extra_args": True})
@click.argument("source", envvar="STRIDULA_SOURCE")
@kafka_options()
@source_options
@service_option(
    "--buffer-mb", type=_POSITIVE, default=256, help="Live audio to keep while Kafka is away."
)
@service_option(
    "--patience", type=_POSITIVE, default=120, help="Seconds that a recording waits for Kafka."
)
def send(connection: Connection, buffer_mb: float, patience: float, given: dict[str, Any]) -> None:
    """Send audio or sensor readings to Kafka.

    \b
    SOURCE is one of:
      FILE or FOLDER     recordings or sensor tables
      -                  WAV or raw PCM on standard input
      mic, mic:DEVICE    a sound card
      rtsp://, http://   a camera or an audio server
      mqtt://HOST/TOPIC  sensor readings
      FILE.toml          several of these

    The exit status is 0 only if everything was delivered.
    """
    from stream_app.capture.settings import from_options
    from stream_app.capture.threads import Sending
    from stream_app.kafka.sender import Sender

    if click.get_current_context().args:
        raise StridulaError("give one SOURCE; for several, name a folder or a TOML file")
    sources = from_options(given)
    erase = _ERASE_LINE if sys.stderr.isatty() else ""
    logging.basicConfig(format=f"{erase}%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sender = Sender(connection, buffer_mb=buffer_mb, patience_s=patience)
    sending = Sending(sender, sources, destination=f"{connection.broker} {sender.topic}")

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
