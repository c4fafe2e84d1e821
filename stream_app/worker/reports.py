"""Statuses and rejections in the log and the metrics, at a rate that no sender can raise."""

import logging
from collections import Counter
from collections.abc import Sequence

from stream_app.engine.vigil import PATIENCE_S, REMINDER_S
from stream_app.kafka.messages import Rejection
from stream_app.model.results import Cause, Status
from stream_app.worker.metrics import Metrics

log = logging.getLogger(__name__)
_STATUSES_A_TURN = 5


class Reports:
    """The log gets a few statuses and one rejection in each turn of `PATIENCE_S`."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._troubled: dict[str, tuple[Cause, float]] = {}
        self._rejection: Rejection | None = None
        self._rejections = self._statuses = 0
        self._now = self._turn_ends = self._quiet_until = 0.0

    def rejected(self, rejection: Rejection) -> None:
        self._rejection, self._rejections = rejection, self._rejections + 1

    def update(self, statuses: Sequence[Status], elapsed_s: float) -> None:
        now = self._now = self._now + elapsed_s
        if (last := self._rejection) and now >= self._quiet_until:
            count = self._rejections
            log.warning("Rejected %d, the last of them %s: %s", count, last.id, last.reason)
            self._rejection, self._rejections, self._quiet_until = None, 0, now + PATIENCE_S
        if now >= self._turn_ends:
            if (unlogged := self._statuses - _STATUSES_A_TURN) > 0:
                log.warning("%d more statuses are only in the status topic.", unlogged)
            self._statuses, self._turn_ends = 0, now + PATIENCE_S
        for status in statuses:
            self._metrics.statuses.labels(status.cause).inc()
            self._troubled[status.stream] = status.cause, now + 2 * REMINDER_S
            self._statuses += 1
            if self._statuses <= _STATUSES_A_TURN:
                level = logging.INFO if status.cause in (Cause.OK, Cause.WAITING) else logging.WARN
                log.log(level, "Stream %r (%s): %s", status.stream, status.cause, status.reason)
        self._troubled = {name: told for name, told in self._troubled.items() if told[1] > now}
        counts = Counter(cause for cause, _ in self._troubled.values())
        for cause in set(Cause) - {Cause.OK}:
            self._metrics.troubled_streams.labels(cause).set(counts[cause])
