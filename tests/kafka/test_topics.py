import time
from dataclasses import replace

import pytest
from confluent_kafka.cimpl import NewTopic

from stream_app.kafka.topics import BrokerUnreachable, Topic, ensure_topics
from tests.support.broker import free_port
from tests.support.workers import Observer, patient_producer, wait_for

TIME = "message.timestamp.type"


def create(broker, name, **settings):
    admin = broker.admin()
    admin.create_topics([NewTopic(name, 1, **settings)])[name].result()
    wait_for(lambda: name in admin.list_topics(timeout=30).topics, "the topic")


def test_missing_topics_are_created_to_suit_a_single_broker(broker, connection):
    name = f"{connection.prefix}.chunks"
    assert ensure_topics(connection, Topic.CHUNKS) == {name: 12}
    settings = broker.settings_of(name)
    assert settings["retention.ms"] == str(3 * 24 * 3600 * 1000)
    assert settings["min.insync.replicas"] == "1"


def test_an_absent_broker_is_named(connection):
    absent = replace(connection, broker=f"127.0.0.1:{free_port()}")
    with pytest.raises(BrokerUnreachable, match=absent.broker):
        ensure_topics(absent, Topic.CHUNKS, timeout=0.1)


@pytest.mark.parametrize("is_old", [False, True])
def test_messages_get_the_brokers_time_whatever_the_senders_clock(broker, connection, is_old):
    name = Topic.CHUNKS.under(connection.prefix)
    if is_old:
        create(broker, name)
    ensure_topics(connection, Topic.CHUNKS)
    wait_for(lambda: broker.settings_of(name)[TIME] == "LogAppendTime", "the setting")
    producer, began = patient_producer(connection), round(time.time() * 1000)
    for hours in (2, -24 * 30):
        producer.produce(name, b"x", timestamp=began + hours * 3_600_000)
    producer.flush(30)
    with Observer(connection) as observer:
        stamps = [message.timestamp()[1] for message in observer.read(Topic.CHUNKS)]
    assert len(stamps) == 2
    assert all(began - 1 <= stamp <= time.time() * 1000 for stamp in stamps)


def test_a_chosen_kind_of_time_is_kept(broker, connection):
    name = Topic.CHUNKS.under(connection.prefix)
    create(broker, name, config={TIME: "CreateTime"})
    ensure_topics(connection, Topic.CHUNKS)
    assert broker.settings_of(name)[TIME] == "CreateTime"
