"""The fault suite: workers, a broker and traffic of their own, and things to do to them."""

import random
import signal
import time
from collections import Counter
from contextlib import ExitStack

from stream_app.kafka.connection import Connection
from stream_app.kafka.messages import MAX_MESSAGE_BYTES
from stream_app.kafka.topics import Topic, ensure_topics
from stream_app.model.store import load_model
from tests.support.broker import Broker
from tests.support.environment import STRIDULA
from tests.support.traffic import Traffic, compare
from tests.support.workers import Observer, WorkerProcess

FAULTS = ("kill_worker", "add_worker", "remove_worker", "freeze_worker", "kill_broker", "refuse")
SESSION_TIMEOUT_S = 3


class Rig(ExitStack):
    """On entry, starts a worker, then the broker, then the traffic.

    No worker may exit unless a fault ends it: nothing here would start it again.
    """

    def __init__(self, model_path, folder, seed, n_streams, speed, program=STRIDULA):
        super().__init__()
        self.faults = Counter()
        self.workers = []
        self._model_path = model_path
        self._folder = folder
        self._program = program
        self._random = random.Random(seed)
        self._broker = Broker(folder / "kafka")
        self._connection = Connection(self._broker.address)
        self.traffic = Traffic(load_model(model_path), self._connection, seed, n_streams, speed)

    def __enter__(self):
        try:
            self._start_worker().wait_for_log("Waiting up to")
            self.enter_context(self._broker)
            self.faults["start_before_broker"] += 1
            ensure_topics(self._connection, *Topic, timeout=120)
            self._observer = self.enter_context(Observer(self._connection))
            self.callback(self.traffic.abandon)
            self.traffic.start()
            self._settle()
        except BaseException:
            self.close()
            raise
        return self

    def inflict(self, fault):
        """Do one of `FAULTS`, and return when work goes on."""
        time.sleep(self._random.random() / 2)  # at any point between two commits
        getattr(self, f"_{fault}")()
        self.faults[fault] += 1
        self._settle()

    def verdict(self):
        """End the traffic, and `compare` the output topics with what it should have given."""
        self.traffic.finish()
        self._wait(self._observer.is_all_acked, "every chunk to be acked")
        assert not any(self._observer.ends(Topic.REJECTED))
        return compare(self.traffic.expected, self._observer.output())

    def _kill_worker(self):
        self._take_worker().kill()
        self._start_worker()

    def _add_worker(self):
        self._start_worker()

    def _remove_worker(self):
        self._have_two_workers()
        worker = self._take_worker()
        assert worker.stop() == 0, worker.log

    def _freeze_worker(self):
        self._have_two_workers()
        frozen = self._random.choice(self.workers)
        others = [worker for worker in self.workers if worker is not frozen]
        frozen.process.send_signal(signal.SIGSTOP)
        self._settle(others)  # they have taken its partitions, and gone past where it stands
        frozen.process.send_signal(signal.SIGCONT)

    def _kill_broker(self):
        self._broker.kill()
        self._broker.start()

    def _refuse(self):
        """Make an output topic refuse writes, and kill a worker that holds undelivered results."""
        topic = self._random.choice([Topic.MEMBERSHIPS, Topic.DETECTIONS])
        self._have_two_workers()
        victim = self._take_worker()
        before = {worker: worker.metric("failed_writes_total") for worker in self.workers}
        self._limit_message_size(topic, 100)
        self._wait(
            lambda: all(worker.metric("failed_writes_total") > n for worker, n in before.items()),
            "writes to be refused",
        )
        time.sleep(1.5)  # long enough for a wrong commit
        victim.kill()
        self._limit_message_size(topic, MAX_MESSAGE_BYTES)
        self._start_worker()

    def _limit_message_size(self, topic, size):
        self._broker.configure(topic.under(self._connection.prefix), "max.message.bytes", size)

    def _start_worker(self):
        options = ("--session-timeout", SESSION_TIMEOUT_S, "--metrics-port", 0)
        worker = WorkerProcess(
            self._model_path, self._connection, self._folder, *options, program=self._program
        )
        self.workers.append(self.enter_context(worker))
        return worker

    def _take_worker(self):
        """The first worker goes last, so that its memory can be watched for long."""
        return self.workers.pop(self._random.choice(range(1, len(self.workers)) or [0]))

    def _have_two_workers(self):
        if len(self.workers) < 2:
            self._start_worker()
            self._settle()

    def _settle(self, workers=None):
        """Wait until the workers share all the partitions, and each busy one is committed anew."""
        workers = workers or self.workers
        for worker in workers:
            worker.wait_until_ready()
        n_partitions = Topic.CHUNKS.value.partitions

        def are_shared():
            shares = [worker.metric("partitions") for worker in workers]
            return all(shares) and sum(shares) == n_partitions

        self._wait(are_shared, "the partitions to be shared out")
        before = self._observer.committed()

        def have_moved():
            places = zip(before, self._observer.committed(), self._observer.ends(), strict=True)
            return all(now > then or now == end for then, now, end in places)

        self._wait(have_moved, "new commits")

    def _wait(self, condition, what):
        def check():
            for worker in self.workers:
                assert worker.process.poll() is None, worker.log
            return condition()

        try:
            self.workers[0].wait_for(check, what)
        except TimeoutError as error:
            for worker in self.workers[1:]:
                error.add_note(worker.log)
            raise
