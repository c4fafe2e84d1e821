"""Sending recordings, which can wait for the broker and keep their own times."""

import math
import threading
import time
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
from msgspec.structs import replace

from features.arrays import Array
from stream_app.capture.blocks import (
    BULK_CHUNK_S,
    LIVE_CHUNK_S,
    MOST_CHUNK_BYTES,
    Block,
    recut,
    unbroken,
)
from stream_app.capture.feed import Feed, Stopped, new_run
from stream_app.capture.settings import READING, printable
from stream_app.errors import InputError
from stream_app.model.inputs import Chunk, Readings
from stream_app.recordings.sources import Source, find_recordings, open_source
from stream_app.recordings.zones import parse_zone

_NUMBER_BYTES = 32  # the most that a number takes in JSON, with its punctuation


class Version(NamedTuple):
    size: int
    modified_ns: int

    @property
    def text(self) -> str:
        return f"{self.modified_ns:x}-{self.size:x}"


def version_of(path: Path) -> Version:
    status = path.stat()
    return Version(status.st_size, status.st_mtime_ns)


def send_files(feed: Feed) -> None:
    """Send a file, or each recording in a folder, as a run of its own."""
    source = Path(feed.settings.source)
    paths = list(find_recordings([source]))
    if not paths:
        raise InputError(f"{source}: holds no recordings; add --follow to wait for some")
    for path in paths:
        try:
            recording = open_recording(feed, path)
            name = path.relative_to(source) if path != source else Path(path.name)
            unique = version_of(path).text if feed.is_repeatable else new_run()
            send_recording(feed, recording, file_run(name, unique))
        except InputError as error:
            feed.fail(error)


def open_recording(feed: Feed, path: Path) -> Source:
    settings = feed.settings
    return open_source(
        path,
        timezone=parse_zone(settings.timezone) if settings.timezone else None,
        expected_rate=feed.expected_rate,
        **{option: getattr(settings, option) for option in READING},
    )


def file_run(name: Path, unique: str) -> str:
    """A run's name, by which results can be traced to their file."""
    return f"{quote(printable(name.as_posix()), safe='/ ')[-400:]}#{unique}"


def send_recording(feed: Feed, recording: Source, run: str, first: int = 0) -> int:
    """Send a recording from its frame or row `first`, and say how many it has."""
    if isinstance(recording, Readings):
        _send_paced(feed, run, _batches(feed, recording, run, first))
        return len(recording.times)
    arrays = recording.blocks(first)
    frames = send_audio(feed, arrays, recording.rate, run, recording.start, first)
    for note in recording.notes:
        feed.warn(f"{recording.path}: {note}")
    return frames


def send_blocks(feed: Feed, blocks: Iterable[Block]) -> None:
    """Send a recording that comes through a pipe or the network. Its date is not known."""
    for stretch in unbroken(blocks, pause_s=math.inf):
        first = next(stretch)
        arrays = (block.samples for block in chain([first], stretch))
        send_audio(feed, arrays, first.rate, new_run())


def send_audio(
    feed: Feed,
    arrays: Iterable[Array],
    rate: float,
    run: str,
    start: datetime | None = None,
    offset: int = 0,
) -> int:
    """Send samples as a run whose sample 0 was taken at `start`, and give the offset reached."""

    def chunks() -> Iterator[tuple[Chunk, float]]:
        nonlocal offset
        for samples in recut(arrays, rate, _piece_s(feed)):
            taken = start and start + timedelta(seconds=offset / rate)
            chunk = Chunk(
                stream=feed.stream, run=run, samples=samples, rate=rate, offset=offset, time=taken
            )
            yield chunk, len(samples) / rate
            offset += len(samples)

    _send_paced(feed, run, chunks())
    return offset


def _batches(feed: Feed, table: Readings, run: str, first: int) -> Iterator[tuple[Readings, float]]:
    rows = len(table.times)
    row_bytes = sum(len(name.encode()) + _NUMBER_BYTES for name in ("time", *table.names))
    edges = np.arange(first, rows, max(1, MOST_CHUNK_BYTES // row_bytes))
    reached = np.maximum.accumulate(table.times)
    if feed.settings.speed:
        ticks = reached[first:] // _piece_s(feed)
        edges = np.union1d(edges, first + 1 + np.flatnonzero(np.diff(ticks)))
    for start, stop in pairwise([*edges.tolist(), rows]):
        times, values = table.times[start:stop], table.values[start:stop]
        batch = replace(
            table, stream=feed.stream, run=run, times=times, values=values, start=not start
        )
        yield batch, float(reached[stop - 1] - reached[max(start - 1, first)])


def _piece_s(feed: Feed) -> float:
    """Short pieces keep results prompt; long ones are cheaper when nobody waits for them."""
    return min(BULK_CHUNK_S, LIVE_CHUNK_S * max(1, feed.settings.speed or math.inf))


def _send_paced(feed: Feed, run: str, pieces: Iterable[tuple[Chunk | Readings, float]]) -> None:
    """Send each piece once its seconds have passed at the chosen speed, then end the run."""
    speed, follow, due = feed.settings.speed, feed.settings.follow, time.monotonic()
    # A followed file that is cut off has to be sent again, so it is finished if that is quick.
    stop = threading.Event() if follow and not speed else feed.stop
    try:
        for piece, seconds in pieces:
            if speed:
                due += seconds / speed
            if stop.wait(min(due - time.monotonic(), threading.TIMEOUT_MAX)):
                raise Stopped
            for part in feed.parted(piece):
                feed.sink.send(part, patience_s=math.inf if follow else None)
            feed.seconds += seconds
    finally:
        feed.end(run)
