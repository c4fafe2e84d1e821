"""`stridula watch`: the live page."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_app.cli.kafka_options import kafka_options, service_option
from stream_app.cli.notify_options import notify_options
from stream_app.cli.page_options import page_options, serve_until_stopped
from stream_app.kafka.connection import Connection

if TYPE_CHECKING:
    from stream_app.dashboard.server import PageOptions
    from stream_app.station.alerts import AlertRules


@click.command()
@kafka_options()
@service_option("--output-prefix", help="The worker's --output-prefix, if it has one.")
@page_options()
@notify_options
@service_option(
    "--clip-rate",
    type=click.IntRange(min=1),
    default=8,
    metavar="MB",
    help="Most to read from Kafka each second, to keep clips that nobody has opened.",
)
def watch(
    connection: Connection,
    output_prefix: str | None,
    data: Path,
    page: PageOptions,
    clip_rate: int,
    notify: AlertRules,
) -> None:
    """Serve a page to watch stations and correct detections.

    Prints the page's address, and runs until it is stopped.
    """
    from stream_app.dashboard.watching import watch_kafka
    from stream_app.station.alerts import alerting

    logging.basicConfig(format="%(asctime)s %(message)s")
    with (
        watch_kafka(
            connection,
            data,
            output_prefix=output_prefix,
            clip_bytes_per_s=clip_rate * 10**6,
            **page,
        ) as hub,
        alerting(hub, data, notify),
    ):
        serve_until_stopped(hub.address, data / "reviews")
