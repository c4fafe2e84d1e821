"""`stridula worker`."""

import logging
import sys
from copy import replace
from typing import TYPE_CHECKING, Any

import click

from stream_app.cli.field_options import field_options
from stream_app.cli.kafka_options import kafka_options, service_option
from stream_app.cli.model_options import model_file_argument
from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection
from stream_app.worker.settings import WorkerSettings

if TYPE_CHECKING:
    from stream_app.model.model import Model
    from stream_app.model.reloading import ModelFile

METRICS_PORTS = range(9410, 9510)
_SECONDS = click.FloatRange(1, 7 * 86_400)


@click.command()
@model_file_argument
@kafka_options()
@service_option("--topic", help="Read sensor readings from this topic of yours. It is only read.")
@field_options
@service_option("--schema-registry", metavar="URL", help="Where the topic's Avro schemas are.")
@service_option("--output-prefix", show_default="--prefix", help="Start of the output topics.")
@service_option(
    "--group",
    show_default="OUTPUT_PREFIX[.TOPIC].worker",
    help="Workers of one group share the streams between them.",
)
@service_option(
    "--idle-timeout",
    type=_SECONDS,
    show_default=f"{WorkerSettings.idle_timeout}, or the longest hole that a sensor model bridges",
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
    model_file: ModelFile,
    connection: Connection,
    topic: str | None,
    schema_registry: str | None,
    idle_timeout: float | None,
    output_prefix: str | None,
    group: str | None,
    metrics: bool,
    metrics_host: str,
    metrics_port: int | None,
    verbose: bool,
    **options: Any,
) -> None:
    """Classify the streams in Kafka until stopped.

    Reads PREFIX.chunks and writes PREFIX.memberships, .detections, .status and .rejected,
    creating those that are missing. Start more workers to share the load. SIGHUP reloads MODEL.
    """
    from stream_app.capture.fields import Fields
    from stream_app.worker.health import serve_health
    from stream_app.worker.service import Worker
    from stream_app.worker.user_topic import relaying

    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s",
        level=logging.INFO if verbose else logging.CRITICAL,
    )
    # Faust logs under the module of its subclasses.
    logging.getLogger("stream_app.worker.faust_app").setLevel(logging.root.level)
    log = logging.getLogger("stream_app")
    log.setLevel(logging.INFO)
    model, output_prefix = model_file.model, output_prefix or connection.prefix
    fields = Fields(**{name: options.pop(name) for name in Fields.__struct_fields__})
    if topic:
        connection = replace(connection, prefix=f"{output_prefix}.{topic}")
    elif fields != Fields() or schema_registry:
        raise StridulaError("fields and schemas are those of a topic of yours: give --topic too")
    settings = WorkerSettings(
        group=group or f"{connection.prefix if topic else output_prefix}.worker",
        output_prefix=output_prefix,
        topic=topic,
        idle_timeout=idle_timeout or _usual_idle_timeout(model),
        **options,
    )
    service = Worker(model_file, connection, settings)
    log.info("Model %s, group %s, Kafka at %s", model.hash, settings.group, connection.broker)
    if metrics:
        ports = METRICS_PORTS if metrics_port is None else [metrics_port]
        url = serve_health(metrics_host, ports, service.watchdog, service.metrics.registry)
        log.info("Metrics at %s/metrics", url)
    with relaying(model, connection, settings, fields, schema_registry, service.watchdog):
        service.run()
    sys.exit(service.watchdog.exit_status)


def _usual_idle_timeout(model: Model) -> float:
    """A sensor that reports every few minutes is not idle after one."""
    from features.sensors.extractor import SensorExtractor
    from stream_app.engine.grid import limits_of

    if not isinstance(model.extractor, SensorExtractor):
        return WorkerSettings.idle_timeout
    return max(WorkerSettings.idle_timeout, limits_of(model.extractor).bridge / model.rate)
