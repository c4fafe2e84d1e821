import time
from dataclasses import replace

import msgspec
import pytest
from confluent_kafka.admin import ConfigResource

from stream_app.kafka.consumer import RecentIds, ResultReader
from stream_app.kafka.topics import BrokerUnreachable, Topic, ensure_topics
from stream_app.model.results import Detection, Result
from tests.support.broker import free_port
from tests.support.workers import patient_producer

COMMON = {"version": 1, "model": "m", "start_s": 0, "end_s": 1, "label": "a", "confidence": 0.5}


def result(id_):
    return Result(id=id_, top="a", present={}, memberships={"a": 1.0}, **COMMON)


def publish(connection, topic, *records):
    ensure_topics(connection, topic)
    producer = patient_producer(connection)
    for record in records:
        value = record if isinstance(record, bytes) else msgspec.json.encode(record)
        producer.produce(topic.under(connection.prefix), value, b"stream")
    assert producer.flush(30) == 0


def read_until(reader, last_id):
    records, deadline = [], time.monotonic() + 60
    while not records or records[-1].id != last_id:
        assert time.monotonic() < deadline
        records += reader.poll(0.2)
    return records


def test_missing_topics_are_created_with_their_retention(broker, connection):
    name = f"{connection.prefix}.chunks"
    assert ensure_topics(connection, Topic.CHUNKS) == {name: 12}
    admin = broker.admin()
    [settings] = admin.describe_configs([ConfigResource("topic", name)]).values()
    assert settings.result()["retention.ms"].value == str(3 * 24 * 3600 * 1000)


def test_an_absent_broker_is_named(connection):
    absent = replace(connection, broker=f"127.0.0.1:{free_port()}")
    with pytest.raises(BrokerUnreachable, match=absent.broker):
        ensure_topics(absent, Topic.CHUNKS, timeout=0.1)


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


def test_only_recent_ids_are_remembered():
    seen = RecentIds(10)
    assert all(seen.add(str(n)) for n in range(95))
    assert not any(seen.add(str(n)) for n in range(85, 95))
    assert seen.add("74")
