"""A short round of the fault suite. `make soak` runs a long one."""

import sys

import pytest

from tests.support.faults import CHANGES, FAULTS, Rig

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
        for change in (*CHANGES, "kill_broker"):
            rig.inflict(change)
        counts, examples = rig.verdict()
    assert not examples
    assert counts["results"] > 500
    assert counts["misread"] == 0


def test_the_suite_catches_a_worker_that_acks_too_early(cricket_model_path, tmp_path):
    hasty = [sys.executable, "-m", "tests.support.hasty_worker"]
    with Rig(cricket_model_path, tmp_path, seed=1, n_streams=24, speed=60, program=hasty) as rig:
        rig.inflict("kill_worker")
        counts, _ = rig.verdict()
    assert counts["missing"] > 0
