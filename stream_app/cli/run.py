"""`stridula run`: a whole station in one process."""

import logging
import signal
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream_app.cli.kafka_options import kafka_options, service_option
from stream_app.cli.model_options import model_file_argument
from stream_app.cli.notify_options import notify_options
from stream_app.cli.page_options import page_options
from stream_app.cli.source_options import source_options
from stream_app.cli.terminal import say
from stream_app.kafka.connection import Connection

if TYPE_CHECKING:
    from stream_app.dashboard.server import PageOptions
    from stream_app.model.reloading import ModelFile
    from stream_app.station.alerts import AlertRules


@click.command()
@model_file_argument
@click.argument("source", metavar="SOURCE...", nargs=-1, required=True, envvar="STRIDULA_SOURCE")
@page_options()
@notify_options
@source_options
@kafka_options(required=False)
@service_option(
    "--outbox-limit",
    type=click.IntRange(min=0),
    default=500,
    metavar="MB",
    help="Disk space for results while the broker is away. Detections always wait.",
)
def run(
    model_file: ModelFile,
    given: dict[str, Any],
    data: Path,
    notify: AlertRules,
    connection: Connection | None,
    outbox_limit: int,
    page: PageOptions,
) -> None:
    """Listen, classify and serve the page, with no Kafka.

    SOURCE is whatever `send` takes: mic, a URL, a file or folder, - or a TOML file of several.
    Prints the page's address, and runs until it is stopped. SIGHUP takes up a new MODEL. With
    --broker it also publishes results and detections, but no audio.
    """
    from stream_app.capture.settings import from_options
    from stream_app.dashboard.server import serve_page
    from stream_app.station.assembly import Station, check_station
    from stream_app.station.buffer import SampleBuffer

    sources, buffer = from_options(given), SampleBuffer()
    check_station(model_file, sources, data, notify)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serve_page(data, buffer, **page) as hub:
        click.echo(hub.address)
        say(f"Open that address in a browser. Reviews go to {data / 'reviews'}. Ctrl-C stops.")
        hub.run(hub.keep_clips)
        station = Station(hub, buffer, data, model_file)
        station.run(sources, notify, connection, outbox_limit * 10**6)
