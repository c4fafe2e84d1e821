"""`stridula worker`."""

import logging
import sys
from typing import TYPE_CHECKING, Any

import click

from stream_app.cli.kafka_options import kafka_options, service_option
from stream_app.cli.model_options import model_argument
from stream_app.kafka.connection import Connection
from stream_app.worker.settings import WorkerSettings

if TYPE_CHECKING:
    from stream_app.model.model import Model

METRICS_PORTS = range(9410, 9510)
_SECONDS = click.FloatRange(1, 7 * 86_400)


@click.command()
@model_argument
@kafka_options()
@service_option("--output-prefix", show_default="--prefix", help="Start of the output topics.")
@service_option(
    "--group",
    show_default="OUTPUT_PREFIX.worker",
    help="Workers of one group share the streams between them.",
)
@service_option(
    "--idle-timeout",
    type=_SECONDS,
    default=WorkerSettings.idle_timeout,
    help="Seconds of silence after which a run is closed.",
)
@service_option(
    "--max-streams",
    type=click.IntRange(min=1),
    default=WorkerSettings.max_streams,
    help="Open runs beyond which the least recently seen is closed.",
)
@service_option(
    "--session-timeout",
    type=_SECONDS,
    default=WorkerSettings.session_timeout,
    help="Seconds before a dead worker's streams go to the others.",
)
@service_option(
    "--stall-timeout",
    type=_SECONDS,
    default=WorkerSettings.stall_timeout,
    help="Seconds without progress after which the worker exits with status 1.",
)
@service_option("--metrics/--no-metrics", default=True, help="Serve /metrics, /live and /ready.")
@service_option("--metrics-host", default="127.0.0.1", help="Address to serve them on.")
@service_option(
    "--metrics-port",
    type=click.IntRange(0, 65535),
    show_default=f"the first free one from {METRICS_PORTS[0]}",
    help="Port to serve them on; 0 is any free one.",
)
@service_option("--verbose", is_flag=True, help="Also log what Faust and its Kafka client do.")
def worker(
    model: Model,
    connection: Connection,
    output_prefix: str | None,
    group: str | None,
    metrics: bool,
    metrics_host: str,
    metrics_port: int | None,
    verbose: bool,
    **limits: Any,
) -> None:
    """Classify the streams in Kafka until stopped.

    Reads PREFIX.chunks and writes PREFIX.memberships, .detections and .rejected, creating those
    that are missing. Start more workers to share the load.
    """
    from stream_app.worker.health import serve_health
    from stream_app.worker.service import Worker

    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s",
        level=logging.INFO if verbose else logging.CRITICAL,
    )
    # Faust logs under the module of its subclasses.
    logging.getLogger("stream_app.worker.faust_app").setLevel(logging.root.level)
    log = logging.getLogger("stream_app")
    log.setLevel(logging.INFO)
    output_prefix = output_prefix or connection.prefix
    group = group or f"{output_prefix}.worker"
    service = Worker(
        model, connection, WorkerSettings(group=group, output_prefix=output_prefix, **limits)
    )
    log.info("Model %s, group %s, Kafka at %s", model.hash, group, connection.broker)
    if metrics:
        ports = METRICS_PORTS if metrics_port is None else [metrics_port]
        url = serve_health(metrics_host, ports, service.watchdog, service.metrics.registry)
        log.info("Metrics at %s/metrics", url)
    service.run()
    sys.exit(service.watchdog.exit_status)
