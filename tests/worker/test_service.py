"""The worker on Apache Kafka gives what `classify` gives."""

import csv
import json
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace

import jsonschema
import numpy as np
import pytest
import soundfile

from stream_app.kafka.messages import MAX_VALUE_BYTES, encode
from stream_app.kafka.topics import Topic, ensure_topics
from tests.support.environment import ROOT, STRIDULA, run_stridula, shared_data
from tests.support.models import CRICKET_RATE, movement
from tests.support.schemas import schemas
from tests.support.traffic import Recording, compare, content, synthetic_night
from tests.support.workers import Observer, WorkerProcess, patient_producer, publish

NIGHT = synthetic_night(CRICKET_RATE, seed=3)


def classified(model_path, *paths):
    """The results and detections of `stridula classify`, by path."""
    records = defaultdict(list)
    for per in ("window", "event"):
        done = run_stridula("classify", model_path, *paths, "--per", per, "--format", "jsonl")
        assert done.returncode == 0, done.stderr
        for line in done.stdout.splitlines():
            records[json.loads(line)["path"]].append(content(line.encode()))
    return records


def assert_output_is(worker, connection, by_stream):
    """Wait until everything is acked; each stream has one run, of any name."""
    with Observer(connection) as observer:
        worker.wait_for(observer.is_all_acked, "every chunk to be acked")
        values = list(observer.output())
    runs = {fields["stream"]: fields["run"] for fields in map(json.loads, values)}
    expected = {(stream, runs.get(stream)): records for stream, records in by_stream.items()}
    counts, examples = compare(expected, values)
    assert not examples
    assert counts["results"] > 0 < counts["detections"]
    return values


def example_from_the_docs(name, folder):
    page = (ROOT / "docs" / "messages.md").read_text()
    (folder / name).write_text(re.search(rf"```python\n(# {name}\n.*?)```", page, re.DOTALL)[1])
    return [sys.executable, folder / name]


@pytest.fixture
def insects(tmp_path):
    """A model of six species, and a recording of each from the fold that it has not heard."""
    folder = shared_data("insects")
    with (folder / "manifest.csv").open() as manifest:
        rows = list(csv.DictReader(manifest))
    species = sorted({row["label"] for row in rows if row["fold"] == "1"})[:6]
    rows = [row | {"path": folder / row["path"]} for row in rows if row["label"] in species]
    with (tmp_path / "train.csv").open("w") as manifest:
        writer = csv.DictWriter(manifest, rows[0].keys())
        writer.writeheader()
        writer.writerows(row for row in rows if row["fold"] != "1")
    model_path = tmp_path / "insects.stridula"
    trained = run_stridula("train", tmp_path / "train.csv", "-o", model_path)
    assert trained.returncode == 0, trained.stderr
    return model_path, list({r["label"]: r["path"] for r in rows if r["fold"] == "1"}.values())


def test_insects_from_send_and_from_a_plain_producer(insects, connection, tmp_path):
    model_path, paths = insects
    producer = example_from_the_docs("produce.py", tmp_path)
    send = [*STRIDULA, "send", "--broker", connection.broker, "--prefix", connection.prefix]
    commands = {}
    for number, path in enumerate(paths):
        if number % 2:
            commands[path] = [*send, path, "--stream", str(number), "--speed", "5"]
        else:
            wav = tmp_path / f"{number}.wav"
            soundfile.write(wav, *soundfile.read(path, dtype="int16"))
            commands[path] = [*producer, connection.broker, connection.prefix, str(number), wav]
    with WorkerProcess(model_path, connection, tmp_path) as worker:
        offline = classified(model_path, *paths)
        worker.wait_until_ready()
        senders = [subprocess.Popen(command) for command in commands.values()]
        assert [sender.wait() for sender in senders] == [0] * len(paths)
        expected = {str(number): offline[str(path)] for number, path in enumerate(paths)}
        values = assert_output_is(worker, connection, expected)
    validators = {name: jsonschema.Draft202012Validator(s) for name, s in schemas().items()}
    for fields in map(json.loads, values):
        validators["detection.json" if "continues" in fields else "result.json"].validate(fields)

    consumer = [*example_from_the_docs("consume.py", tmp_path), connection.broker]
    detections = {f"{s} {r['start_s']} {r['label']}\n" for s in expected for r in expected[s]}
    with subprocess.Popen([*consumer, connection.prefix], stdout=subprocess.PIPE, text=True) as run:
        try:
            assert run.stdout.readline() in detections
        finally:
            run.kill()


def test_json_readings_give_what_their_table_gives(sensor_model_path, connection, tmp_path):
    moves = [movement(name, 15, seed=7) for name in ("walk", "run", "rest")]
    values = np.concatenate([move.values for move in moves]).tolist()
    jitter = np.random.default_rng(0).integers(-4, 5, len(values)).tolist()
    rows = [
        {"time": 1_780_000_000_000 + 20 * n + jitter[n], "az": z, "ay": y, "ax": x}
        for n, (x, y, z) in enumerate(values)
        if n % 97 and not 1000 < n < 1200  # missing readings, and a hole
    ]
    del rows[500]["ay"]
    with (tmp_path / "watch.csv").open("w") as table:
        writer = csv.DictWriter(table, ["time", "ax", "ay", "az"])
        writer.writeheader()
        writer.writerows(rows)
    [offline] = classified(sensor_model_path, tmp_path / "watch.csv").values()
    batches = {"single": rows, "lists": [rows[at : at + 130] for at in range(0, len(rows), 130)]}
    ensure_topics(connection, Topic.CHUNKS)
    producer = patient_producer(connection)
    for stream, messages in batches.items():
        for message in messages:
            jsonschema.Draft202012Validator(schemas()["readings.json"]).validate(message)
            headers = {"offset": "0"} if message is messages[0] else {}
            producer.produce(
                f"{connection.prefix}.chunks", json.dumps(message), stream, headers=headers
            )
    producer.flush()
    with WorkerProcess(sensor_model_path, connection, tmp_path, "--idle-timeout", 1) as worker:
        worker.wait_until_ready()
        assert_output_is(worker, connection, dict.fromkeys(batches, offline))
        assert worker.metric("closings_total", cause="idle") >= 2


def test_whatever_producers_do(cricket_model, cricket_model_path, connection, tmp_path):
    """Compression, the largest chunk, rubbish and a transaction that was aborted."""
    expected = dict.fromkeys(["gzip", "snappy", "lz4", "zstd"], NIGHT.replayed(cricket_model))
    for codec in expected:
        publish(connection, NIGHT.chunks(codec, 0.5), **{"compression.type": codec})
    largest = Recording(np.resize(NIGHT.samples, MAX_VALUE_BYTES // 2), CRICKET_RATE)
    expected["largest"] = largest.replayed(cricket_model)
    publish(connection, [largest.chunk("largest", 0, largest.frames)])
    topic = f"{connection.prefix}.chunks"
    producer = patient_producer(connection, **{"transactional.id": connection.prefix})
    producer.init_transactions()
    producer.begin_transaction()
    key, value, headers = encode(NIGHT.chunk("zstd", 0, NIGHT.frames, run="aborted"))
    producer.produce(topic, value, key, headers=headers)
    producer.flush()
    producer.abort_transaction()
    plain = patient_producer(connection)
    plain.produce(topic, bytes(MAX_VALUE_BYTES + 2), key, headers=headers)
    plain.flush()

    with WorkerProcess(cricket_model_path, connection, tmp_path) as worker:
        worker.wait_until_ready()
        assert_output_is(worker, connection, expected)
        assert "Rejected 1" in worker.log
    with Observer(connection) as observer:
        [rejection] = {message.value() for message in observer.read(Topic.REJECTED)}
    jsonschema.validate(json.loads(rejection), schemas()["rejection.json"])
    assert "shorter chunks" in json.loads(rejection)["reason"]


def test_two_models_read_the_same_chunks(cricket_model_path, connection, tmp_path):
    publish(connection, NIGHT.chunks("meadow", 0.5))
    strict = replace(connection, prefix=f"{connection.prefix}.strict")
    options = ("--output-prefix", strict.prefix, "--threshold", "1")
    with (
        WorkerProcess(cricket_model_path, connection, tmp_path) as first,
        WorkerProcess(cricket_model_path, connection, tmp_path, *options) as second,
    ):
        assert first.wait_until_ready().url != second.wait_until_ready().url
        outputs = []
        for worker, output in ((first, connection), (second, strict)):
            with Observer(output) as observer:
                worker.wait_for(lambda o=observer: any(o.ends(Topic.MEMBERSHIPS)), "results")
                outputs.append(json.loads(next(observer.read(Topic.MEMBERSHIPS)).value()))
    assert outputs[0]["memberships"] == outputs[1]["memberships"]
    assert outputs[0]["id"] != outputs[1]["id"]
