"""The worker on Apache Kafka, with real insect song: its share of the engine's speed, and delays.

python -m benchmarks.worker [--model FILE] [--streams 1000] [--seconds 16] [--chunk 0.5]
"""

import argparse
import itertools
import multiprocessing
import tempfile
import time
from copy import replace
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import psutil
import soundfile
from threadpoolctl import threadpool_limits

from benchmarks.processes import insect_model
from benchmarks.support import data_set, show
from stream_app.engine.engine import Engine
from stream_app.kafka.connection import Connection
from stream_app.kafka.consumer import ResultReader
from stream_app.kafka.messages import encode
from stream_app.kafka.topics import Topic, ensure_topics
from stream_app.model.store import load_model
from tests.support.broker import Broker
from tests.support.traffic import Recording
from tests.support.workers import WorkerProcess, patient_producer

RATE = 44_100
N_SONGS = 64
N_PARTITIONS = Topic.CHUNKS.value.partitions
WARM_UP_S = 4
WANTED_S = 0.5
MOST_LIVE_RUNS = 4


@dataclass(frozen=True)
class Load:
    """Streams that each send `seconds` of song, from across the species."""

    streams: int
    seconds: int
    chunk_s: float

    def rounds(self):
        """For each step in time, a chunk of each song. The streams take the songs in turn."""
        paths = sorted(data_set("insects").rglob("*.flac"))
        sounds = [soundfile.read(p, dtype="int16") for p in paths[:: len(paths) // N_SONGS or 1]]
        frames, size = self.seconds * RATE, round(self.chunk_s * RATE)
        songs = [
            Recording(np.resize(samples, frames), RATE, datetime.now(UTC))
            for samples, rate in sounds
            if rate == RATE
        ]
        return [
            [song.chunk("song", at, at + size, end=False) for song in songs]
            for at in range(0, frames, size)
        ]

    def messages(self):
        """Encoded beforehand, so that the sender takes little from the cores that it shares."""
        return [[encode(chunk) for chunk in chunks] for chunks in self.rounds()]


def cpu_seconds(pid=None):
    return sum(psutil.Process(pid).cpu_times()[:2])


def engine_speed(model_path, load):
    """Stream-seconds per CPU second of the engine alone, drained after each round of chunks."""
    engine, spent = Engine(load_model(model_path)), 0.0
    for step, chunks in enumerate(load.rounds()):
        named = [
            replace(chunk, stream=str(number))
            for number, chunk in zip(range(load.streams), itertools.cycle(chunks))
        ]
        began = time.process_time()
        for chunk in named:
            engine.push(chunk)
        engine.drain()
        spent += time.process_time() - began if step * load.chunk_s >= WARM_UP_S else 0
    return load.streams * (load.seconds - WARM_UP_S) / spent


def send(connection, load, report=None):
    """At full speed; or, given a pipe to `report` its start and CPU to, evenly in real time."""
    messages, topic = load.messages(), Topic.CHUNKS.under(connection.prefix)
    producer = patient_producer(connection, **{"delivery.report.only.error": True})
    producer.list_topics(topic)
    began, cpu_before = time.monotonic(), time.process_time()
    if report:
        report.send(began)
    for (step, songs), stream in itertools.product(enumerate(messages), range(load.streams)):
        early_s = began + (step + stream / load.streams) * load.chunk_s - time.monotonic()
        if report and early_s > 0:
            time.sleep(max(early_s, 0.005))
        _, value, headers = songs[stream % len(songs)]
        while len(producer) > 2000:
            producer.poll(0.01)
        producer.produce(topic, value, str(stream), stream % N_PARTITIONS, headers=headers)
        producer.poll(0)
    producer.flush()
    if report:
        report.send(time.process_time() - cpu_before)


def backlog_speed(model_path, connection, folder, load):
    """Stream-seconds per CPU second of the worker's process, and its peak memory in MB."""
    send(connection, load)
    total = round(load.streams * load.seconds / load.chunk_s)
    with WorkerProcess(model_path, connection, folder) as worker:
        pid, read, marks = worker.process.pid, 0, []
        while read < total:
            assert worker.process.poll() is None, worker.log
            time.sleep(0.25)
            read = worker.metric("messages_total")
            if read >= total * WARM_UP_S / load.seconds:
                marks.append((read, cpu_seconds(pid), psutil.Process(pid).memory_info().rss))
        assert not worker.metric("messages_total", outcome="rejected")
    (read, cpu_s, _), (*_, peak) = np.subtract(marks[-1], marks[0]), np.max(marks, axis=0)
    return read * load.chunk_s / cpu_s, peak / 1e6


def follow_live(model_path, broker, connection, folder, load):
    """Delays from when a result's last chunk is due to be sent until a reader holds the result."""
    context = multiprocessing.get_context("spawn")
    reports, report = context.Pipe(duplex=False)
    sender = context.Process(target=send, args=(connection, load, report), daemon=True)
    with (
        WorkerProcess(model_path, connection, folder) as worker,
        ResultReader(connection, (Topic.MEMBERSHIPS,)) as reader,
    ):
        worker.wait_until_ready()
        sender.start()
        began, arrivals = reports.recv(), []
        pids = {"worker": worker.process.pid, "broker": broker.process.pid, "reader": None}
        before = {name: cpu_seconds(pid) for name, pid in pids.items()}
        while (results := reader.poll(1.0)) or sender.is_alive():
            now = time.monotonic() - began
            arrivals += [(now, int(result.stream), result.end_s) for result in results]
        cpu = {name: cpu_seconds(pid) - before[name] for name, pid in pids.items()}
    arrived, stream, end_s = np.array(arrivals).T
    due = (np.ceil(end_s / load.chunk_s - 1e-6) - 1 + stream / load.streams) * load.chunk_s
    median, p99 = np.percentile((arrived - due)[end_s > WARM_UP_S], [50, 99])
    cores = ", ".join(
        f"{name} {spent / load.seconds:.0%}"
        for name, spent in (cpu | {"sender": reports.recv()}).items()
    )
    show(f"{load.streams:,} live streams: median; p99", f"{median:.3f}; {p99:.3f} s", "p99 < 0.5")
    print(f"    {len(arrivals):,} results; share of a core: {cores}", flush=True)
    return p99


def fresh_topics(broker):
    """Yields a connection with new topics each time, and deletes the last one's chunks."""
    for number in itertools.count():
        connection = Connection(broker.address, f"run{number}")
        ensure_topics(connection, *Topic)
        yield connection
        broker.delete(Topic.CHUNKS.under(connection.prefix))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="by default one is trained on the insects")
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=16, help="of audio from each stream")
    parser.add_argument("--chunk", type=float, default=0.5, help="seconds in a chunk")
    options = parser.parse_args()
    load = Load(options.streams, options.seconds, options.chunk)
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        folder = Path(scratch)
        model = options.model or insect_model(folder)
        alone = engine_speed(model, load)
        show("the engine alone: stream-seconds per CPU second", f"{alone:,.0f}")
        with Broker(folder / "kafka") as broker:
            topics = fresh_topics(broker)
            speed, peak_mb = backlog_speed(model, next(topics), folder, load)
            show("the worker, in a backlog: the same; its MB", f"{speed:,.0f}; {peak_mb:.0f}")
            show("the worker's share of the engine's speed", f"{speed / alone:.0%}", ">= 70%")
            passed, failed = 0, None
            for _ in range(MOST_LIVE_RUNS):
                if follow_live(model, broker, next(topics), folder, load) < WANTED_S:
                    passed = load.streams
                else:
                    failed = load.streams
                load = replace(load, streams=(passed + failed) // 2 if failed else passed * 3 // 2)
            show(f"most streams tried with p99 under {WANTED_S} s", f"{passed:,}", ">= 1,000")


if __name__ == "__main__":
    main()
