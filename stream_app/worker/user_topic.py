"""Running the relay from a user's topic beside the worker."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from stream_app.capture.fields import Fields
from stream_app.capture.shapes import Shapes
from stream_app.errors import StridulaError
from stream_app.kafka.avro import Avro
from stream_app.kafka.connection import Connection
from stream_app.kafka.relay import Relay
from stream_app.model.model import Model
from stream_app.worker.health import Watchdog
from stream_app.worker.settings import WorkerSettings

log = logging.getLogger(__name__)


@contextmanager
def relaying(
    model: Model,
    connection: Connection,
    settings: WorkerSettings,
    fields: Fields,
    registry: str | None,
    watchdog: Watchdog,
) -> Iterator[None]:
    """Does nothing without `settings.topic`. If the relay fails, the worker exits."""
    if not (topic := settings.topic):
        yield
        return
    if model.is_audio:
        raise StridulaError("--topic is for sensor readings, and this model was trained on sound")
    shapes, avro = Shapes(fields, topic, model.channels), Avro(registry) if registry else None
    relay = Relay(connection, topic, shapes, avro, settings.session_timeout)

    def run() -> None:
        try:
            relay.run(lambda: watchdog.exit_status is not None)
        except Exception as error:
            log.error("%s", error, exc_info=not isinstance(error, StridulaError))
            watchdog.begin_exit(1)

    thread = threading.Thread(target=run, name="relay", daemon=True)
    thread.start()
    yield
    thread.join()  # so that it leaves its group; the watchdog limits the wait
