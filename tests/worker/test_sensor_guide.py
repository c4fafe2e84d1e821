"""Follows docs/sensors.md, from a CSV of a synthetic pump to an alarm in Kafka."""

import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from confluent_kafka.admin import NewTopic

from stream_app.kafka.topics import Topic
from tests.support.environment import ROOT, run_stridula
from tests.support.plants import telegraf
from tests.support.workers import Observer, WorkerProcess, patient_producer

GUIDE = (ROOT / "docs" / "sensors.md").read_text()
TRAIN, CLASSIFY, WORKER = map(shlex.split, re.findall(r"^stridula (.*)", GUIDE, re.MULTILINE))
NAMES = ("flow", "vibration", "temperature")
START = 1_780_000_000


def pump(seed, blocked):
    values = np.random.default_rng(seed).normal([32, 0.027, 75], [0.4, 0.001, 0.05], (400, 3))
    values[200:300, 0] -= 5 * blocked
    return values.round(4).tolist()


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    (folder / "pump" / "normal").mkdir(parents=True)
    for name, rows in {
        "pump/normal/monday.csv": pump(0, False),
        "tuesday.csv": pump(1, True),
    }.items():
        lines = [
            ("time", *NAMES),
            *((np.datetime64(START + n, "s"), *v) for n, v in enumerate(rows)),
        ]
        (folder / name).write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    trained = run_stridula(*TRAIN, cwd=folder)
    assert trained.returncode == 0, trained.stderr
    return folder


def test_a_recording_shows_its_alarm(desk):
    printed = run_stridula(*CLASSIFY, cwd=desk).stdout
    assert "unknown" in printed and "flow" in printed and "normal" not in printed


def test_the_alarm_reaches_kafka(desk, broker, connection):
    topic, admin = f"{connection.prefix}-plant", broker.admin()
    admin.create_topics([NewTopic(topic, 1)])[topic].result()
    producer = patient_producer(connection)
    for second, row in enumerate(pump(1, True)):
        values = dict(zip(NAMES, row, strict=True))
        producer.produce(topic, json.dumps(telegraf("p7", (START + second) * 1000, values)))
    assert producer.flush(60) == 0
    options = [topic if word == "plant" else word for word in WORKER[4:]]
    with WorkerProcess(desk / WORKER[1], connection, desk, *options) as worker:
        worker.wait_for(lambda: worker.metric("windows_total"), "a result")
        with Observer(connection) as observer:
            message = worker.wait_for(lambda: list(observer.read(Topic.DETECTIONS)), "an alarm")[0]
            alarm = json.loads(message.value())
    assert (alarm["stream"], alarm["label"], alarm["departing"]) == ("p7", "unknown", ["flow"])
    assert alarm["start_s"] == START + 200


def test_the_python_example_runs():
    (script,) = re.findall(r"^```python\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL)
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1.0\n"
