"""Starting, stopping, stalling and watching a worker."""

import json
import signal
import socket
import time

import psutil
import pytest
from confluent_kafka import TopicPartition

from stream_app.kafka.connection import Connection
from stream_app.kafka.embedded import embedded_cluster
from stream_app.kafka.messages import MAX_MESSAGE_BYTES
from stream_app.kafka.topics import Topic, ensure_topics
from tests.support.broker import Broker, free_port
from tests.support.environment import ROOT, run_stridula
from tests.support.models import CRICKET_RATE
from tests.support.schemas import schemas
from tests.support.traffic import compare, synthetic_night
from tests.support.workers import PATIENCE_S, Observer, WorkerProcess, patient_producer, publish

NIGHT = synthetic_night(CRICKET_RATE, seed=3)
CHUNKS = NIGHT.chunks("meadow", 0.5)


def assert_is_complete(observer, model):
    _, faults = compare({("meadow", "run"): NIGHT.replayed(model)}, observer.output())
    assert not faults


def assert_stops_in_time(worker):
    began = time.monotonic()
    assert worker.stop() == 0, worker.log
    assert time.monotonic() - began < 5
    assert "Traceback" not in worker.log


def test_endpoints_and_a_clean_stop(cricket_model, cricket_model_path, connection, tmp_path):
    with WorkerProcess(cricket_model_path, connection, tmp_path) as worker:
        worker.wait_until_ready()
        statuses = [worker.get(path)[0] for path in ("/live", "/", "/table/", "/router/")]
        assert statuses == [200, 404, 404, 404]
        sockets = psutil.Process(worker.process.pid).net_connections()
        assert [s.laddr.ip for s in sockets if s.status == "LISTEN"] == ["127.0.0.1"]
        publish(connection, CHUNKS)
        worker.wait_for(lambda: worker.metric("messages_total") == len(CHUNKS), "the chunks")
        assert worker.metric("batch_seconds_count") > 0
        assert worker.metric("behind_live_seconds") == 0
        assert_stops_in_time(worker)
    with Observer(connection) as observer:
        assert observer.is_all_acked()
        assert_is_complete(observer, cricket_model)


def test_a_port_that_is_taken_is_named(cricket_model_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        broker = f"127.0.0.1:{free_port()}"
        done = run_stridula(
            "worker", cricket_model_path, "--broker", broker, "--metrics-port", port
        )
    assert done.returncode == 1
    assert f"cannot serve metrics on 127.0.0.1:{port}" in done.stderr


def test_without_a_broker_it_waits_then_fails(cricket_model_path, tmp_path):
    nowhere = Connection(f"127.0.0.1:{free_port()}")
    with (
        WorkerProcess(cricket_model_path, nowhere, tmp_path) as patient,
        WorkerProcess(cricket_model_path, nowhere, tmp_path, "--stall-timeout", 1) as hasty,
    ):
        assert hasty.process.wait(PATIENCE_S) == 1
        assert "No progress for 1 s" in hasty.log
        patient.wait_for_log(f"no answer from Kafka at {nowhere.broker}")
        assert (patient.get("/live")[0], patient.get("/ready")[0]) == (200, 503)
        assert_stops_in_time(patient)


def test_refused_writes_are_not_acked(
    cricket_model, cricket_model_path, broker, connection, tmp_path
):
    [topic] = ensure_topics(connection, Topic.MEMBERSHIPS)
    broker.configure(topic, "max.message.bytes", 100)
    with WorkerProcess(cricket_model_path, connection, tmp_path) as worker:
        publish(connection, CHUNKS)
        worker.wait_for_log(f"refuses writes to {topic}")
        worker.wait_for(lambda: worker.metric("failed_writes_total") > 100, "retries")
        with Observer(connection) as observer:
            assert not any(observer.committed())
            broker.configure(topic, "max.message.bytes", MAX_MESSAGE_BYTES)
            worker.wait_for(observer.is_all_acked, "acks")
            assert_is_complete(observer, cricket_model)


@pytest.mark.usefixtures("kafka_tools")
def test_an_outage_closes_no_stream_and_a_long_one_ends_the_worker(cricket_model_path, tmp_path):
    with Broker(tmp_path / "kafka") as broker:
        connection = Connection(broker.address)
        impatient = ("--output-prefix", "other", "--stall-timeout", 8)
        with WorkerProcess(cricket_model_path, connection, tmp_path, "--idle-timeout", 8) as worker:
            worker.wait_until_ready()
            with WorkerProcess(cricket_model_path, connection, tmp_path, *impatient) as other:
                other.wait_until_ready()
                publish(connection, CHUNKS[:11])
                worker.wait_for(lambda: worker.metric("messages_total") == 11, "the chunk")
                broker.kill()
                assert other.process.wait(PATIENCE_S) == 1
            assert worker.get("/ready")[0] == 503
            assert (worker.metric("open_streams"), worker.metric("closings_total")) == (1, 0)
            assert_stops_in_time(worker)


def test_offsets_lost_to_retention_are_counted(cricket_model_path, broker, connection, tmp_path):
    with WorkerProcess(cricket_model_path, connection, tmp_path) as worker:
        publish(connection, NIGHT.chunks("meadow", 60, run="first"))
        with Observer(connection) as observer:
            worker.wait_for(observer.is_all_acked, "acks")
            worker.process.send_signal(signal.SIGSTOP)
            time.sleep(0.5)  # its last fetch is answered, with nothing
            publish(connection, CHUNKS)
            partition = observer.ends().index(1 + len(CHUNKS))
            admin = broker.admin()
            deletion = [TopicPartition(f"{connection.prefix}.chunks", partition, 11)]
            for deleted in admin.delete_records(deletion).values():
                deleted.result()
            worker.process.send_signal(signal.SIGCONT)
            worker.wait_for(observer.is_all_acked, "acks")
        assert worker.metric("lost_offsets_total") == 10
        assert f"deleted offsets 1 to 10 of partition {partition}" in worker.log


def test_the_age_of_a_backlog_is_reported(cricket_model_path, broker, connection, tmp_path):
    chunks, results = ensure_topics(connection, Topic.CHUNKS, Topic.MEMBERSHIPS)
    broker.configure(chunks, "message.timestamp.type", "CreateTime")
    broker.configure(results, "max.message.bytes", 100)  # so that it stops in mid-backlog
    producer, an_hour_ago = patient_producer(connection), round(1000 * (time.time() - 3600))
    for run in range(50):
        headers = {"rate": "1000", "offset": "0", "run": str(run)}
        producer.produce(chunks, bytes(10**6), "s", headers=headers, timestamp=an_hour_ago)
    producer.flush()
    with WorkerProcess(cricket_model_path, connection, tmp_path) as worker:
        worker.wait_for_log("refuses writes")
        assert 3600 < worker.metric("behind_live_seconds") < 3600 + PATIENCE_S


def test_it_runs_on_the_embedded_cluster(cricket_model, cricket_model_path, tmp_path):
    with (
        embedded_cluster() as connection,
        WorkerProcess(cricket_model_path, connection, tmp_path) as worker,
        Observer(connection) as observer,
    ):
        publish(connection, CHUNKS)
        worker.wait_for(observer.is_all_acked, "acks")
        assert_is_complete(observer, cricket_model)


def test_the_published_schemas_are_current():
    published = {path.name: json.loads(path.read_text()) for path in ROOT.glob("docs/schemas/*")}
    assert published == json.loads(json.dumps(schemas())), (
        "run: python -m tests.support.schemas docs/schemas"
    )
