"""The page on what workers publish: results come from Kafka, and so do the samples."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

from stream_app.dashboard.hub import Hub
from stream_app.dashboard.server import PageOptions, serve_page
from stream_app.kafka.archive import Archive
from stream_app.kafka.connection import Connection
from stream_app.kafka.follower import BATCH, Bookmark, follow
from stream_app.kafka.topics import Topic
from stream_app.model.inputs import Position, Samples
from stream_app.model.results import Detection, Record, Result, Status


class KafkaSamples:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive

    def around(self, record: Record, start_s: float, end_s: float) -> list[Samples]:
        if not isinstance(record, Detection):
            return self.archive.around(record, start_s, end_s, None)
        if record.chunks is None:  # from a station that keeps its sound to itself
            return []
        return self.archive.around(record, start_s, end_s, record.chunks)

    def latest(
        self, stream: str, seconds: float, after: Position | None
    ) -> tuple[list[Samples], Position]:
        return self.archive.latest(stream, seconds, after)


@contextmanager
def watch_kafka(
    connection: Connection,
    folder: Path,
    *,
    output_prefix: str | None = None,
    clip_bytes_per_s: float = 8e6,
    **options: Unpack[PageOptions],
) -> Iterator[Hub]:
    """`clip_bytes_per_s` is the most that is read from the chunks topic without anybody asking."""
    results = replace(connection, prefix=output_prefix or connection.prefix)
    with (
        closing(Archive(connection)) as archive,
        serve_page(folder, KafkaSamples(archive), **options) as hub,
    ):
        hub.run(partial(_detections, hub, results, archive))
        hub.run(partial(_listening, hub, results))
        hub.run(partial(_live, hub, results))
        hub.run(partial(_statuses, hub, results))
        hub.run(partial(_clips, hub, archive, clip_bytes_per_s))
        yield hub


def _bookmarks(hub: Hub, topic: str) -> dict[int, Bookmark]:
    """After a fault a feed starts again from what is on disk, so nothing is skipped."""
    return {number: Bookmark(*mark) for number, mark in hub.history.bookmarks(topic).items()}


def _detections(hub: Hub, results: Connection, archive: Archive) -> Iterator[float]:
    topic = Topic.DETECTIONS.under(results.prefix)
    for batch in follow(results, Detection, _bookmarks(hub, topic)):
        if batch.records or batch.bookmarks:
            hub.history.add_detections(batch.records, topic, batch.bookmarks)
        for detection, _ in batch.records:
            if detection.chunks is not None:
                archive.note(detection.stream or "", detection.chunks)
        yield 0


def _listening(hub: Hub, results: Connection) -> Iterator[float]:
    """Reads every result once, however old. The board has a reader of its own, never behind."""
    topic = Topic.MEMBERSHIPS.under(results.prefix)
    for batch in follow(results, Result, _bookmarks(hub, topic)):
        if batch.records or batch.bookmarks:
            heard = hub.history.add_results(batch.records, topic, batch.bookmarks)
            hub.board.remember(heard.items())
        yield 0 if len(batch.records) > BATCH / 2 else 1  # fewer and larger writes


def _live(hub: Hub, results: Connection) -> Iterator[float]:
    for batch in follow(results, Result, None):
        hub.board.add(batch.records)
        yield 0


def _statuses(hub: Hub, results: Connection) -> Iterator[float]:
    for batch in follow(results, Status, None):
        hub.board.add_statuses(batch.records)
        yield 0


def _clips(hub: Hub, shared: Archive, bytes_per_s: float) -> Iterator[float]:
    with closing(shared.twin()) as archive:
        paid_for = 0
        for rest_s in hub.keep_clips(KafkaSamples(archive)):
            yield max(rest_s, (archive.bytes_read - paid_for) / bytes_per_s)
            paid_for = archive.bytes_read
