"""Stations that play held-out recordings into Kafka, in real time."""

import random
import threading
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import cycle, groupby, islice
from typing import NamedTuple

from msgspec.structs import replace

from features.arrays import Array
from stream_app.capture.feed import Feed, Stopped, new_run
from stream_app.capture.playback import send_audio, send_recording
from stream_app.capture.settings import SourceSettings
from stream_app.engine.samples import as_float
from stream_app.errors import InputError
from stream_app.kafka.connection import Connection
from stream_app.kafka.sender import DeliveryError, Sender
from stream_app.model.inputs import Example, Readings
from stream_app.model.model import Model
from stream_app.model.results import Result
from stream_app.training.excerpts import Timeline

# Each of these falls into its own partition of the mock cluster, which keeps only 5 MiB of one.
STATIONS = ("meadow", "hedge", "orchard", "wood")
CLIP_S = 10.0
CLIP_WINDOWS = 8


class Clip(NamedTuple):
    """An example that plays from `start_s` in a run, beginning at its own second `from_s`."""

    start_s: float
    example: Example
    from_s: float


class Truth(NamedTuple):
    """The classes that a result stands for. `is_mixed` if the result rests on others too."""

    labels: tuple[str, ...]
    is_mixed: bool = False


class Programme:
    """Has its stations play examples one after another, and remembers what each run held."""

    def __init__(self, examples: Sequence[Example], model: Model, stations: Sequence[str]) -> None:
        self.model, self.stations = model, stations
        self.runs: dict[str, list[Clip]] = defaultdict(list)
        self._order = random.Random(0).sample(examples, len(examples))
        self._length_s = max(CLIP_S, CLIP_WINDOWS * model.window_s)

    def truth(self, result: Result) -> Truth:
        model, clips = self.model, self.runs[result.run or ""]
        number = max(bisect_left(clips, result.end_s, key=lambda clip: clip.start_s) - 1, 0)
        start_s, example, from_s = clips[number]

        def between(first_s: float, last_s: float) -> tuple[str, ...]:
            spans = Timeline(example.spans).overlapping(
                first_s + from_s - start_s, last_s + from_s - start_s
            )
            return tuple(
                sorted({example.spans[n].label for n in spans if not example.spans[n].absent})
            )

        earliest_s = result.start_s - (model.span - 1) * model.hop_s
        # A result stands for the hop in its middle, but an alarm for the latest one.
        until_s = result.end_s - (0 if model.normal else model.window_s - model.hop_s) / 2
        labels = between(until_s - model.hop_s, until_s)
        changing = not model.is_audio and len(between(earliest_s, result.end_s)) > 1
        return Truth(labels, changing or (number > 0 and earliest_s < start_s))

    def play(self, feed: Feed, place: float) -> None:
        """Begin at `place`, from 0 to 1, in the order, and go round until the feed is stopped."""
        examples = islice(cycle(self._order), int(place * len(self._order)), None)
        with suppress(Stopped, DeliveryError):  # closing the sender raises the latter again
            for rate, alike in groupby(examples, _rate):
                if rate is None:
                    for example in alike:
                        self._play_table(feed, example)
                else:
                    sounds = self._sounds(feed, alike, run := new_run())
                    send_audio(feed, sounds, rate, run, datetime.now(UTC))

    def _sounds(self, feed: Feed, examples: Iterable[Example], run: str) -> Iterator[Array]:
        """Recordings of one rate make one unbroken run, as a microphone's would."""
        frames = 0
        for example in examples:
            audio, from_s = example.source, _first_label_s(example)
            assert not isinstance(audio, Readings)
            self.runs[run].append(Clip(frames / audio.rate, example, from_s))
            first = round(from_s * audio.rate)
            try:
                for block in audio.blocks(first, first + round(self._length_s * audio.rate)):
                    frames += len(block)
                    yield as_float(block).mean(axis=1, keepdims=True)
            except InputError as error:
                feed.warn(str(error))
                if feed.stop.wait(1):
                    raise Stopped from None

    def _play_table(self, feed: Feed, example: Example) -> None:
        table, from_s, now = example.source, _first_label_s(example), time.time()
        assert isinstance(table, Readings)
        self.runs[run := new_run()].append(Clip(now, example, from_s))
        elapsed = table.times - table.times[0] - from_s
        rows = (elapsed >= 0) & (elapsed < self._length_s)
        live = replace(table, times=now + elapsed[rows], values=table.values[rows], utc=True)
        send_recording(feed, live, run)


@contextmanager
def playing(connection: Connection, programme: Programme) -> Iterator[None]:
    """Run the stations, each from another place in the programme, for the length of the block."""
    stop = threading.Event()
    with Sender(connection, patience_s=10) as sender:
        try:
            for number, name in enumerate(programme.stations):
                feed = Feed(sender, name, SourceSettings(source=name, speed=1), stop)
                place = number / len(programme.stations)
                threading.Thread(target=programme.play, args=(feed, place), daemon=True).start()
            yield
        finally:
            stop.set()


def _rate(example: Example) -> float | None:
    return None if isinstance(example.source, Readings) else example.source.rate


def _first_label_s(example: Example) -> float:
    return min((span.start_s or 0 for span in example.spans), default=0)
