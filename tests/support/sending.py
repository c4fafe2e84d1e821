"""For tests of `send`: a sender that keeps what it is given, and reading the chunks topic back."""

import subprocess
import threading
from collections import Counter, defaultdict
from contextlib import contextmanager

import numpy as np

from stream_app.capture.feed import Feed
from stream_app.capture.settings import SourceSettings
from stream_app.kafka import messages
from stream_app.kafka.topics import Topic, ensure_topics
from stream_app.model.inputs import Position
from tests.support.environment import STRIDULA
from tests.support.workers import Observer, wait_for


def until(condition):
    return wait_for(condition, "the source")


def noise(frames, channels=1, seed=0):
    return np.random.default_rng(seed).integers(-20_000, 20_000, (frames, channels), np.int16)


def runs_of(pieces):
    runs = defaultdict(list)
    for piece in list(pieces):
        runs[piece.run].append(piece)
    return list(runs.values())


def joined(chunks):
    """The samples of chunks that must follow each other without a gap."""
    lengths = [len(chunk.samples) for chunk in chunks]
    assert [c.offset - chunks[0].offset for c in chunks] == [0, *np.cumsum(lengths)[:-1]]
    return np.concatenate([chunk.samples for chunk in chunks])


class Collector:
    """Takes the place of a `Sender`."""

    def __init__(self):
        self.pieces, self.ended, self.lost = [], [], Counter()

    def send(self, piece, patience_s=None):
        self.pieces.append(messages.decode(*messages.encode(piece)))

    offer = send

    def end(self, stream, run):
        self.ended.append(run)

    def flush(self, stream, patience_s=None):
        pass

    @property
    def runs(self):
        return runs_of(self.pieces)


def make_feed(source, **settings):
    return Feed(
        Collector(), "station", SourceSettings(source=str(source), **settings), threading.Event()
    )


@contextmanager
def running(runner, feed):
    """Run a source in a thread until the block ends, and yield its collector."""
    errors = []

    def run():
        try:
            runner(feed)
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield feed.sink
    finally:
        feed.stop.set()
        thread.join(60)
        assert not errors
        assert not thread.is_alive()


@contextmanager
def send_process(source, connection, *arguments, **options):
    command = [*STRIDULA, "send", source, *kafka_arguments(connection), *arguments]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def kafka_arguments(connection):
    return ["--broker", connection.broker, "--prefix", connection.prefix]


def read_chunks(connection):
    """All that is in the chunks topic now, decoded."""
    ensure_topics(connection, Topic.CHUNKS, timeout=60)
    with Observer(connection) as observer:
        return [
            messages.decode(m.key(), m.value(), m.headers(), Position(m.partition(), m.offset()))
            for m in observer.read(Topic.CHUNKS)
        ]
