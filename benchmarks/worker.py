"""The worker on Apache Kafka, with real insect song: throughput, memory and latency.

python -m benchmarks.worker [--seconds 40]
"""

import argparse
import itertools
import math
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import psutil
import soundfile

from benchmarks.processes import insect_model
from benchmarks.support import data_set
from stream_app.kafka.connection import Connection
from stream_app.kafka.consumer import ResultReader
from stream_app.kafka.messages import encode
from stream_app.kafka.topics import Topic, ensure_topics
from tests.support.broker import Broker
from tests.support.traffic import Recording
from tests.support.workers import WorkerProcess, patient_producer

RATE = 44_100
N_SONGS = 64
N_PARTITIONS = Topic.CHUNKS.value.partitions
WARM_UP_S = 5


def insect_songs(seconds: int) -> list[Recording]:
    """Recordings from across the species, each looped to the same length."""
    paths = sorted(data_set("insects").rglob("*.flac"))
    songs = []
    for path in paths[:: max(1, len(paths) // N_SONGS)]:
        samples, rate = soundfile.read(path, dtype="int16")
        if rate == RATE:
            looped = np.resize(samples, seconds * RATE)
            songs.append(Recording(looped, RATE, datetime.now(UTC)))
    return songs


class Stations:
    """Streams that send their songs, spread evenly over the partitions."""

    def __init__(self, connection: Connection, songs: list[Recording], chunk_s: float) -> None:
        ensure_topics(connection, *Topic)
        self.producer = patient_producer(connection, **{"linger.ms": 0})
        self.n_chunks = round(songs[0].frames / RATE / chunk_s)
        self._topic = Topic.CHUNKS.under(connection.prefix)
        self._songs = songs
        self._size = round(chunk_s * RATE)

    def send(self, station: int, step: int) -> None:
        song, first = self._songs[station % len(self._songs)], step * self._size
        key, value, headers = encode(song.chunk(str(station), first, first + self._size, end=False))
        while len(self.producer) > 2000:
            self.producer.poll(0.01)
        self.producer.produce(self._topic, value, key, station % N_PARTITIONS, headers=headers)
        self.producer.poll(0)


@contextmanager
def own_broker() -> Iterator[tuple[Connection, Path]]:
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as broker:
        yield Connection(broker.address), Path(folder)


def cpu_seconds(worker: WorkerProcess) -> float:
    return sum(psutil.Process(worker.process.pid).cpu_times()[:2])


def drain_backlog(model: Path, songs: list[Recording], chunk_s: float, n_streams: int) -> str:
    """One stream of each partition falls silent after a chunk, so that nothing can be acked."""
    with own_broker() as (connection, folder):
        stations, total = Stations(connection, songs, chunk_s), 0
        for step in range(stations.n_chunks):
            for station in range(N_PARTITIONS if step else 0, n_streams):
                stations.send(station, step)
                total += 1
        stations.producer.flush()
        with WorkerProcess(model, connection, folder, "--idle-timeout", 3600) as worker:
            process, memory_mb = psutil.Process(worker.process.pid), []
            worker.wait_for_log("Ready")
            cpu_before, read_before = cpu_seconds(worker), worker.metric("messages_total")
            while worker.metric("messages_total") < total:
                assert worker.process.poll() is None, worker.log
                memory_mb.append(process.memory_info().rss / 1e6)
                time.sleep(0.25)
            worker.wait_for(lambda: worker.metric("held_messages") > total * 0.99, "the end")
            speed = (total - read_before) * chunk_s / (cpu_seconds(worker) - cpu_before)
            assert worker.metric("open_streams") == n_streams
            assert not worker.metric("messages_total", outcome="rejected")
    peaks = ", ".join(f"{part.max(initial=0):.0f}" for part in np.array_split(memory_mb, 4))
    return (
        f"{chunk_s * 1000:.0f} ms chunks, {n_streams:,} streams: {speed:,.0f} stream-seconds per "
        f"CPU second; peak MB in each quarter of a {total * chunk_s / 3600:.1f} h backlog: {peaks}"
    )


def follow_live(model: Path, songs: list[Recording], chunk_s: float, n_streams: int) -> str:
    """From handing a window's last chunk to the producer, to holding its decoded result."""
    sent_at, delays = {}, []

    def send_in_real_time() -> None:
        began = time.monotonic()
        for step, station in itertools.product(range(stations.n_chunks), range(n_streams)):
            time.sleep(max(0, began + (step + station / n_streams) * chunk_s - time.monotonic()))
            sent_at[str(station), step] = time.monotonic()
            stations.send(station, step)

    with own_broker() as (connection, folder):
        stations = Stations(connection, songs, chunk_s)
        with (
            WorkerProcess(model, connection, folder) as worker,
            ResultReader(connection, (Topic.MEMBERSHIPS,)) as reader,
        ):
            worker.wait_until_ready()
            sender, cpu_before = threading.Thread(target=send_in_real_time), cpu_seconds(worker)
            sender.start()
            while (results := reader.poll(1.0)) or sender.is_alive():
                now = time.monotonic()
                for result in results:
                    step = math.ceil(result.end_s / chunk_s - 1e-6) - 1
                    if result.end_s > WARM_UP_S:
                        delays.append(1000 * (now - sent_at[result.stream, step]))
            speed = len(sent_at) * chunk_s / (cpu_seconds(worker) - cpu_before)
    median, p99 = np.percentile(delays, [50, 99])
    return (
        f"{chunk_s * 1000:.0f} ms chunks, {n_streams} live streams: latency p50 {median:.0f} ms, "
        f"p99 {p99:.0f} ms over {len(delays):,} results; {speed:,.0f} stream-seconds per CPU second"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=40, help="audio from each stream")
    options = parser.parse_args()
    songs = insect_songs(options.seconds)
    with tempfile.TemporaryDirectory() as folder:
        model = insect_model(Path(folder))
        for measure, n_streams in ((drain_backlog, 1000), (follow_live, 200)):
            for chunk_s in (0.5, 0.1):
                print(measure(model, songs, chunk_s, n_streams), flush=True)
        print(follow_live(model, songs, 0.5, 1000))


if __name__ == "__main__":
    main()
