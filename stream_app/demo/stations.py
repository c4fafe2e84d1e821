"""Stations that play held-out recordings into Kafka, in real time."""

import random
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import cycle

from msgspec.structs import replace

from stream_app.errors import InputError
from stream_app.kafka.connection import Connection
from stream_app.kafka.sender import DeliveryError, Sender
from stream_app.kafka.sources.feed import Feed, Stopped, new_run
from stream_app.kafka.sources.replay import send_audio, send_recording
from stream_app.kafka.sources.settings import SourceSettings
from stream_app.model.inputs import Example, Readings
from stream_app.model.results import Result

# Each of these falls into its own partition of the mock cluster, which keeps only 5 MiB of one.
STATIONS = ("meadow", "hedge", "orchard", "wood")
CLIP_S = 10.0
CLIP_WINDOWS = 8


@dataclass(frozen=True)
class Clip:
    """A stretch of an example. A result's time plus `shift_s` is the time in the example."""

    example: Example
    shift_s: float

    def truth(self, result: Result) -> str | None:
        """The label at the middle of a result's window, if there is one."""
        middle = (result.start_s + result.end_s) / 2 + self.shift_s
        for span in self.example.spans:
            if span.start_s is None or span.end_s is None or span.start_s <= middle < span.end_s:
                return span.label
        return None


@contextmanager
def playing(
    connection: Connection, examples: Sequence[Example], window_s: float
) -> Iterator[dict[str, Clip]]:
    """Play the examples in turn, each as a run, and yield what each run holds."""
    clips: dict[str, Clip] = {}
    order = random.Random(0).sample(examples, len(examples))
    length_s = max(CLIP_S, CLIP_WINDOWS * window_s)
    stop = threading.Event()

    def play(feed: Feed, first: int) -> None:
        with suppress(Stopped, DeliveryError):  # closing the sender raises the latter again
            for example in cycle(order[first:] + order[:first]):
                _play(feed, example, length_s, clips)

    with Sender(connection, patience_s=10) as sender:
        threads = [
            threading.Thread(
                target=play,
                args=(
                    Feed(sender, name, SourceSettings(source=name, speed=1), stop),
                    number * len(order) // len(STATIONS),
                ),
                daemon=True,
            )
            for number, name in enumerate(STATIONS)
        ]
        try:
            for thread in threads:
                thread.start()
            yield clips
        finally:
            stop.set()


def _play(feed: Feed, example: Example, length_s: float, clips: dict[str, Clip]) -> None:
    source, run = example.source, new_run()
    from_s = min(span.start_s or 0 for span in example.spans)
    try:
        if isinstance(source, Readings):
            elapsed, now = source.times - source.times[0] - from_s, time.time()
            rows = (elapsed >= 0) & (elapsed < length_s)
            clips[run] = Clip(example, from_s - now)
            live = replace(source, times=now + elapsed[rows], values=source.values[rows], utc=True)
            send_recording(feed, live, run)
        else:
            clips[run] = Clip(example, from_s)
            blocks = source.blocks(*(round(s * source.rate) for s in (from_s, from_s + length_s)))
            send_audio(feed, blocks, source.rate, run, datetime.now(UTC))
    except InputError as error:
        feed.warn(str(error))
        feed.stop.wait(1)
