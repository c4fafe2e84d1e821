"""Running `stridula worker` as a process, and looking at its topics from outside."""

import json
import re
import subprocess
import time
import urllib.error
import urllib.request
import uuid
from contextlib import contextmanager, suppress

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from stream_app.kafka.messages import encode
from stream_app.kafka.topics import PRODUCER_CONFIG, Topic, ensure_topics
from tests.support.environment import ROOT, STRIDULA

PATIENCE_S = 120
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_for(condition, what):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {PATIENCE_S} s for {what}")
        time.sleep(0.1)
    return found


class WorkerProcess:
    """A worker that logs to a file in `folder`. As a context manager, it is killed at the end."""

    def __init__(self, model_path, connection, folder, *options, program=STRIDULA, env=None):
        self._log = folder / f"worker-{uuid.uuid4().hex[:8]}.log"
        command = [*program, "worker", model_path, "--broker", connection.broker]
        command += ["--prefix", connection.prefix, *options]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                list(map(str, command)), stdout=log, stderr=log, cwd=ROOT, env=env
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def log(self):
        return self._log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Send SIGTERM, and give the exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE_S)

    def wait_for(self, condition, what):
        """Like `wait_for`, but fails at once, with the log, if the worker exits."""

        def check():
            status = self.process.poll()
            found = condition()
            assert found or status is None, f"exit {status} while waiting for {what}:\n{self.log}"
            return found

        try:
            return wait_for(check, what)
        except TimeoutError as error:
            raise TimeoutError(f"{error}:\n{self.log}") from None

    def wait_for_log(self, pattern):
        return self.wait_for(lambda: re.search(pattern, self.log), repr(pattern))

    def wait_until_ready(self):
        self.wait_for(lambda: self.get("/ready")[0] == 200, "readiness")
        return self

    @property
    def url(self):
        return self.wait_for_log(r"Metrics at (\S+)/metrics")[1]

    def get(self, path):
        """The status and text of one of its endpoints; the status is 0 if it does not answer."""
        try:
            with DIRECT.open(self.url + path, timeout=PATIENCE_S) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, ""
        except OSError:
            return 0, ""

    def metric(self, name, **labels):
        """The sum of the samples of `stridula_NAME` that have these labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == f"stridula_{name}" and labels.items() <= sample.labels.items()
        )


@contextmanager
def page_of(arguments, folder, env=None):
    """Run a command that serves the page, logging to NAME.log, and yield the page's address."""
    command = [*STRIDULA, *map(str, arguments), "--port", "0"]
    with (
        (folder / f"{arguments[0]}.log").open("wb") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, cwd=folder, env=env) as run,
    ):
        try:
            yield re.search(r"http://[\d.:]+", run.stdout.readline().decode())[0]
        finally:
            run.kill()


def listed_sounds(page):
    with DIRECT.open(f"{page}/api/sounds", timeout=PATIENCE_S) as response:
        return json.load(response)["sounds"]


def patient_producer(connection, **settings):
    """A producer that keeps order and loses nothing, however long the broker is away."""
    return Producer(connection.client_config() | PRODUCER_CONFIG | settings)


def publish(connection, chunks, **settings):
    [topic] = ensure_topics(connection, Topic.CHUNKS, timeout=PATIENCE_S)
    producer = patient_producer(connection, **settings)
    for key, value, headers in map(encode, chunks):
        producer.produce(topic, value, key, headers=headers)
    assert producer.flush(PATIENCE_S) == 0


def _answer(question):
    """A partition or a group that is new, or is moving, has no leader for a moment."""

    def ask():
        with suppress(KafkaException):
            return [question()]

    return wait_for(ask, "Kafka's answer")[0]


class Observer:
    """Sees the topics under a connection's prefix, and the default group's commits."""

    def __init__(self, connection):
        self._prefix = connection.prefix
        self._consumer = Consumer(
            {
                **connection.client_config(),
                "group.id": f"{connection.prefix}.worker",
                "enable.auto.commit": False,
                "fetch.wait.max.ms": 10,
                "fetch.queue.backoff.ms": 10,
            }
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._consumer.close()

    def ends(self, topic=Topic.CHUNKS):
        marks = self._consumer.get_watermark_offsets
        return _answer(lambda: [marks(partition, 5)[1] for partition in self._partitions(topic)])

    def committed(self):
        found = _answer(lambda: self._consumer.committed(self._partitions(Topic.CHUNKS), 30))
        return [max(0, partition.offset) for partition in found]

    def is_all_acked(self):
        return self.committed() == self.ends()

    def read(self, topic):
        """Yield every message now in the topic, repeats included."""
        left = dict(enumerate(self.ends(topic)))
        self._consumer.assign(self._partitions(topic))
        while any(left.values()):
            message = self._consumer.poll(PATIENCE_S)
            if not message.error() and left[message.partition()]:
                left[message.partition()] -= 1
                yield message
        self._consumer.unassign()

    def output(self):
        """Yield the JSON of every result and detection."""
        for topic in (Topic.MEMBERSHIPS, Topic.DETECTIONS):
            yield from (message.value() for message in self.read(topic))

    def _partitions(self, topic):
        name = topic.under(self._prefix)
        count = len(self._consumer.list_topics(name, PATIENCE_S).topics[name].partitions)
        return [TopicPartition(name, number, 0) for number in range(count)]
