"""The sink of a station: pieces wait here, briefly, for the thread that classifies them."""

import threading
from collections import Counter, deque
from collections.abc import Callable
from typing import NamedTuple

from stream_app.capture.sink import SinkError
from stream_app.model.inputs import Samples
from stream_app.station.buffer import size

STEP_S = 0.25  # the engine's cost is mostly for each batch, so live streams share one
BATCH_BYTES = 2 * 2**20
MAX_BYTES = 64 * 2**20


class End(NamedTuple):
    stream: str
    run: str


class Inbox:
    """A `Sink`. Each `take` is followed by `done`."""

    def __init__(self) -> None:
        self.lost: Counter[str] = Counter()
        self._changed = threading.Condition()  # guards everything below
        self._items: deque[tuple[Samples | End, int]] = deque()
        self._bytes = 0
        self._put = self._taken = self._stored = 0  # counts of items
        self._is_stuck = self._is_closing = False
        self._failure: SinkError | None = None

    def send(self, piece: Samples, *, patience_s: float | None = None) -> None:
        with self._changed:
            self._wait(lambda: self._bytes < BATCH_BYTES and not self._is_stuck)
            if self._is_closing:
                raise SinkError("the station is stopping")
            self._append(piece, size(piece))

    def offer(self, piece: Samples) -> bool:
        with self._changed:
            if self._bytes >= MAX_BYTES:
                self.lost[piece.stream] += 1
                return False
            self._append(piece, size(piece))
            return True

    def end(self, stream: str, run: str) -> None:
        with self._changed:
            self._append(End(stream, run), 0)

    def flush(self, stream: str, *, patience_s: float | None = None) -> None:
        with self._changed:
            put = self._put
            self._wait(lambda: self._stored >= put)

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def close(self, *, patience_s: float | None = None) -> None:
        with self._changed:
            self._is_closing = True
            self._changed.notify_all()

    @property
    def is_empty(self) -> bool:
        """Whether all that came has been classified and stored."""
        return self._stored == self._put

    def take(self) -> list[Samples | End] | None:
        """The next batch, which may be empty; None when it is closed and nothing is left."""
        with self._changed:
            self._changed.wait_for(lambda: self._bytes >= BATCH_BYTES or self._is_closing, STEP_S)
            if self._is_closing and not self._items:
                return None
            batch, rest = [], self._bytes - BATCH_BYTES
            while self._items and self._bytes > rest:
                item, cost = self._items.popleft()
                batch.append(item)
                self._bytes -= cost
            self._taken += len(batch)
            self._changed.notify_all()
            return batch

    def done(self, *, is_stored: bool) -> None:
        """While detections cannot be stored, recordings wait."""
        with self._changed:
            self._is_stuck = not is_stored
            self._stored = self._taken if is_stored else self._stored
            self._changed.notify_all()

    def fail(self, cause: str) -> None:
        with self._changed:
            self._failure = SinkError(cause)
            self._changed.notify_all()

    def _append(self, item: Samples | End, cost: int) -> None:
        self._items.append((item, cost))
        self._put += 1
        self._bytes += cost
        if self._bytes >= BATCH_BYTES:
            self._changed.notify_all()

    def _wait(self, is_ready: Callable[[], bool]) -> None:
        self._changed.wait_for(lambda: is_ready() or self._failure)
        self.check()
