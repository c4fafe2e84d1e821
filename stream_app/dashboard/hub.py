"""What the page is served from: the history, the board, and the threads that feed them."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from sqlite3 import OperationalError

from stream_app.dashboard.board import MAX_STATIONS, Board
from stream_app.dashboard.unknown import UnknownSampler
from stream_app.errors import StridulaError
from stream_app.history.clips import SampleSource
from stream_app.history.data_folder import History
from stream_app.history.sounds import now_ms
from stream_app.model.results import Detection, Result, Status

RETRY_S = 2
NOTE_LISTENING_EVERY_S = 5  # one write for many results spares a station's memory card
MAX_UNNOTED = 20_000  # results that wait in memory while the disk is full
DISK_LOW = "The disk is nearly full, so only reviewed sounds keep their clips."

logger = logging.getLogger(__name__)

# A feed works in short steps, and yields the seconds to rest after each.
type Feed = Callable[[], Iterator[float]]


class Hub:
    """Safe to share between threads."""

    def __init__(
        self, history: History, samples: SampleSource, address: str, *, of_files: bool
    ) -> None:
        self.of_files = of_files  # hits in recordings, and not stations
        self.history, self.samples, self.address = history, samples, address
        self.board = Board()
        self.board.remember(history.stations(MAX_STATIONS))
        self._unnoted: deque[tuple[Result, int]] = deque(maxlen=MAX_UNNOTED)
        self._problems: dict[object, str | None] = {}
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self.run(self._listening)

    def add_results(self, results: Iterable[Result]) -> None:
        """Show results that were made just now. This never waits for the disk."""
        now = now_ms()
        stamped = [(result, now) for result in results]
        self.board.add(stamped)
        self._unnoted.extend(stamped)

    def add_statuses(self, statuses: Iterable[Status]) -> None:
        self.board.add_statuses((status, now_ms()) for status in statuses)

    def add_detections(self, detections: Iterable[Detection]) -> list[int]:
        """Store detections that were made just now, and give the numbers of the new ones."""
        now = now_ms()
        return self.history.add_detections([(detection, now) for detection in detections])

    @property
    def problem(self) -> str | None:
        """What the banner says: everything that is wrong, each thing once."""
        return " ".join(dict.fromkeys(filter(None, list(self._problems.values())))) or None

    def report(self, subject: object, problem: str | None) -> None:
        """Put a sentence in the banner, until None is reported for the same subject."""
        self._problems[subject] = problem

    def run(self, feed: Feed) -> None:
        """Keep a feed going in a thread. A fault is shown in the banner, and it starts again."""
        self._threads.append(threading.Thread(target=self._keep_running, args=(feed,), daemon=True))
        self._threads[-1].start()

    def keep_clips(self, samples: SampleSource | None = None) -> Iterator[float]:
        """A feed that puts missing clips on disk, and keeps a sample of the unknown sounds."""
        samples = samples or self.samples
        sampler = UnknownSampler(self.history, self.board, samples)
        while True:
            was_busy = self.history.keep_wanted_clip(samples) | sampler.step()
            self.report(DISK_LOW, DISK_LOW if self.history.clips.lacking() > 0 else None)
            yield 0.02 if was_busy else 0.2

    def forget_after(self, days: float) -> Iterator[float]:
        while True:
            self.history.forget_before(now_ms() - round(days * 86_400_000))
            yield 3600

    def close(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        try:
            self._note_listening()
        except OperationalError as error:
            logger.warning("The last seconds of listening were not noted: %s", error)

    def _keep_running(self, feed: Feed) -> None:
        while not self._stopping.is_set():
            try:
                for rest_s in feed():
                    self.report(feed, None)
                    if self._stopping.wait(rest_s):
                        break
            except Exception as error:
                problem = f"Not up to date: {error}. Trying again."
                if problem not in list(self._problems.values()):
                    is_expected = isinstance(error, StridulaError | OSError | OperationalError)
                    logger.warning(problem, exc_info=not is_expected)
                self.report(feed, problem)
                self._stopping.wait(RETRY_S)

    def _listening(self) -> Iterator[float]:
        while True:
            self._note_listening()
            yield NOTE_LISTENING_EVERY_S

    def _note_listening(self) -> None:
        if results := [self._unnoted.popleft() for _ in range(len(self._unnoted))]:
            try:
                self.history.add_results(results)
            except OperationalError:
                self._unnoted.extend(results)
                raise
