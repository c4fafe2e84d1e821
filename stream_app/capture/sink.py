"""Where sources deliver: Kafka's `Sender`, or a station's own engine."""

from collections import Counter
from datetime import timedelta
from typing import Protocol

from msgspec.structs import replace

from stream_app.errors import StridulaError
from stream_app.model.inputs import Chunk, Readings

MAX_NAME_BYTES = 512
MAX_CHANNELS = 256
MAX_RATE = 1_000_000


class SinkError(StridulaError):
    """The sink takes nothing more, from any source."""


class Sink(Protocol):
    """Takes pieces from any number of threads, and keeps each stream's in order."""

    lost: Counter[str]  # pieces dropped or refused, by stream

    def send(self, piece: Chunk | Readings, *, patience_s: float | None = None) -> None:
        """Take a piece of a recording, waiting for room."""

    def offer(self, piece: Chunk | Readings) -> bool:
        """Take a piece of a live stream at once, or drop it and say False."""

    def end(self, stream: str, run: str) -> None:
        """Mark the end of a run, if it is open."""

    def flush(self, stream: str, *, patience_s: float | None = None) -> None:
        """Wait until each piece of the stream is either safe or counted in `lost`."""

    def check(self) -> None:
        """Raise the error, if there is one, after which nothing more can be delivered."""

    def close(self, *, patience_s: float | None = None) -> None:
        """End all runs, and wait until they are safe."""


def end_marker(last: Chunk | Readings) -> Chunk | Readings:
    """The empty piece that ends the run whose latest piece is `last`."""
    if isinstance(last, Readings):
        return replace(last, times=last.times[:0], values=last.values[:0], start=False, end=True)
    frames = len(last.samples)
    moment = last.time and last.time + timedelta(seconds=frames / last.rate)
    return replace(
        last, samples=last.samples[:0], offset=last.offset + frames, time=moment, end=True
    )
