"""Made-up stations: their chunks, and the results that a worker might publish about them."""

import itertools
import json
import subprocess
import urllib.parse
import urllib.request
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial

import msgspec
import numpy as np
from confluent_kafka import Producer

from stream_app.kafka.messages import encode
from stream_app.kafka.topics import Topic, ensure_topics
from stream_app.model.inputs import Chunk
from stream_app.model.results import Cause, ChunkRange, Detection, Result, Status
from tests.support import workers
from tests.support.environment import STRIDULA

RATE = 16_000
CLASSES = ("Field cricket", "Mole cricket", "Tree cricket")
TOPICS = {Result: Topic.MEMBERSHIPS, Detection: Topic.DETECTIONS, Status: Topic.STATUS}
_numbers = itertools.count()
wait_for = partial(workers.wait_for, what="the page")


def hiss(seconds, rate=RATE, seed=0):
    return np.random.default_rng(seed).normal(0, 0.002, round(seconds * rate))


def with_tone(samples, start_s, end_s, hz, rate=RATE):
    times = np.arange(len(samples)) / rate
    return samples + 0.2 * np.sin(2 * np.pi * hz * times) * ((start_s <= times) & (times < end_s))


def pcm(samples):
    return np.round(samples * 32767).astype(np.int16).reshape(len(samples), -1)


def _record(stream, start_s, end_s, label, began):
    return {
        "version": 1,
        "model": "test",
        "id": f"id-{next(_numbers)}",
        "stream": stream,
        "run": "run",
        "start_s": start_s,
        "end_s": end_s,
        "start": began and began + timedelta(seconds=start_s),
        "end": began and began + timedelta(seconds=end_s),
        "label": label,
        "confidence": 0.9,
    }


def detection(stream="pond", start_s=0.0, end_s=2.0, label=CLASSES[0], began=None, **changes):
    """`began` is the time of the run's first sample, if it has a clock."""
    votes = {
        "continues": False,
        "profile": {"spectrum": {label: 0.8, CLASSES[2]: 0.2}, "rhythm": {CLASSES[2]: 1.0}},
        "template": {"spectrum": {label: 0.7, CLASSES[2]: 0.3}, "rhythm": {label: 0.6}},
    }
    return Detection(**_record(stream, start_s, end_s, label, began) | votes | changes)


def result(stream="pond", start_s=0.0, label="unknown", began=None, seconds=1, **changes):
    top = CLASSES[0] if label == "unknown" else label
    degrees = {
        "top": top,
        "present": {} if label == "unknown" else {label: 0.9},
        "memberships": dict.fromkeys(CLASSES, 0.1) | {top: 0.8},
    }
    return Result(**_record(stream, start_s, start_s + seconds, label, began) | degrees | changes)


def fault(stream, reason, cause=Cause.CLOCK_STOPPED):
    fixed = {"version": 1, "model": "test", "run": "run", "channels": (), "has_results": False}
    return Status(stream=stream, time=datetime.now(UTC), cause=cause, reason=reason, **fixed)


class Field:
    """Publishes to the topics of a connection. Each method returns once Kafka has the messages."""

    def __init__(self, connection, partitioner="murmur2_random"):
        self.connection = connection
        ensure_topics(connection, Topic.CHUNKS, *TOPICS.values(), timeout=60)
        self.producer = Producer(connection.client_config() | {"partitioner": partitioner})

    def send(self, items, **options):
        """Send chunks or readings, and give the message that each became."""
        sent = [None] * len(items)
        for index, item in enumerate(items):
            key, value, headers = encode(item)
            self.producer.produce(
                Topic.CHUNKS.under(self.connection.prefix),
                value,
                key,
                headers=headers,
                on_delivery=lambda _, message, index=index: sent.__setitem__(index, message),
                **options,
            )
        assert self.producer.flush(60) == 0
        return sent

    def sing(self, stream, samples, start_s, end_s, rate=RATE, **changes):
        """Send a recording, then a detection of the stretch from `start_s` to `end_s`."""
        sent = self.send(chunks_of(stream, samples, rate))
        held = chunk_range(sent[int(start_s * 2)], sent[int(end_s * 2) - 1])
        found = detection(stream, start_s, end_s, chunks=held, **changes)
        self.publish([found])
        return found

    def publish(self, records, **options):
        for record in records:
            name = TOPICS[type(record)].under(self.connection.prefix)
            self.producer.produce(name, msgspec.json.encode(record), record.stream, **options)
        assert self.producer.flush(60) == 0


def chunks_of(stream, samples, rate=RATE, first=0, **changes):
    """Half a second each."""
    size, samples = rate // 2, pcm(samples)
    fields = {"stream": stream, "rate": rate, "run": "run"} | changes
    return [
        Chunk(samples=samples[at : at + size], offset=first + at, **fields)
        for at in range(0, len(samples), size)
    ]


def chunk_range(first, last):
    return ChunkRange(first.topic(), first.partition(), first.offset(), last.offset())


class Client:
    """Asks the page's server what its scripts would."""

    def __init__(self, address):
        self.address = address
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def fetch(self, path, body=None, **query):
        url = f"{self.address}api/{path}?{urllib.parse.urlencode(query)}"
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
        with self._opener.open(request, timeout=60) as response:
            return response.read()

    def get(self, path, **query):
        return json.loads(self.fetch(path, **query))

    def review(self, sound, label):
        return json.loads(self.fetch(f"sounds/{sound['id']}/review", {"label": label}))

    def sounds(self, at_least, **query):
        """The list, newest first, once it is long enough."""
        wait_for(lambda: self.get("sounds", **query)["count"] >= at_least)
        return self.get("sounds", limit=500, **query)["sounds"]


@contextmanager
def watching(connection, folder):
    """Run `stridula watch`, and yield its process and a client."""
    options = ["--broker", connection.broker, "--prefix", connection.prefix, "--port", "0"]
    command = [*STRIDULA, "watch", *options, "--data", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, Client(process.stdout.readline().strip())
        finally:
            process.kill()
