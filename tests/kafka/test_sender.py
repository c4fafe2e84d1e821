from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import product

import numpy as np
import pytest
from aiokafka.partitioner import DefaultPartitioner
from confluent_kafka.cimpl import NewTopic

from stream_app.kafka.connection import Connection
from stream_app.kafka.sender import DeliveryError, Sender
from stream_app.kafka.topics import Topic
from stream_app.model.inputs import Chunk
from tests.support.broker import Broker, free_port
from tests.support.sending import noise, read_chunks

RATE = 8000
START = datetime(2026, 6, 1, tzinfo=UTC)


def second(number, stream="pond"):
    return Chunk(
        stream=stream,
        run="night",
        samples=noise(RATE, seed=number),
        rate=RATE,
        offset=number * RATE,
        time=START + timedelta(seconds=number),
    )


def test_streams_land_where_other_clients_would_put_them_and_are_ended(connection):
    names = [f"station {number}" for number in range(20)]
    with Sender(connection) as sender:
        for name in names:
            sender.send(second(0, name))
    chunks = read_chunks(connection)
    partitions = list(range(Topic.CHUNKS.value.partitions))
    for name in names:
        data, marker = (chunk for chunk in chunks if chunk.stream == name)
        expected = DefaultPartitioner()(name.encode(), partitions, partitions)
        assert data.position.partition == marker.position.partition == expected
        assert (marker.end, marker.offset, len(marker.samples)) == (True, RATE, 0)
    with pytest.raises(DeliveryError, match="closed"):
        sender.send(second(1))


def test_the_first_chunks_into_a_new_topic_are_not_lost(connection):
    """The race is met about once in five topics."""
    samples = noise(100_000)
    for attempt in range(8):
        fresh = replace(connection, prefix=f"{connection.prefix}-{attempt}")
        with Sender(fresh) as sender:
            for offset, name in product(range(10), "abcd"):
                sender.send(Chunk(stream=name, samples=samples, rate=RATE, offset=offset))
        assert len(read_chunks(fresh)) == 4 * 11


def test_an_outage_is_buffered_up_to_the_limit_and_the_rest_is_a_gap(tmp_path, kafka_tools):
    broker = Broker(tmp_path)
    connection = Connection(broker.address)
    sender = Sender(connection, buffer_mb=0.09)  # full with six chunks of 16 kB
    assert all(sender.offer(second(number)) for number in range(3))  # before Kafka has started
    with broker:
        sender.flush("pond", patience_s=120)
        broker.kill()
        taken = [sender.offer(second(number)) for number in range(3, 20)]
        broker.start()
        sender.flush("pond")
        assert sender.offer(second(20))
        with pytest.raises(DeliveryError, match="11 messages were not delivered, of pond"):
            sender.close()
        *chunks, marker = read_chunks(connection)
    assert taken == [True] * 6 + [False] * 11
    assert marker.end
    for chunk, number in zip(chunks, [*range(9), 20], strict=True):
        assert (chunk.offset, chunk.time) == (second(number).offset, second(number).time)
        np.testing.assert_array_equal(chunk.samples, second(number).samples)


def test_a_recording_leaves_room_for_live_streams():
    sender = Sender(Connection(f"127.0.0.1:{free_port()}"), buffer_mb=0.1, patience_s=0.1)
    with pytest.raises(DeliveryError, match="no answer"):
        for number in range(6):
            sender.send(second(number, "archive"))
    assert all(sender.offer(second(number)) for number in range(4))
    with pytest.raises(DeliveryError, match="8 messages were not delivered"):
        sender.close()


def test_a_refused_message_is_an_error_with_kafkas_reason(broker, connection, caplog):
    admin, name = broker.admin(), Topic.CHUNKS.under(connection.prefix)
    admin.create_topics([NewTopic(name, 1, config={"max.message.bytes": "999"})])[name].result()
    sender = Sender(connection)
    sender.send(second(0))
    sender.flush("pond")
    with pytest.raises(DeliveryError, match="1 messages were not delivered"):
        sender.close()
    assert "too large" in caplog.text
