"""A result or a reason: saying why a stream that delivers messages has no results, or poorer ones.

Nothing here changes a result, so unlike the rest of the engine it may go by the clock.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import compress

import numpy as np

from features.arrays import Array, Floats
from features.sensors.extractor import SensorExtractor
from stream_app.engine.grid import limits_of
from stream_app.model.inputs import Chunk, Outcome, Readings
from stream_app.model.model import Model
from stream_app.model.results import MESSAGE_VERSION, Cause, Status

PATIENCE_S = 10  # before a stream's first status, and between two
REMINDER_S = 60  # so that a reader who comes later learns of it too
MOST_STREAMS = 20_000
_MOST_A_SECOND = 200  # statuses; the others wait their turn
_FEW = 3  # gaps or readings: fewer show no pattern
_STILL_S, _STILL_READINGS = 5, 8  # at one time: more than any coarse clock explains

type Finding = tuple[Cause, tuple[str, ...], str]


@dataclass(slots=True)
class _Deliveries:
    """What a stream has sent since it was last found to have results, or a fault."""

    since: float
    until: float = 0.0
    used_at: float = -math.inf
    rejection: str = ""
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    seconds: float = 0.0  # of samples, or of readings if they came at the trained rate
    counts: Array | int = 0  # of each channel's readings
    before_latest: Array | int = 0
    earliest: float = math.inf
    latest: float = -math.inf
    answered: bool = False
    missing: set[str] = field(default_factory=set)
    stuck: set[str] = field(default_factory=set)


@dataclass(slots=True)
class _Watch:
    sent: _Deliveries
    run: str = ""
    has_results: bool = False
    fault: Finding | None = None
    judged_at: float = -math.inf
    told: tuple[Cause, tuple[str, ...]] = (Cause.OK, ())
    told_at: float = -math.inf


class Vigil:
    """Judges each stream that has sent something, at most once in `PATIENCE_S`."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._overdue_s = 2 * model.hop_s + PATIENCE_S
        self._sparse_s = self._bridge_s = math.inf
        if isinstance(model.extractor, SensorExtractor):
            limits = limits_of(model.extractor)
            self._overdue_s += (limits.lateness + limits.hole) / model.rate
            self._bridge_s = limits.bridge / model.rate
            held_s = min(model.extractor.hold_steps) / model.rate
            self._sparse_s = max(1 / model.extractor.lowest_rate, held_s)
        self._watches: dict[str, _Watch] = {}
        self._active: dict[str, _Watch] = {}
        self._now = 0.0

    def rejected(self, stream: str, reason: str) -> None:
        self._watch(stream).sent.rejection = reason

    def heard_chunk(self, chunk: Chunk, outcome: Outcome) -> None:
        self._heard(chunk, outcome).seconds += len(chunk.samples) / chunk.rate

    def heard_readings(self, readings: Readings, values: Floats, outcome: Outcome) -> None:
        sent, present = self._heard(readings, outcome), np.isfinite(values)
        if (latest := float(readings.times.max())) > sent.latest:
            sent.latest = latest
            sent.before_latest = sent.counts + present[readings.times < latest].sum(axis=0)
        counts = sent.counts = sent.counts + present.sum(axis=0)
        sent.seconds = counts.max() / self._model.rate
        sent.earliest = min(sent.earliest, float(readings.times.min()))

    def answered(self, stream: str, samples: Array) -> None:
        """Note that these samples have given results."""
        sent = self._watch(stream).sent
        sent.answered = True
        if channels := self._model.channels:
            sent.missing.update(compress(channels, np.isnan(samples).any(axis=0)))

    def stuck(self, stream: str, channels: Iterable[str]) -> None:
        self._watch(stream).sent.stuck.update(channels)

    def statuses(self, elapsed_s: float) -> list[Status]:
        self._now += min(elapsed_s, 1e9)  # as good as for ever, and the clock can go on
        statuses: list[Status] = []
        for stream, watch in list(self._active.items()):
            if len(statuses) > _MOST_A_SECOND * elapsed_s:
                break
            is_young = self._now - watch.sent.since < PATIENCE_S and not watch.sent.answered
            if is_young or self._now - watch.judged_at < PATIENCE_S:
                continue
            del self._active[stream]
            watch.judged_at = self._now
            if not (finding := self._judge(watch)):
                continue
            cause, channels, reason = finding
            lasts = cause is not Cause.OK and self._now - watch.told_at >= REMINDER_S
            if lasts or watch.told != (cause, channels):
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
            watch = self._watches.pop(stream, None) or _Watch(_Deliveries(self._now))
            self._watches[stream] = self._active[stream] = watch
            if len(self._watches) > MOST_STREAMS:
                oldest = next(iter(self._watches))
                del self._watches[oldest]
                self._active.pop(oldest, None)
        watch.sent.since = min(watch.sent.since, self._now)
        watch.sent.until = self._now
        return watch

    def _heard(self, message: Chunk | Readings, outcome: Outcome) -> _Deliveries:
        watch = self._watch(message.stream)
        watch.run, watch.sent.used_at = message.run, self._now
        watch.sent.outcomes[outcome] += 1
        return watch.sent

    def _judge(self, watch: _Watch) -> Finding | None:
        """None while the next result may just not be due yet."""
        sent = watch.sent
        if sent.answered:
            watch.has_results, watch.fault, watch.sent = True, None, _Deliveries(math.inf)
            return self._clock_stopped(sent) or self._impaired(sent)
        fault = self._fault(sent)
        waited_s = max(sent.until - sent.since, sent.seconds if fault else 0)
        if watch.has_results and waited_s <= self._overdue_s:
            return None
        watch.has_results = False
        if fault:
            watch.fault, watch.sent = fault, _Deliveries(math.inf)
        needed = f"a result needs {self._model.window_s:g} s without a gap"
        return watch.fault or (Cause.WAITING, (), f"no result yet: {needed}")

    def _impaired(self, sent: _Deliveries) -> Finding:
        if _interval(sent) > self._sparse_s and not sent.outcomes[Outcome.GAP]:
            return self._too_slow(sent)
        channels = self._model.channels
        faults = [
            f"{fault} {', '.join(name for name in channels if name in found)}"
            for fault, found in (("no values in", sent.missing), ("no change in", sent.stuck))
            if found
        ]
        if not faults:
            return Cause.OK, (), "results come from all channels"
        return (
            Cause.MISSING_CHANNELS if sent.missing else Cause.STUCK_CHANNELS,
            tuple(name for name in channels if name in sent.missing | sent.stuck),
            f"{', and '.join(faults)}: results come from the other channels",
        )

    def _fault(self, sent: _Deliveries) -> Finding | None:
        outcomes, channels = sent.outcomes, self._model.channels
        breaks = outcomes[Outcome.GAP] + outcomes[Outcome.FORMAT_CHANGED]
        if sent.rejection and (sent.until - sent.used_at >= PATIENCE_S or breaks >= _FEW):
            return Cause.REJECTED, (), sent.rejection
        if outcomes and not sent.seconds:
            return Cause.MISSING_CHANNELS, channels, "no channel has a number for a value"
        if outcomes[Outcome.JUMPED_BACK] >= _FEW:
            remedy = "if readings come late, raise --lateness; " if channels else ""
            reason = f"its times keep going back: {remedy}give each source its own stream"
            return Cause.OUT_OF_ORDER, (), reason
        if 2 * outcomes[Outcome.REPEAT] > outcomes.total() > _FEW and sent.latest == -math.inf:
            return Cause.CLOCK_STOPPED, (), "its chunks repeat: `offset` must count the samples"
        if stopped := self._clock_stopped(sent):
            return stopped
        is_one_outage = outcomes[Outcome.GAP] == 1
        if _interval(sent) > min(self._sparse_s, self._bridge_s) and not is_one_outage:
            return self._too_slow(sent)
        if breaks + outcomes[Outcome.STARTED] >= _FEW:
            return Cause.GAPS, (), f"it keeps breaking off within {self._model.window_s:g} s"
        return None

    def _clock_stopped(self, sent: _Deliveries) -> Finding | None:
        still = np.max(sent.counts - sent.before_latest)
        if still <= max(_STILL_S * self._model.rate, _STILL_READINGS, np.max(sent.counts) / 8):
            return None
        reason = f"its clock stands still: {still:,} readings are no later than {sent.latest:.15g}"
        return Cause.CLOCK_STOPPED, (), reason

    def _too_slow(self, sent: _Deliveries) -> Finding:
        interval_s, step_s = _interval(sent), 1 / self._model.rate
        remedy = "train at this rate, or give --hold if values are sent only when they change"
        if interval_s > 300 * step_s:
            remedy = "if the times are not seconds, name their unit, as in time_ms"
        reason = f"readings are {interval_s:.3g} s apart, and were {step_s:.3g} s in training"
        return Cause.TOO_SLOW, (), f"{reason}: {remedy}"


def _interval(sent: _Deliveries) -> float:
    """The mean seconds between the readings of the busiest channel, or 0 if unknown."""
    count = int(np.max(sent.counts))
    return (sent.latest - sent.earliest) / (count - 1) if count >= _FEW else 0.0
