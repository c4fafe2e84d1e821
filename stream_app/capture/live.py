"""Sending audio that cannot wait, with the time it was taken, and reopening a source that fails."""

import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain, takewhile

from features.arrays import Array
from stream_app.capture.blocks import LIVE_CHUNK_S, Block, read_ahead, recut, unbroken
from stream_app.capture.clock import SampleClock
from stream_app.capture.feed import Feed, new_run
from stream_app.errors import StridulaError
from stream_app.model.inputs import Chunk

FIRST_DELAY_S = 1.0
LONGEST_DELAY_S = 60.0
STEADY_S = 30.0  # a source that stayed open for this long starts again from the first delay
WARM_UP_S = 1.0
LONGEST_BURST_S = 120.0


class SourceError(StridulaError):
    """A live source failed, and may work if it is opened again."""


def keep_open(
    feed: Feed,
    connect: Callable[[], Iterator[Block]],
    send: Callable[[Feed, Iterator[Block]], None],
) -> None:
    """Send what `connect` yields until stopped, calling it again, with back-off, when it ends."""
    delay = FIRST_DELAY_S
    cause = ""

    def until_it_fails() -> Iterator[Block]:
        nonlocal cause
        cause = "the stream ended"
        try:
            yield from connect()
        except SourceError as error:
            cause = str(error)

    while True:
        opened, before = time.monotonic(), feed.seconds
        send(feed, until_it_fails())
        if feed.stop.is_set():
            return
        if feed.seconds > before and time.monotonic() - opened > STEADY_S:
            delay = FIRST_DELAY_S
        feed.trouble = cause
        feed.warn(f"{cause}; opening it again in {delay:g} s")
        if feed.stop.wait(delay):
            return
        delay = min(2 * delay, LONGEST_DELAY_S)


def send_live(feed: Feed, blocks: Iterable[Block]) -> None:
    """Send blocks until they end or `send` is stopped; each unbroken stretch is a run."""
    wanted = takewhile(lambda _: not feed.stop.is_set(), blocks)
    for number, stretch in enumerate(unbroken(wanted, feed.settings.watchdog)):
        if number:
            feed.warn("the sound broke off or changed its format, so a new run begins")
        run, feed.is_live = new_run(), True
        for chunk in timed_chunks(stretch, feed.stream, run):
            taken = [feed.sink.offer(part) for part in feed.parted(chunk)]
            feed.trouble = None if all(taken) else "sound comes faster than it can be taken"
            feed.seconds += len(chunk.samples) / chunk.rate
        feed.end(run)


def timed_chunks(blocks: Iterator[Block], stream: str, run: str) -> Iterator[Chunk]:
    """Cut one unbroken stretch into chunks that say when they were taken."""
    # A server greets with a burst of older audio, whose age shows only once the burst is over.
    head, rest, _ = read_ahead(blocks, WARM_UP_S, LONGEST_BURST_S)
    rate = head[0].rate
    clock = SampleClock(rate)
    frames = 0

    def observed(block: Block) -> Array:
        nonlocal frames
        frames += len(block.samples)
        clock.observe(frames, block.arrived)
        return block.samples

    arrays = chain([observed(block) for block in head], map(observed, rest))
    offset = 0
    for samples in recut(arrays, rate, LIVE_CHUNK_S):
        # Only the age comes from the estimate, so a correction of the date shows at once.
        taken = datetime.now(UTC) - timedelta(seconds=time.monotonic() - clock.moment(offset))
        yield Chunk(stream=stream, run=run, samples=samples, rate=rate, offset=offset, time=taken)
        offset += len(samples)
