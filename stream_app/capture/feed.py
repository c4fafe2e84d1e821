"""What every source is given."""

import logging
import os
import threading
from dataclasses import dataclass
from datetime import UTC, datetime

from stream_app.capture.settings import SourceSettings
from stream_app.capture.sink import Sink

log = logging.getLogger(__name__)


class Stopped(Exception):
    """The user stopped the command before a recording was through."""


@dataclass
class Feed:
    """One source's way into the sink at `destination`, and the `seconds` that it has sent."""

    sink: Sink
    stream: str
    settings: SourceSettings
    stop: threading.Event
    destination: str = ""
    seconds: float = 0.0
    failed: bool = False

    def warn(self, message: str) -> None:
        log.warning("%s: %s", self.stream, message)

    def fail(self, cause: object) -> None:
        """Report something that could not be sent; the command will exit non-zero."""
        self.failed = True
        self.warn(str(cause))


def new_run() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{os.urandom(4).hex()}"
