"""Keeping a sample of the sounds that fit no class, so that someone can name them.

Most of what a model calls unknown is the quiet between sounds. Only what stands out is kept.
"""

import time
from datetime import timedelta

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stream_app.dashboard.board import Board
from stream_app.dashboard.pictures import decibels
from stream_app.history.clips import POST_ROLL_S, PRE_ROLL_S, SampleSource
from stream_app.history.data_folder import History
from stream_app.history.joining import join
from stream_app.history.sounds import SAMPLED, add_sound, now_ms
from stream_app.model.inputs import Readings, Samples, extent
from stream_app.model.results import UNKNOWN, Detection, Result

MAX_WAITING = 500
LOOK_EVERY_S = 5
KEEP_EVERY_S = 600
SOUND_S = 3.0
STANDS_OUT_DB = 10
FAINTEST_DB = -100
_LOOK_BACK_S = 8


def standing_out(samples: Samples) -> float | None:
    """The time at which something stands out most, or None if all is silence or even noise."""
    start_s, end_s = extent(samples)
    if isinstance(samples, Readings):
        steps = np.nansum(np.abs(np.diff(samples.values, axis=0)), axis=1)
        return float(samples.times[steps.argmax()]) if steps.any() else None
    levels = decibels(samples, round((end_s - start_s) * 10))
    power = (10 ** (levels / 10)).reshape(len(levels), -1, 4).mean(axis=2)
    bands = np.maximum(10 * np.log10(power), FAINTEST_DB)
    usual = np.median(bands, axis=0)
    neighbours = np.median(sliding_window_view(np.pad(usual, 12, mode="edge"), 25), axis=1)
    # A call rises above its band's usual level; a steady song, above the bands around it.
    rise = (bands - np.minimum(usual, neighbours)).max(axis=1)
    if rise.max() < STANDS_OUT_DB:
        return None
    return start_s + (int(rise.argmax()) + 0.5) / len(rise) * (end_s - start_s)


class UnknownSampler:
    def __init__(self, history: History, board: Board, samples: SampleSource) -> None:
        self._history, self._board, self._samples = history, board, samples
        self._next_look: dict[str | None, float] = {}

    def step(self) -> bool:
        """Look at the station that has waited longest, and say whether there was one."""
        now = time.monotonic()
        hearing = [
            (latest, since_s)
            for latest, since_s in self._board.hearing_unknown()
            if latest.end_s - since_s >= _length(latest)
            if self._next_look.get(latest.stream, 0) <= now
        ]
        if not hearing:
            return False
        latest, since_s = min(hearing, key=lambda item: self._next_look.get(item[0].stream, 0))
        self._next_look[latest.stream] = now + LOOK_EVERY_S
        if self._look(latest, since_s):
            self._next_look[latest.stream] = now + KEEP_EVERY_S
        return True

    def _look(self, latest: Result, since_s: float) -> bool:
        """Keep what stands out, and say whether to leave the station alone for a while."""
        length = _length(latest)
        first_s, last_s = max(since_s, latest.end_s - max(_LOOK_BACK_S, length)), latest.end_s
        messages = self._samples.around(latest, first_s - PRE_ROLL_S, last_s)
        if not messages:  # the station may send no samples at all, and searching costs
            return True
        heard = join(messages, first_s, last_s)
        if heard is None or (middle_s := standing_out(heard)) is None:
            return False
        first_s, last_s = extent(heard)
        start_s = max(min(middle_s - length / 2, last_s - length), first_s)
        sound = self._describe(latest, start_s, min(start_s + length, last_s))
        with self._history.database.writing() as db:
            number = add_sound(db, sound, now_ms())
        clip = join(messages, sound.start_s - PRE_ROLL_S, sound.end_s + POST_ROLL_S)
        if number is not None and clip is not None:
            self._history.clips.save(number, clip)
        self._drop_surplus()
        return True

    def _describe(self, latest: Result, start_s: float, end_s: float) -> Detection:
        _, moments, _ = self._board.since(latest.stream or "", 0)
        nearest = min(moments, key=lambda moment: abs(moment.end_s - end_s), default=None)
        memberships = dict(nearest.memberships) if nearest else latest.memberships
        start, end = (
            latest.end and latest.end - timedelta(seconds=latest.end_s - time_s)
            for time_s in (start_s, end_s)
        )
        return Detection(
            version=latest.version,
            model=latest.model,
            id=f"{SAMPLED}{latest.id}",
            stream=latest.stream,
            run=latest.run,
            start_s=start_s,
            end_s=end_s,
            start=start,
            end=end,
            label=UNKNOWN,
            confidence=latest.confidence,
            reason=nearest.reason if nearest else latest.reason,
            continues=False,
            profile={"memberships": memberships},
            template={},
        )

    def _drop_surplus(self) -> None:
        """The station with most waiting gives up its oldest, so a noisy one crowds no other out."""
        with self._history.database.writing() as db:
            waiting = db.execute(
                "SELECT count(*), min(id) FROM sounds INDEXED BY by_kind WHERE kind = 'unknown'"
                " GROUP BY station ORDER BY 1 DESC, 2"
            ).fetchall()
            if sum(count for count, _ in waiting) > MAX_WAITING:
                self._history.remove_unreviewed(db, waiting[0][1])


def _length(latest: Result) -> float:
    return max(SOUND_S, latest.end_s - latest.start_s)
