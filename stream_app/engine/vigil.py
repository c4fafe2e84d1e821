"""A result or a reason: saying why a stream that delivers messages has no results, or poorer ones.

Nothing here changes a result, so unlike the rest of the engine it may go by the clock.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import compress

import numpy as np

from features.arrays import Array, Floats
from stream_app.model.inputs import Chunk, Outcome, Readings
from stream_app.model.model import Model
from stream_app.model.results import MESSAGE_VERSION, Cause, Status

PATIENCE_S = 10  # before a stream's first status, and between two
REMINDER_S = 60  # so that a reader who comes later learns of it too
MOST_STREAMS = 20_000
_FEW = 3  # gaps or readings: fewer show no pattern

type Finding = tuple[Cause, tuple[str, ...], str]


@dataclass(slots=True)
class _Unanswered:
    """What a stream has delivered since its last result. Times are the vigil's, spans its own."""

    since: float
    until: float = 0.0
    used: int = 0
    rejected: int = 0
    rejection: str = ""
    gaps: int = 0
    jumps: int = 0
    repeats: int = 0
    seconds: float = 0.0  # of samples, were they at the rate that they should be
    readings: Array | int = 0  # of each channel
    earliest: float = math.inf
    latest: float = -math.inf


@dataclass(slots=True)
class _Watch:
    run: str = ""
    unanswered: _Unanswered | None = None
    has_results: bool = False
    missing: set[str] = field(default_factory=set)
    stuck: set[str] = field(default_factory=set)
    judged_at: float = -math.inf
    told: tuple[Cause, tuple[str, ...]] | None = None
    told_at: float = -math.inf


class Vigil:
    """Judges each stream at most once in `PATIENCE_S`, by what it did in that time."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._first_result_s = model.window_s + model.span * model.hop_s
        self._watches: dict[str, _Watch] = {}
        self._active: dict[str, _Watch] = {}
        self._now = 0.0

    def rejected(self, stream: str, reason: str) -> None:
        unanswered = self._delivered(self._watch(stream))
        unanswered.rejected += 1
        unanswered.rejection = reason

    def heard_chunk(self, chunk: Chunk, outcome: Outcome) -> None:
        self._heard(chunk, outcome).seconds += len(chunk.samples) / chunk.rate

    def heard_readings(self, readings: Readings, values: Floats, outcome: Outcome) -> None:
        unanswered = self._heard(readings, outcome)
        counts = unanswered.readings = unanswered.readings + np.isfinite(values).sum(axis=0)
        unanswered.seconds = counts.max() / self._model.rate
        unanswered.earliest = min(unanswered.earliest, readings.times.min())
        unanswered.latest = max(unanswered.latest, readings.times.max())

    def answered(self, stream: str, samples: Array) -> None:
        """Note that these samples have given results."""
        watch = self._watch(stream)
        watch.unanswered, watch.has_results = None, True
        if samples.ndim > 1:
            watch.missing.update(compress(self._model.channels, np.isnan(samples).any(axis=0)))

    def stuck(self, stream: str, channels: Iterable[str]) -> None:
        self._watch(stream).stuck.update(channels)

    def statuses(self, elapsed_s: float) -> list[Status]:
        self._now += min(elapsed_s, 1e9)  # as good as for ever, and the clock can go on
        statuses = []
        for stream, watch in list(self._active.items()):
            if self._now - watch.judged_at < PATIENCE_S or not (finding := self._judge(watch)):
                continue
            del self._active[stream]
            watch.judged_at, watch.missing, watch.stuck = self._now, set(), set()
            cause, channels, reason = finding
            if cause is Cause.OK:
                is_news = watch.told not in (None, (cause, ()))
            else:
                is_news = watch.told != (cause, channels) or self._now - watch.told_at >= REMINDER_S
            if is_news:
                watch.told, watch.told_at = (cause, channels), self._now
                statuses.append(
                    Status(
                        version=MESSAGE_VERSION, model=self._model.hash, stream=stream,
                        run=watch.run, time=datetime.now(UTC), cause=cause, channels=channels,
                        reason=reason[:1000], has_results=watch.has_results,
                    )
                )  # fmt: skip
        return statuses

    def _watch(self, stream: str) -> _Watch:
        watch = self._active.get(stream)
        if watch is None:
            watch = self._watches.pop(stream, None) or _Watch()
            self._watches[stream] = self._active[stream] = watch
            if len(self._watches) > MOST_STREAMS:
                oldest = next(iter(self._watches))
                del self._watches[oldest]
                self._active.pop(oldest, None)
        return watch

    def _delivered(self, watch: _Watch) -> _Unanswered:
        unanswered = watch.unanswered = watch.unanswered or _Unanswered(self._now)
        unanswered.until = self._now
        return unanswered

    def _heard(self, message: Chunk | Readings, outcome: Outcome) -> _Unanswered:
        watch = self._watch(message.stream)
        watch.run, unanswered = message.run, self._delivered(watch)
        unanswered.used += 1
        if outcome is not Outcome.CONTINUED:
            unanswered.repeats += outcome is Outcome.REPEAT
            unanswered.jumps += outcome is Outcome.JUMPED_BACK
            unanswered.gaps += outcome not in (Outcome.REPEAT, Outcome.JUMPED_BACK)
        return unanswered

    def _judge(self, watch: _Watch) -> Finding | None:
        """None while it is too early to say."""
        if (unanswered := watch.unanswered) and self._is_overdue(watch, unanswered):
            watch.has_results = False
            return self._explain(unanswered)
        if not watch.has_results:
            return None
        for cause, found, fault in (
            (Cause.MISSING_CHANNELS, watch.missing, "no values of"),
            (Cause.STUCK_CHANNELS, watch.stuck, "no change in"),
        ):
            if channels := tuple(name for name in self._model.channels if name in found):
                names = ", ".join(channels)
                return cause, channels, f"{fault} {names}: results come from the other channels"
        return Cause.OK, (), "results come from all channels"

    def _is_overdue(self, watch: _Watch, unanswered: _Unanswered) -> bool:
        if not watch.has_results:
            return self._now - unanswered.since >= PATIENCE_S
        waited_s = unanswered.until - unanswered.since
        return max(waited_s, unanswered.seconds) > 2 * self._first_result_s + PATIENCE_S

    def _explain(self, unanswered: _Unanswered) -> Finding:
        if unanswered.rejected:
            return Cause.REJECTED, (), unanswered.rejection
        return Cause.WAITING, (), f"a result needs up to {self._first_result_s:g} s without a gap"
