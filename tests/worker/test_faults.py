"""A short round of the fault suite. `make soak` runs a long one."""

import sys

import pytest
from confluent_kafka.cimpl import NewTopic

from stream_app.kafka.connection import Connection
from tests.support.faults import CHANGES, FAULTS, Rig
from tests.support.workers import WorkerProcess, patient_producer, wait_for

pytestmark = [pytest.mark.usefixtures("kafka_tools"), pytest.mark.timeout(600)]


def test_no_fault_loses_or_changes_a_result(cricket_model_path, tmp_path):
    with Rig(cricket_model_path, tmp_path, seed=1, n_streams=24, speed=60) as rig:
        for fault in FAULTS:
            rig.inflict(fault)
        counts, examples = rig.verdict()
    assert (counts["missing"], counts["different"], counts["invented"]) == (0, 0, 0), examples
    assert counts["results"] > 1000
    assert counts["detections"] > 50
    assert counts["misread"] == 0


def test_no_change_to_a_cluster_of_three_loses_a_result(cricket_model_path, tmp_path):
    with Rig(cricket_model_path, tmp_path, seed=2, n_streams=16, speed=40, n_brokers=3) as rig:
        node = rig.cluster.nodes[0]
        for name, topic in node.admin().list_topics(timeout=60).topics.items():
            assert {len(partition.replicas) for partition in topic.partitions.values()} == {3}
            assert name.startswith("__") or node.settings_of(name)["min.insync.replicas"] == "2"
        for change in ("kill_broker", *CHANGES):
            rig.inflict(change)
        counts, examples = rig.verdict()
        assert not examples
        assert counts["results"] > 500
        assert counts["misread"] == 0
        assert_one_stuck_partition_ends_a_worker(rig.cluster, cricket_model_path, tmp_path)


def assert_one_stuck_partition_ends_a_worker(cluster, model_path, folder):
    """Messages from the other partitions must not hide it. Here, as a cluster is slow to start."""
    connection, chunks = Connection(cluster.address, "stuck"), "stuck.chunks"
    admin = cluster.nodes[0].admin()
    admin.create_topics([NewTopic(chunks, 2, replica_assignment=[[1], [3]])])[chunks].result()
    with WorkerProcess(model_path, connection, folder, "--stall-timeout", 20) as worker:
        worker.wait_until_ready()
        cluster.nodes[2].kill()
        producer = patient_producer(connection)
        wait_for(lambda: producer.produce(chunks, partition=0) or worker.process.poll(), "its exit")
    assert "waiting for Kafka to give chunks of partitions [1]" in worker.log, worker.log


def test_the_suite_catches_a_worker_that_acks_too_early(cricket_model_path, tmp_path):
    hasty = [sys.executable, "-m", "tests.support.hasty_worker"]
    with Rig(cricket_model_path, tmp_path, seed=1, n_streams=24, speed=60, program=hasty) as rig:
        rig.inflict("kill_worker")
        counts, _ = rig.verdict()
    assert counts["missing"] > 0
