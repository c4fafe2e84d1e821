"""The fault suite: workers, brokers and traffic of their own, and things to do to them."""

import json
import random
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress

from stream_app.kafka.connection import Connection
from stream_app.kafka.consumer import ResultReader
from stream_app.kafka.messages import MAX_MESSAGE_BYTES, encode
from stream_app.kafka.sender import DeliveryError, Sender
from stream_app.kafka.topics import Topic, ensure_topics
from stream_app.model.store import load_model
from tests.support.broker import Cluster
from tests.support.environment import STRIDULA
from tests.support.traffic import Traffic, compare, synthetic_night
from tests.support.workers import PATIENCE_S, Observer, WorkerProcess, patient_producer

FAULTS = ("kill_worker", "add_worker", "remove_worker", "freeze_worker", "kill_broker", "refuse")
CHANGES = ("add_partitions", "restart_reader", "wrong_clock", "move_brokers", "delete_chunks")
SESSION_TIMEOUT_S = 3
DAY_MS = 86_400_000


class Rig(ExitStack):
    """On entry, starts a worker, then the brokers, then two readers and the traffic.

    One reader has no group, and runs throughout. The other has one, and runs now and then.
    No worker may exit unless a fault ends it: nothing here would start it again.
    """

    def __init__(self, model_path, folder, seed, n_streams, speed, program=STRIDULA, n_brokers=1):
        super().__init__()
        self.faults = Counter()
        self.workers = []
        self.cluster = Cluster(folder / "kafka", n_brokers)
        self._model_path, self._model = model_path, load_model(model_path)
        self._folder = folder
        self._program = program
        self._random = random.Random(seed)
        self._load = n_streams, speed
        self._connection = Connection(self.cluster.address)
        self._chunks = Topic.CHUNKS.under(self._connection.prefix)
        self._expected = [{}]  # by stream and run: of single runs, and then of each traffic
        self._heard, self._heard_by_group = [], []

    def __enter__(self):
        try:
            self._start_worker().wait_for_log("Waiting up to")
            self.enter_context(self.cluster)
            self.faults["start_before_broker"] += 1
            ensure_topics(self._connection, *Topic, timeout=PATIENCE_S)
            self._observer = self.enter_context(Observer(self._connection))
            with self._group_reader():
                self._start_reader()
            self._sender = Sender(self._connection, buffer_mb=64, patience_s=2 * PATIENCE_S)
            self.callback(self._abandon_sender)
            self._start_traffic()
            self._settle()
        except BaseException:
            self.close()
            raise
        return self

    @property
    def n_expected(self):
        return sum(len(records) for part in self._expected for records in list(part.values()))

    def inflict(self, fault):
        """Do one of `FAULTS` or `CHANGES`, and return when work goes on."""
        time.sleep(self._random.random() / 2)  # at any point between two commits
        getattr(self, f"_{fault}")()
        self.faults[fault] += 1
        self._settle()

    def verdict(self):
        """End the traffic, and `compare` the output topics with what it should have given.

        `misread` counts the records that a reader gave never, or more than once.
        """
        self._finish_traffic()
        assert not any(self._observer.ends(Topic.REJECTED))
        assert not self._sender.lost
        values = list(self._observer.output())
        expected = {run: records for part in self._expected for run, records in part.items()}
        counts, examples = compare(expected, values)
        ids = {json.loads(value)["id"] for value in values}
        deadline = time.monotonic() + PATIENCE_S
        with self._group_reader() as reader:
            while time.monotonic() < deadline and not ids <= {*self._heard} & {
                *self._heard_by_group
            }:
                self._heard_by_group += [record.id for record in reader.poll(0.5, 100_000)]
        times = Counter(self._heard), Counter(self._heard_by_group)
        # A group that starts again may meet a repeat in an added partition before its original.
        counts["misread"] = sum(times[0][id_] != 1 or not times[1][id_] for id_ in ids)
        return counts, examples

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
        node = self._random.choice(self.cluster.nodes)
        admin = node.admin()

        def are_in_sync():
            topics = admin.list_topics(timeout=PATIENCE_S).topics.values()
            partitions = [one for topic in topics for one in topic.partitions.values()]
            return all(len(one.isrs) == len(one.replicas) for one in partitions)

        # With a replica still catching up, the two that are left could take no writes.
        self._wait(are_in_sync, "every replica to be in sync")
        node.kill()
        if len(self.cluster.nodes) >= 3:
            self._settle()  # without it
        node.start()

    def _move_brokers(self):
        self.cluster.move()

    def _add_partitions(self):
        """Return when streams have come to the new ones, of input and of output."""
        topics = (Topic.CHUNKS, Topic.MEMBERSHIPS, Topic.DETECTIONS)
        before = {topic: len(self._observer.ends(topic)) for topic in topics}
        for topic, count in before.items():
            name = topic.under(self._connection.prefix)
            self.cluster.nodes[0].add_partitions(name, count + max(count // 4, 2))
        self._wait(
            lambda: all(any(self._observer.ends(t)[n:]) for t, n in before.items()),
            "messages in the new partitions",
        )

    def _delete_chunks(self):
        """Between runs, since what is deleted cannot be classified. The sender stays."""
        self._finish_traffic()
        self.cluster.nodes[0].delete(self._chunks)
        fresh = [0] * Topic.CHUNKS.value.partitions
        self._wait(lambda: self._observer.ends() == fresh, "the topic to be made again")
        settings = self.cluster.nodes[0].settings_of(self._chunks)
        assert settings["max.message.bytes"] == str(MAX_MESSAGE_BYTES)
        time.sleep(4)  # until the sender has seen it
        self._start_traffic()

    def _wrong_clock(self):
        """A station whose clock is days ahead, and one whose clock is a month behind."""
        night, producer = (
            synthetic_night(self._model.rate, seed=0),
            patient_producer(self._connection),
        )
        for days in (2, -30):
            run = (f"clock{days:+}", self._random.randbytes(6).hex())
            self._expected[0][run] = night.replayed(self._model)
            now = round(time.time() * 1000) + days * DAY_MS
            for key, value, headers in map(encode, night.chunks(run[0], 0.5, run[1])):
                producer.produce(self._chunks, value, key, headers=headers, timestamp=now)
        assert producer.flush(PATIENCE_S) == 0

    def _restart_reader(self):
        """It stops after a few records, when most partitions have given it none."""
        with self._group_reader() as reader:
            records = self._wait(lambda: reader.poll(0.5, limit=100), "records")
            self._heard_by_group += [record.id for record in records]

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
        name = topic.under(self._connection.prefix)
        self.cluster.nodes[0].configure(name, "max.message.bytes", size)

    def _group_reader(self):
        return ResultReader(self._connection, group="readers", start="latest")

    def _start_reader(self):
        reader, stopping = self.enter_context(ResultReader(self._connection)), threading.Event()

        def listen():
            while not stopping.is_set():
                self._heard += [record.id for record in reader.poll(0.2)]

        thread = threading.Thread(target=listen)
        thread.start()
        self.callback(thread.join)
        self.callback(stopping.set)

    def _start_traffic(self):
        seed = self._random.randrange(1000) + 1000 * len(self._expected)
        self._traffic = Traffic(self._model, self._sender, seed, *self._load)
        self._expected.append(self._traffic.expected)
        self._traffic.start()
        self.callback(self._traffic.abandon)

    def _finish_traffic(self):
        self._traffic.finish()
        self._wait(self._observer.is_all_acked, "every chunk to be acked")

    def _abandon_sender(self):
        with suppress(DeliveryError):
            self._sender.close(patience_s=0)

    def _start_worker(self):
        options = ("--session-timeout", SESSION_TIMEOUT_S, "--metrics-port", 0)
        options += ("--stall-timeout", 600)  # brokers start slowly on a busy machine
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
        n_partitions = len(self._observer.ends())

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
            return condition() or time.sleep(0.2)  # asking costs the brokers much

        try:
            return self.workers[0].wait_for(check, what)
        except TimeoutError as error:
            for worker in self.workers[1:]:
                error.add_note(worker.log)
            raise
