"""Searching files and folders: a batch run of which only the best hits are written."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from stream_app.batch.formats import Format
from stream_app.batch.journal import Journal
from stream_app.batch.orders import Event, Heard
from stream_app.batch.outputs import Output
from stream_app.search.query import Query, detection


class Best(Output):
    """Gives another output the `top` hits of each class, best first, once all are known."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._paths: list[Path] = []
        self._hits: dict[str, list[tuple[Event, Heard, Path]]] = defaultdict(list)

    def before(self, output: Output) -> Output:
        self._output, self.journal_path = output, output.journal_path
        return self

    def __len__(self) -> int:
        return sum(map(len, self._hits.values()))

    def targets(self, paths: Sequence[Path]) -> list[Path]:
        return self._output.targets(paths)

    def add(self, journal: Journal, recording: int, path: Path, resumed: bool) -> None:
        self._paths.append(path)
        heard, events = journal.heard(recording), journal.events(recording)
        for event in events:
            self._hits[event.label].append((event, heard, path))
        for label in {event.label for event in events}:
            self._hits[label] = heapq.nsmallest(self._query.top, self._hits[label], _doubt)

    def close(self, journal: Journal, recordings: Sequence[int]) -> None:
        hits = sorted((hit for some in self._hits.values() for hit in some), key=_doubt)

        def rows(format: Format, only: Path | None) -> Iterator[bytes]:
            for event, heard, path in hits:
                if only in (None, path):
                    yield format.records(
                        [detection(self._query.hash, heard.path, heard.start, event)]
                    )
                    yield format.events(heard, [event])

        if recordings:
            self._output.write_all(self._paths, rows)


def _doubt(hit: tuple[Event, Heard, Path]) -> tuple[float, Path, float, str]:
    return -hit[0].confidence, hit[2], hit[0].start_s, hit[0].label
