"""The worker's loop, with a list in the place of Kafka."""

import json
from types import SimpleNamespace

import msgspec
import numpy as np
from msgspec.structs import replace

from stream_app.kafka.messages import encode
from stream_app.model.results import Status
from stream_app.worker.acks import Ledger
from stream_app.worker.metrics import Metrics
from stream_app.worker.processor import Processor
from stream_app.worker.settings import WorkerSettings
from tests.support.traffic import content, place


class Bench:
    """One partition, and a worker that can be restarted at the offset that it last acked."""

    def __init__(self, model, **limits):
        self.log, self.output, self.acked, self._notes = [], [], 0, {}
        self._metrics = Metrics()
        self._arguments = model, "chunks", WorkerSettings(group="g", output_prefix="out", **limits)
        self.restart()

    def restart(self):
        self._ledger = Ledger(notes=self._notes)
        self._processor = Processor(*self._arguments, self._metrics, self._receive, self._ledger)
        self._next = self.acked

    def append(self, *items):
        for item in items:
            key, value, headers = item if isinstance(item, tuple) else encode(item)
            message = {"key": key, "value": value, "headers": headers, "offset": len(self.log)}
            self.log.append(SimpleNamespace(partition=0, **message))
        return self

    def work(self, seconds=0.0, limit=None):
        """Read on, and ack. What the worker wrote to the log is left for the next call."""
        batch = self.log[self._next :][:limit]
        self._next += len(batch)
        self._processor.process(batch)
        for commit in self._ledger.commits(self._processor.checkpoint(seconds)).values():
            self.acked, self._notes = commit.offset, {0: commit.note}
        return self

    def written(self, *suffixes):
        return [m.value for m in self.output if m.topic.removeprefix("out.") in suffixes]

    def records(self, stream="s"):
        values = dict.fromkeys(self.written("memberships", "detections"))
        return in_order(content(v) for v in values if json.loads(v)["stream"] == stream)

    def windows(self):
        return [r for r in self.records() if "top" in r]

    def reasons(self):
        return [json.loads(value)["reason"] for value in self.written("rejected")]

    def statuses(self):
        return [msgspec.json.decode(value, type=Status) for value in self.written("status")]

    def metric(self, name, **labels):
        return self._metrics.registry.get_sample_value(f"stridula_{name}", labels)

    def count(self, outcome):
        return self.metric("messages_total", outcome=outcome)

    def _receive(self, message):
        if message.topic == "chunks":
            self.append((message.key, message.value, message.headers))
        else:
            self.output.append(message)


def in_order(records):
    return sorted(records, key=lambda record: str(place(record)))


def as_messages(readings, size):
    rows = [slice(at, at + size) for at in range(0, len(readings.times), size)]
    return [replace(readings, times=readings.times[r], values=readings.values[r]) for r in rows]


def assert_restarts_change_nothing(model, streams, random):
    turns = random.permutation(np.repeat(range(len(streams)), list(map(len, streams))))
    steady = Bench(model).append(*[streams[turn].pop(0) for turn in turns])
    steady.work().work(1e4).work()
    shaken = Bench(model)
    for message in steady.log:
        shaken.log.append(message)
        if random.random() < 0.1:
            shaken.work().restart()
    shaken.work()
    assert shaken.acked == steady.acked == len(steady.log)
    topics = ("memberships", "detections")
    assert len(steady.written(*topics)) > 20
    assert set(shaken.written(*topics)) == set(steady.written(*topics))
