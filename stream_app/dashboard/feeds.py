"""The threads that keep the history and the board up to date."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from sqlite3 import OperationalError

from stream_app.dashboard.board import MAX_STATIONS, Board
from stream_app.errors import StridulaError
from stream_app.history.data_folder import History
from stream_app.history.unknown import UnknownSampler
from stream_app.kafka.archive import Archive
from stream_app.kafka.connection import Connection
from stream_app.kafka.follower import BATCH, follow
from stream_app.kafka.topics import Topic
from stream_app.model.results import Detection, Result

RETRY_S = 2

logger = logging.getLogger(__name__)

# A feed works in short steps, and yields the seconds to rest after each.
Feed = Callable[[], Iterator[float]]


class Feeds:
    """`chunks` and `results` differ at most in their prefix.

    `clip_bytes_per_s` is the most that is read from the chunks topic without anybody asking.
    """

    def __init__(
        self, chunks: Connection, results: Connection, history: History, clip_bytes_per_s: float
    ) -> None:
        self.history = history
        self.board = Board()
        self.board.remember(history.stations(MAX_STATIONS))
        self.archive = Archive(chunks)
        self._results = results
        self._clip_bytes_per_s = clip_bytes_per_s
        self._sampler = UnknownSampler(history.database, self.board, history.clips)
        self._problems: dict[Feed, str | None] = dict.fromkeys(
            (self._detections, self._listening, self._live, self._clips)
        )
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=self._keep_running, args=(feed,), daemon=True)
            for feed in self._problems
        ]

    @property
    def problem(self) -> str | None:
        """What keeps the page from being up to date, if anything does."""
        return next(filter(None, self._problems.values()), None)

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self.archive.close()

    def _keep_running(self, feed: Feed) -> None:
        """After a fault a feed starts again from what is on disk, so nothing is skipped."""
        while not self._stopping.is_set():
            try:
                for rest_s in feed():
                    self._problems[feed] = None
                    if self._stopping.wait(rest_s):
                        break
            except Exception as error:
                problem = f"Not up to date: {error}. Trying again."
                if problem not in self._problems.values():
                    is_expected = isinstance(error, StridulaError | OSError | OperationalError)
                    logger.warning(problem, exc_info=not is_expected)
                self._problems[feed] = problem
                self._stopping.wait(RETRY_S)

    def _detections(self) -> Iterator[float]:
        topic = Topic.DETECTIONS.under(self._results.prefix)
        for batch in follow(self._results, Detection, self.history.bookmarks(topic)):
            if batch.records or batch.bookmarks:
                self.history.add_detections(topic, batch)
            for detection, _ in batch.records:
                if detection.chunks is not None:
                    self.archive.note(detection.stream or "", detection.chunks)
            yield 0

    def _listening(self) -> Iterator[float]:
        """Reads every result once, however old. The board has a reader of its own, never behind."""
        topic = Topic.MEMBERSHIPS.under(self._results.prefix)
        for batch in follow(self._results, Result, self.history.bookmarks(topic)):
            if batch.records or batch.bookmarks:
                self.board.remember(self.history.add_results(topic, batch).items())
            yield 0 if len(batch.records) > BATCH / 2 else 1  # fewer and larger writes

    def _live(self) -> Iterator[float]:
        for batch in follow(self._results, Result, None):
            self.board.add(batch.records)
            yield 0

    def _clips(self) -> Iterator[float]:
        with closing(self.archive.twin()) as archive:
            while True:
                before = archive.bytes_read
                was_busy = self.history.keep_wanted_clip(archive) | self._sampler.step(archive)
                cost_s = (archive.bytes_read - before) / self._clip_bytes_per_s
                yield max(cost_s, 0.02) if was_busy else 0.2
