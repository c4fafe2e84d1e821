import time

import msgspec
import pytest

from stream_app.kafka.consumer import RecentIds, ResultReader
from stream_app.kafka.log import NewerVersion
from stream_app.kafka.topics import Topic, ensure_topics
from stream_app.model.results import Detection, Result
from tests.support.workers import patient_producer, wait_for

COMMON = {"version": 1, "model": "m", "start_s": 0, "end_s": 1, "label": "a", "confidence": 0.5}


def result(id_):
    return Result(id=id_, top="a", present={}, memberships={"a": 1.0}, **COMMON)


def publish(connection, topic, *records, partition=0):
    ensure_topics(connection, topic)
    producer = patient_producer(connection)
    for record in records:
        value = record if isinstance(record, bytes) else msgspec.json.encode(record)
        producer.produce(topic.under(connection.prefix), value, b"stream", partition)
    assert producer.flush(30) == 0


def read_until(reader, last_id):
    records, deadline = [], time.monotonic() + 60
    while all(record.id != last_id for record in records):
        assert time.monotonic() < deadline
        records += reader.poll(0.2)
    return records


def test_records_come_typed_and_once(connection):
    detection = Detection(id="d", continues=False, profile={}, template={}, **COMMON)
    publish(connection, Topic.MEMBERSHIPS, result("1"), b"junk", result("1"), result("2"))
    with ResultReader(connection) as reader:
        assert read_until(reader, "2") == [result("1"), result("2")]
        assert reader.unreadable == 1
        publish(connection, Topic.DETECTIONS, detection)
        assert next(iter(reader)) == detection


def test_latest_begins_with_what_is_sent_after_opening(connection):
    publish(connection, Topic.MEMBERSHIPS, result("old"))
    with ResultReader(connection, start="latest") as reader:
        publish(connection, Topic.MEMBERSHIPS, result("new"))
        assert read_until(reader, "new") == [result("new")]


def test_a_group_carries_on_without_repeats_and_gets_back_what_it_failed_on(connection):
    publish(connection, Topic.MEMBERSHIPS, result("1"))
    with ResultReader(connection, group=connection.prefix) as reader:
        read_until(reader, "1")
    publish(connection, Topic.MEMBERSHIPS, result("1"), result("2"))
    with pytest.raises(KeyError), ResultReader(connection, group=connection.prefix) as reader:
        raise KeyError(read_until(reader, "2"))
    with ResultReader(connection, group=connection.prefix) as reader:
        assert read_until(reader, "2") == [result("2")]


@pytest.mark.parametrize("grouped", [False, True])
def test_added_partitions_and_a_replaced_topic_are_read_whole(broker, connection, grouped):
    name, group = Topic.MEMBERSHIPS.under(connection.prefix), connection.prefix if grouped else None
    with ResultReader(connection, (Topic.MEMBERSHIPS,), start="latest", group=group) as reader:
        publish(connection, Topic.MEMBERSHIPS, result("1"))
        read_until(reader, "1")
        broker.add_partitions(name, 5)
        wait_for(lambda: ensure_topics(connection, Topic.MEMBERSHIPS)[name] == 5, "a partition")
        publish(connection, Topic.MEMBERSHIPS, result("2"), partition=4)
        assert read_until(reader, "2") == [result("2")]
        broker.delete(name)
        publish(connection, Topic.MEMBERSHIPS, result("3"), result("4"))
        assert result("3") in read_until(reader, "3")


def test_a_group_that_began_at_the_latest_misses_nothing_in_a_quiet_partition(connection):
    options = {"group": connection.prefix, "start": "latest"}
    publish(connection, Topic.MEMBERSHIPS, result("old"), partition=1)
    with ResultReader(connection, **options):
        pass
    publish(connection, Topic.MEMBERSHIPS, result("while away"), partition=1)
    with ResultReader(connection, **options) as reader:
        assert read_until(reader, "while away") == [result("while away")]


def test_a_newer_version_stops_the_reader_after_what_came_before(connection):
    publish(connection, Topic.MEMBERSHIPS, result("1"), b'{"version": 2}', result("2"))
    for earlier in ([result("1")], []):
        with ResultReader(connection, group=connection.prefix) as reader:
            assert not earlier or read_until(reader, "1") == earlier
            for _ in range(2):
                with pytest.raises(NewerVersion, match=r"offset 1 .* version 2.* upgrade"):
                    read_until(reader, "never")


def test_recent_ids_are_remembered_for_each_partition_and_known_in_all():
    seen, busy, quiet = RecentIds(10), ("t", 0), ("t", 1)
    assert seen.add(quiet, "rare")
    assert all(seen.add(busy, str(n)) for n in range(95))
    assert not any(seen.add(quiet, str(n)) for n in range(85, 95))
    assert not seen.add(busy, "rare")
    assert seen.add(busy, "84")
