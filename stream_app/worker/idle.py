"""Choosing the runs to close because they fell silent, or because too many are open."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from stream_app.engine.engine import OpenRun
from stream_app.model.inputs import Chunk, Position, Readings

Cause = Literal["idle", "over_limit"]
LONGEST_UPLOAD_S = 3600.0


def end_marker(run: OpenRun) -> Chunk:
    """The empty chunk that closes a run, unless more of the run lies before it in the log."""
    return Chunk(
        stream=run.stream,
        run=run.run,
        samples=np.zeros((0, 1), np.int16),
        rate=run.rate,
        offset=run.next_offset,
        end=True,
        position=Position(run.partition, run.last_position),
    )


@dataclass(slots=True)
class _Silence:
    at_offset: int
    seconds: float = 0.0
    is_marked: bool = False


class IdleRuns:
    """Times each run's silence on its own, so a fast neighbour cannot expire a slow stream."""

    def __init__(self, timeout_s: float, max_open: int) -> None:
        self._timeout_s = timeout_s
        self._max_open = max_open
        self._silences: dict[tuple[str, str, int], _Silence] = {}
        self._upload_s: dict[tuple[str, str, int], float] = {}

    def note(self, item: Chunk | Readings, partition: int) -> None:
        """A sender that uploads ten minutes at a time is not idle after one."""
        if isinstance(item, Chunk):
            seconds = len(item.samples) / item.rate
        else:
            seconds = float(item.times[-1] - item.times[0]) if len(item.times) else 0.0
        if seconds > 1:
            self._upload_s[item.stream, item.run, partition] = min(seconds, LONGEST_UPLOAD_S)

    def due(self, runs: Sequence[OpenRun], elapsed_s: float) -> list[tuple[OpenRun, Cause]]:
        """Of all open runs, least recently seen first, those that now need an end marker."""
        due: list[tuple[OpenRun, Cause]] = []
        silences = {}
        for rank, run in enumerate(runs):
            key = (run.stream, run.run, run.partition)
            silence = self._silences.get(key)
            if silence is None or silence.at_offset != run.next_offset:
                silence = _Silence(run.next_offset)
            else:
                silence.seconds += elapsed_s
            if silence.seconds >= self._timeout_s + 2 * self._upload_s.get(key, 0.0):
                due.append((run, "idle"))
                silence = _Silence(run.next_offset, is_marked=True)
            elif rank < len(runs) - self._max_open and not silence.is_marked:
                due.append((run, "over_limit"))
                silence.is_marked = True
            silences[key] = silence
        self._silences = silences
        self._upload_s = {key: s for key, s in self._upload_s.items() if key in silences}
        return due
