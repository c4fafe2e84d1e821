from contextlib import closing

import msgspec
import pytest

from stream_app.errors import StridulaError
from stream_app.kafka.follower import Bookmark, follow
from stream_app.kafka.topics import Topic
from stream_app.model.results import Detection
from tests.support.field import Field, detection


@pytest.fixture(autouse=True)
def frequent_checks(monkeypatch):
    monkeypatch.setattr("stream_app.kafka.follower.CHECK_EVERY_S", 0.01)


def read(connection, bookmarks, until):
    """The records up to and including `until`, and the bookmarks then."""
    records, reached = [], {}
    with closing(follow(connection, Detection, bookmarks)) as batches:
        while until not in records or not reached:
            batch = next(batches)
            records += [record for record, _ in batch.records]
            reached = batch.bookmarks
    return records, reached


def test_reading_goes_on_after_a_bookmark_only_in_the_log_that_it_came_from(connection):
    field, found = Field(connection), [detection() for _ in range(5)]
    field.publish(found[:3], partition=1)
    _, bookmarks = read(connection, {}, found[2])
    field.publish(found[3:], partition=1)
    assert read(connection, bookmarks, found[4])[0] == found[3:]
    assert read(connection, {1: bookmarks[1]._replace(checksum=0)}, found[4])[0] == found
    assert read(connection, {1: Bookmark(10_000, 0)}, found[4])[0] == found


def test_what_is_no_result_is_skipped_and_a_newer_version_is_not(connection):
    field, good = Field(connection), detection()
    naive = msgspec.to_builtins(detection()) | {"start": "2026-06-01T21:00:00"}
    bad = [detection(id=None), detection(end_s=1e300), detection(end_s=-1), naive, [[]]]
    topic = Topic.DETECTIONS.under(connection.prefix)
    for value in (None, b"\xff", b"[" * 100_000, *map(msgspec.json.encode, bad)):
        field.producer.produce(topic, value, partition=0)
    field.publish([good], partition=0)
    records, bookmarks = read(connection, {}, good)
    assert records == [good]
    field.producer.produce(topic, b'{"version": 2}', partition=0)
    field.producer.flush()
    with pytest.raises(StridulaError, match="version 2"):
        read(connection, bookmarks, None)
