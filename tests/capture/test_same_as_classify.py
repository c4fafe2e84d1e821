import json

import numpy as np
import pytest
import soundfile

from stream_app.kafka.topics import Topic
from stream_app.synthetic import SPECIES, cricket_song
from tests.support.environment import run_stridula
from tests.support.models import movement
from tests.support.sending import kafka_arguments
from tests.support.workers import Observer, WorkerProcess

SOURCE_FIELDS = ("id", "stream", "run", "path", "chunks")


def write_songs(folder):
    song = cricket_song(SPECIES[0], 7, 44_100, seed=10)
    soundfile.write(folder / "20260601T213000+0200.flac", np.c_[song, song / 2], 44_100, "PCM_24")
    soundfile.write(folder / "coded.mp3", cricket_song(SPECIES[1], 5, 16_000, seed=11), 16_000)
    soundfile.write(folder / "short.wav", cricket_song(SPECIES[2], 0.4, 16_000, seed=12), 16_000)
    duet = sum(cricket_song(name, 6, 16_000, seed=13) for name in SPECIES[:2]) / 2
    soundfile.write(folder / "duet.wav", duet, 16_000)


def write_tables(folder):
    random = np.random.default_rng(0)
    for name, start_s in [("walk", 3.3), ("run", 1_780_000_000)]:
        readings = movement(name, 40, seed=10, start_s=start_s)
        table = np.c_[readings.times + random.uniform(0, 0.005, 2000), readings.values]
        table[100, 2] = np.nan
        table[[300, 301]] = table[[301, 300]]
        table = np.delete(table, [500, *range(900, 1300)], axis=0)
        np.savetxt(folder / f"{name}.csv", table, "%.4f", ",", header="time,ax,ay,az", comments="")


def by_file(lines):
    found = {}
    for record in map(json.loads, lines):
        name = record.get("run", "").partition("#")[0] or record["path"].rpartition("/")[2]
        rest = {field: value for field, value in record.items() if field not in SOURCE_FIELDS}
        found.setdefault(name.replace("%2B", "+"), []).append(rest)
    return found


@pytest.mark.parametrize(
    ("model", "write"), [("cricket_model_path", write_songs), ("sensor_model_path", write_tables)]
)
def test_the_worker_gives_what_classify_gives(model, write, request, connection, tmp_path):
    model_path = request.getfixturevalue(model)
    (folder := tmp_path / "station").mkdir()
    write(folder)
    with WorkerProcess(model_path, connection, tmp_path) as worker, Observer(connection) as topics:
        sent = run_stridula("send", folder, "--speed", 500, *kafka_arguments(connection))
        assert sent.returncode == 0, sent.stderr
        worker.wait_for(topics.is_all_acked, "the worker to finish")
        for topic, per in [(Topic.MEMBERSHIPS, "window"), (Topic.DETECTIONS, "event")]:
            replayed = run_stridula(
                "classify", model_path, folder, "--per", per, "--format", "jsonl"
            )
            expected = by_file(replayed.stdout.splitlines())
            assert len(expected) >= 2
            assert by_file(message.value() for message in topics.read(topic)) == expected
