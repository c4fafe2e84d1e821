"""What every source is given."""

import logging
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec.structs import replace

from stream_app.capture.settings import SourceSettings
from stream_app.capture.sink import Sink
from stream_app.errors import InputError
from stream_app.model.inputs import Chunk, Readings

log = logging.getLogger(__name__)


class Stopped(Exception):
    """The user stopped the command before a recording was through."""


@dataclass
class Feed:
    """One source's way into the sink at `destination`, and how it has fared.

    The `expected` rate and channels are the model's, if that is known.
    If `is_repeatable`, a file is the same run
    each time, so that its results count as repeats.
    """

    sink: Sink
    stream: str
    settings: SourceSettings
    stop: threading.Event
    destination: str = ""
    expected_rate: float | None = None
    expected_channels: tuple[str, ...] = ()
    is_repeatable: bool = False
    seconds: float = 0.0
    streams: set[str] = field(default_factory=set)
    trouble: str | None = None
    failed: bool = False
    is_live: bool = False
    is_done: bool = False

    def parted(self, piece: Chunk | Readings) -> Sequence[Chunk | Readings]:
        """The piece as it is to be delivered: whole, or the chosen channels, each a stream."""
        channel = self.settings.channel
        if isinstance(piece, Readings) or channel is None:
            parts = [piece]
        else:
            numbers = range(1, piece.samples.shape[1] + 1)
            names = {n: f"{self.stream}/{n}" for n in numbers}
            if channel != "each":
                if channel not in numbers:
                    raise InputError(f"no channel {channel}: choose from 1 to {numbers[-1]}")
                names = {channel: self.stream}
            parts = [
                replace(piece, stream=name, samples=piece.samples[:, [n - 1]])
                for n, name in names.items()
            ]
        self.streams.update(part.stream for part in parts)
        return parts

    def end(self, run: str) -> None:
        for stream in self.streams:
            self.sink.end(stream, run)

    def warn(self, message: str) -> None:
        log.warning("%s: %s", self.stream, message)

    def fail(self, cause: object) -> None:
        """Report something that could not be sent; the command will exit non-zero."""
        self.failed, self.trouble = True, str(cause)
        self.warn(str(cause))


def new_run() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{os.urandom(4).hex()}"
