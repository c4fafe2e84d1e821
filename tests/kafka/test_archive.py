from contextlib import closing
from dataclasses import replace

import pytest
from aiokafka.partitioner import DefaultPartitioner

from stream_app.kafka import archive as archive_module
from stream_app.kafka.archive import Archive
from stream_app.kafka.topics import Topic
from stream_app.model.inputs import Chunk, extent
from stream_app.model.results import ChunkRange
from tests.support.field import RATE, Field, chunk_range, chunks_of, detection, hiss
from tests.support.workers import wait_for


@pytest.fixture
def archive(connection):
    with closing(Archive(connection)) as opened:
        yield opened


def test_a_clip_costs_a_small_part_of_a_long_log(connection, archive):
    sent = Field(connection).send(chunks_of("pond", hiss(300)))
    found = archive.around(detection("pond", 100, 102), 98, 103, chunk_range(sent[200], sent[203]))
    assert [extent(chunk)[0] for chunk in found] == [98 + at / 2 for at in range(10)]
    assert archive.bytes_read < sum(map(len, sent)) / 20


def test_the_search_for_a_stream_that_went_quiet_is_bounded(connection, archive, monkeypatch):
    monkeypatch.setattr(archive_module, "MAX_SEARCH_BYTES", 200_000)
    sent = Field(connection).send(
        chunks_of("pond", hiss(1)) + chunks_of("busy", hiss(100)), partition=2
    )
    archive.note("pond", chunk_range(sent[0], sent[1]))
    assert archive.latest("pond", 20, None) == ([], (2, len(sent)))
    assert 0 < archive.bytes_read < 250_000


def test_empty_end_markers_are_read_past(connection, archive):
    chunks = chunks_of("pond", hiss(2))
    own, other = (
        Chunk(stream=name, samples=chunks[0].samples[:0], rate=RATE, offset=2 * RATE, end=True)
        for name in ("pond", "meadow")
    )
    sent = Field(connection).send([*chunks[:2], other, *chunks[2:], own], partition=0)
    assert len(archive.around(detection(), 0, 3, chunk_range(sent[0], sent[4]))) == 4


def test_only_the_newest_run_is_live(connection, archive):
    field = Field(connection)
    field.send(chunks_of("pond", hiss(3), run="old") + chunks_of("pond", hiss(1), run="new"))
    field.producer.produce(f"{connection.prefix}.chunks", b"not a chunk", b"pond")
    field.producer.flush()
    found, _ = archive.latest("pond", 20, None)
    assert [(chunk.run, chunk.offset) for chunk in found] == [("new", 0), ("new", 8000)]


@pytest.mark.parametrize(
    "place", [("absent", 0, 0, 5), (None, 99, 0, 5), (None, 0, 10**17, 10**18), (None, 0, -9, -2)]
)
def test_a_range_that_kafka_does_not_hold_gives_nothing(connection, archive, place):
    Field(connection).send(chunks_of("pond", hiss(3)), partition=0)
    chunks = ChunkRange(place[0] or f"{connection.prefix}.chunks", *place[1:])
    assert archive.around(detection(), 0, 2, chunks) == []


def test_a_stream_is_followed_into_an_added_partition(broker, connection, archive, monkeypatch):
    monkeypatch.setattr(archive_module, "_TRUSTED_S", 0)
    field, name = Field(connection), Topic.CHUNKS.under(connection.prefix)
    before, after = (DefaultPartitioner()(b"pond", [*range(n)], []) for n in (12, 17))
    assert before != after
    broker.add_partitions(name, 17)
    wait_for(lambda: len(field.producer.list_topics(name).topics[name].partitions) == 17, "them")
    for run, partition in (("began before", before), ("began after", after)):
        field.send(chunks_of("pond", hiss(1), run=run), partition=partition)
        found, place = archive.latest("pond", 20, None)
        assert ({chunk.run for chunk in found}, place.partition) == ({run}, partition)


def test_a_stream_is_found_in_the_copy_of_a_users_topic(connection, archive):
    Field(connection)
    Field(replace(connection, prefix=f"{connection.prefix}.plant")).send(chunks_of("pump", hiss(1)))
    assert archive.latest("elsewhere", 20, None)[0] == []
    assert len(archive.latest("pump", 20, None)[0]) == 2
