"""The latest samples of each stream, for clips and the live picture."""

import threading
from collections import OrderedDict, deque
from typing import NamedTuple

from stream_app.history.joining import overlap
from stream_app.model.inputs import Chunk, Position, Samples, extent
from stream_app.model.results import Record

MAX_BYTES = 256 * 2**20  # for all streams together
_PIECE_OVERHEAD = 1024


def size(piece: Samples) -> int:
    """About the bytes that a piece takes in memory."""
    return _PIECE_OVERHEAD + (piece.samples if isinstance(piece, Chunk) else piece.values).nbytes


class _Held(NamedTuple):
    number: int
    reached_s: float  # by the piece's end, on a clock that runs on across the stream's runs
    piece: Samples


class SampleBuffer:
    """A `SampleSource` in memory. Safe to share between threads."""

    def __init__(self) -> None:
        self._streams: OrderedDict[str, deque[_Held]] = OrderedDict()
        self._lock = threading.Lock()
        self._count = self._bytes = 0

    def add(self, piece: Samples) -> None:
        if size(piece) == _PIECE_OVERHEAD:
            return
        with self._lock:
            held = self._streams.setdefault(piece.stream, deque())
            self._streams.move_to_end(piece.stream)
            first_s, last_s = extent(piece)
            if held and held[-1].piece.run == piece.run:
                first_s = min(first_s, extent(held[-1].piece)[1])
            self._count += 1
            self._bytes += size(piece)
            reached_s = (held[-1].reached_s if held else 0) + last_s - first_s
            held.append(_Held(self._count, reached_s, piece))

    def trim(self, seconds: float) -> None:
        """Keep so much of each stream. If memory is short, the longest silent go first."""
        with self._lock:
            for stream, held in list(self._streams.items()):
                while held and (
                    self._bytes > MAX_BYTES or held[-1].reached_s - held[0].reached_s > seconds
                ):
                    self._bytes -= size(held.popleft().piece)
                if not held:
                    del self._streams[stream]

    def around(self, record: Record, start_s: float, end_s: float) -> list[Samples]:
        return [
            piece
            for _, _, piece in self._of(record.stream or "")
            if piece.run == record.run and overlap(piece, start_s, end_s) >= 0
        ]

    def latest(
        self, stream: str, seconds: float, after: Position | None
    ) -> tuple[list[Samples], Position]:
        if not (held := self._of(stream)):
            return [], Position(0, 0)
        last = held[-1]
        # A place beyond the end is from before a restart.
        seen = after.offset if after and after.offset <= last.number else 0
        return [
            piece
            for number, reached_s, piece in held
            if number > seen
            and piece.run == last.piece.run
            and last.reached_s - reached_s < seconds
        ], Position(0, last.number)

    def _of(self, stream: str) -> list[_Held]:
        with self._lock:
            return list(self._streams.get(stream, ()))
