"""`stridula worker --topic` on a real broker."""

import json
import threading
from contextlib import contextmanager
from copy import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO

import fastavro
import msgspec
import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import NewTopic

from stream_app.engine.replay import replay
from stream_app.errors import InputError, StridulaError
from stream_app.kafka.avro import Avro
from stream_app.kafka.copies import HEADER, Copies, Origin
from stream_app.kafka.messages import encode
from stream_app.kafka.topics import Topic
from tests.support.bench import Bench, as_messages
from tests.support.broker import free_port
from tests.support.plants import rows_of, telegraf, workout
from tests.support.traffic import compare, content
from tests.support.workers import Observer, WorkerProcess, patient_producer

QUICK = ("--idle-timeout", 2, "--session-timeout", 2)
SCHEMA = {
    "type": "record",
    "name": "Reading",
    "fields": [
        {"name": "ts", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        *({"name": name, "type": ["null", "double"]} for name in ("ax", "ay", "az")),
    ],
}


def avro(ms, values, schema_id=7):
    body = BytesIO()
    fastavro.schemaless_writer(body, SCHEMA, {"ts": ms, **values})
    return b"\0" + schema_id.to_bytes(4) + body.getvalue()


@contextmanager
def registry():
    """Stands in for a schema registry that holds SCHEMA as number 7."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            known = self.path.partition("?")[0] == "/schemas/ids/7"
            self.send_response(200 if known else 404)
            self.end_headers()
            body = {"schema": json.dumps(SCHEMA)} if known else {"error_code": 40403}
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class Plant:
    """A topic of three partitions."""

    def __init__(self, broker, connection):
        self.name, self.sent, self._connection = f"{connection.prefix}-plant", 0, connection
        admin = broker.admin()
        admin.create_topics([NewTopic(self.name, 3)])[self.name].result()
        self._producer = patient_producer(connection)

    def send(self, messages):
        """Each is (key, value); those without a key go to the partitions in turn."""
        for key, value in messages:
            value = value if isinstance(value, bytes) else json.dumps(value)
            self._producer.produce(self.name, value, key, -1 if key else self.sent % 3)
            self.sent += 1
        assert self._producer.flush(60) == 0

    def length(self):
        consumer = Consumer({**self._connection.client_config(), "group.id": "test"})
        places = [TopicPartition(self.name, n) for n in range(3)]
        length = sum(consumer.get_watermark_offsets(place, 60)[1] for place in places)
        consumer.close()
        return length

    def assert_output(self, worker, model, by_stream):
        expected = {
            (stream, ""): [content(r) for p in ("window", "event") for r in replay(model, s, "", p)]
            for stream, s in by_stream.items()
        }
        own = replace(self._connection, prefix=f"{self._connection.prefix}.{self.name}")
        with Observer(self._connection) as outputs, Observer(own) as copies:
            worker.wait_for(lambda: not compare(expected, outputs.output())[0]["missing"], "all")
            worker.wait_for(copies.is_all_acked, "the copy to be acked")
            _, faults = compare(expected, outputs.output())
        assert not faults
        assert self.length() == self.sent


@pytest.fixture
def plant(broker, connection):
    return Plant(broker, connection)


def test_killed_workers_lose_nothing_of_telegrafs_unkeyed_readings(
    sensor_model, sensor_model_path, connection, plant, tmp_path
):
    devices = {"p7": workout(15, seed=7), "p8": workout(15, seed=8)}
    messages = [
        (None, telegraf(device, *row))
        for rows in zip(*map(rows_of, devices.values()), strict=True)
        for device, row in zip(devices, rows, strict=True)
    ]
    options = ("--topic", plant.name, "--stream-field", "tags.device", "--session-timeout", 2)
    for part in (messages[:1500], messages[1500:3000]):
        plant.send(part)
        with WorkerProcess(sensor_model_path, connection, tmp_path, *options) as worker:
            worker.wait_for(lambda: worker.metric("windows_total"), "a result")
    plant.send(messages[3000:])
    with WorkerProcess(sensor_model_path, connection, tmp_path, *options, *QUICK) as worker:
        plant.assert_output(worker, sensor_model, devices)
        assert worker.stop() == 0


def test_every_shape_gives_what_the_table_gives(
    sensor_model, sensor_model_path, connection, plant, tmp_path
):
    readings = workout(5)
    rows = rows_of(readings)
    batches = [rows[at : at + 30] for at in range(0, len(rows), 30)]
    shapes = {
        "batched": [{"metrics": [telegraf("batched", *row) for row in batch]} for batch in batches],
        "seconds": [telegraf("seconds", ms // 1000, values) for ms, values in rows],
        "thingsboard": [{"ts": ms, "values": values} for ms, values in rows],
        "connect": [{"schema": {}, "payload": {"timestamp": ms, **values}} for ms, values in rows],
        "avro": [avro(*row) for row in rows],
        "tags": [
            {"tag": name, "value": values[name], "timestamp": ms}
            for batch in batches
            for name in readings.names
            for ms, values in batch
        ],
    }
    plant.send([("cpu", {"fields": {"idle": 99.0}, "timestamp": 1}), ("junk", b"{")])
    plant.send((stream, message) for stream, messages in shapes.items() for message in messages)
    with registry() as url:
        options = ("--topic", plant.name, "--schema-registry", url, *QUICK)
        with WorkerProcess(sensor_model_path, connection, tmp_path, *options) as worker:
            worker.wait_until_ready()
            plant.assert_output(worker, sensor_model, dict.fromkeys(shapes, readings))
            worker.wait_for_log(r"'cpu' \(rejected\): the model needs the channels")
    with Observer(connection) as observer:
        [rejection] = [json.loads(message.value()) for message in observer.read(Topic.REJECTED)]
    assert (rejection["topic"], rejection["stream"]) == (plant.name, "junk")


def test_a_worker_with_the_wrong_field_uses_up_nothing_and_creates_no_topic(
    sensor_model, sensor_model_path, broker, connection, tmp_path
):
    readings, options = workout(3), ("--topic", f"{connection.prefix}-plant", *QUICK)
    wrong = (*options, "--stream-field", "tags.pump")
    with WorkerProcess(sensor_model_path, connection, tmp_path, *wrong) as worker:
        worker.wait_for_log("plant does not exist")
        plant = Plant(broker, connection)  # which fails if it is there
        plant.send((None, telegraf("p7", *row)) for row in rows_of(readings))
        worker.wait_for_log("no tags.pump: check --stream-field")
        assert worker.stop() == 0
    with WorkerProcess(sensor_model_path, connection, tmp_path, *options) as worker:
        plant.assert_output(worker, sensor_model, {"p7": readings})


def test_copies_made_twice_are_known_to_a_reader_that_missed_the_first():
    copies = Copies()
    assert not copies.is_repeat(0, Origin("plant", 1, 9, "a", [5, 9]))
    assert copies.is_repeat(0, Origin("plant", 0, 5, "a", [5, 2]))
    assert not copies.is_repeat(0, Origin("plant", 0, 6, "a", [6, 2]))
    assert copies.is_repeat(0, Origin("plant", 1, 9, "a", [6, 9]))
    assert not copies.is_repeat(0, Origin("plant", 1, 0, "another epoch", [-1, 0]))


def test_a_relay_that_starts_again_far_back_changes_no_result(sensor_model):
    parts, copies = as_messages(workout(), 10), []
    for serial, part in enumerate(parts):
        key, value, _ = encode(part)
        origin = msgspec.json.encode(Origin("plant", 0, serial, "a", [serial]))
        copies.append((key, value, [(HEADER, origin)]))
    once = Bench(sensor_model, topic="plant").append(*copies).work()
    twice = Bench(sensor_model, topic="plant").append(*copies[:100]).work()
    twice.restart()
    assert twice.append(*copies[20:]).work().windows() == once.windows() != []
    assert twice.count("repeat") == 80


def test_only_the_registrys_own_failure_stops_the_worker():
    values = {"ax": 1.0, "ay": None, "az": 2.0}
    with registry() as url:
        with pytest.raises(InputError, match="no schema 8"):
            Avro(url)(avro(0, values, schema_id=8))
        with pytest.raises(InputError, match="does not fit"):
            Avro(url)(avro(0, values)[:-3])
    with pytest.raises(StridulaError, match="cannot ask") as failure:
        Avro(f"http://user:secret@127.0.0.1:{free_port()}")(avro(0, values))
    assert not isinstance(failure.value, InputError)
    assert "secret" not in str(failure.value)
