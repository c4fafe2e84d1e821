"""`stridula watch`: the live page."""

import logging
import signal
import time
from contextlib import suppress
from pathlib import Path

import click

from stream_app.cli.kafka_options import kafka_options, service_option
from stream_app.cli.terminal import say
from stream_app.kafka.connection import Connection


@click.command()
@kafka_options()
@service_option("--output-prefix", help="The worker's --output-prefix, if it has one.")
@service_option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default="stridula-data",
    help="Folder for the history, clips and reviews.",
)
@service_option("--host", default="127.0.0.1", help="Address to serve on; others need a token.")
@service_option("--port", type=click.IntRange(0, 65535), default=8710, help="0 takes a free one.")
@service_option("--token", help="Secret that visitors must give. Prefer the variable.")
@service_option(
    "--clip-limit",
    type=click.IntRange(min=0),
    default=2000,
    metavar="MB",
    help="Disk space for clips. Reviewed ones do not count, and are never removed.",
)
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
    host: str,
    port: int,
    token: str | None,
    clip_limit: int,
    clip_rate: int,
) -> None:
    """Serve a page to watch stations and correct detections.

    Prints the page's address, and runs until it is stopped.
    """
    from stream_app.dashboard.watching import watch_kafka

    logging.basicConfig(format="%(asctime)s %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        watch_kafka(
            connection,
            data,
            output_prefix=output_prefix,
            host=host,
            port=port,
            token=token,
            clip_limit_bytes=clip_limit * 10**6,
            clip_bytes_per_s=clip_rate * 10**6,
        ) as hub,
    ):
        click.echo(hub.address)
        say(f"Open that address in a browser. Reviews go to {data / 'reviews'}. Ctrl-C stops.")
        while True:
            time.sleep(3600)
