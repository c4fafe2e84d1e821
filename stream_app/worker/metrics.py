"""The worker's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from stream_app.model.inputs import Outcome
from stream_app.model.results import Cause

REJECTED, IGNORED = "rejected", "ignored"


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.messages = self._counter(
            "messages", "Messages read, by outcome", outcome=(*Outcome, REJECTED, IGNORED)
        )
        self.closings = self._counter(
            "closings",
            "Runs that the worker moved to close, by cause",
            cause=("idle", "over_limit", "forced"),
        )
        self.statuses = self._counter("statuses", "Statuses sent, by cause", cause=tuple(Cause))
        self.troubled_streams = self._gauge(
            "troubled_streams", "Streams without results or with poorer ones, by cause", "cause"
        )
        self.windows = self._counter("windows", "Windows classified")
        self.detections = self._counter("detections", "Detections made")
        self.lost_offsets = self._counter("lost_offsets", "Messages deleted before they were read")
        self.failed_writes = self._counter("failed_writes", "Writes that Kafka refused")
        self.assignments = self._counter("assignments", "Times that partitions were handed out")
        self.behind_live = self._gauge("behind_live_seconds", "Age of the backlog, or 0")
        self.open_streams = self._gauge("open_streams", "Runs held in memory")
        self.held_messages = self._gauge("held_messages", "Messages that a restart would reread")
        self.partitions = self._gauge("partitions", "Partitions that this worker reads")
        self.batch_time = Histogram(
            "stridula_batch_seconds", "Time to classify one batch", registry=self.registry
        )

    def _counter(self, name: str, meaning: str, **labels: tuple[str, ...]) -> Counter:
        counter = Counter(f"stridula_{name}", meaning, list(labels), registry=self.registry)
        for values in labels.values():
            for value in values:
                counter.labels(value)  # so that it reads 0, and is not absent, until it happens
        return counter

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"stridula_{name}", meaning, labels, registry=self.registry)
