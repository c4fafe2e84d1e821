"""Detections per class and hour, beside the time analysed: absence is not the same as deafness."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from stream_app.batch.formats import utc_text
from stream_app.batch.orders import Event, Heard
from stream_app.model.inputs import is_background

HOUR_S = 3600
COLUMNS = ("source", "hour_utc", "hours_in", "class", "detections", "detected_s", "analysed_s")


@dataclass
class _Hour:
    analysed_s: float = 0
    detections: Counter[str] = field(default_factory=Counter)
    detected_s: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


class HourlySummary:
    """Recordings with a known start are pooled by folder and UTC hour; others stand alone."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = [name for name in classes if not is_background(name)]
        self._hours: dict[tuple[str, bool, int], _Hour] = defaultdict(_Hour)

    def add(self, heard: Heard, events: list[Event]) -> None:
        source = str(Path(heard.path).parent) if heard.start else heard.path
        zero = heard.start.timestamp() if heard.start else 0.0

        def hours(start_s: float, end_s: float) -> Iterator[tuple[_Hour, float]]:
            start, end = zero + start_s, zero + end_s
            first = int(start // HOUR_S)
            for hour in range(first, max(first + 1, math.ceil(end / HOUR_S))):
                seconds = min(end, (hour + 1) * HOUR_S) - max(start, hour * HOUR_S)
                yield self._hours[source, heard.start is not None, hour], seconds

        for stretch in heard.stretches:
            for hour, seconds in hours(*stretch):
                hour.analysed_s += seconds
        for event in events:
            if event.label not in self._classes:  # an alarm is of no class
                self._classes.append(event.label)
            for index, (hour, seconds) in enumerate(hours(event.start_s, event.end_s)):
                hour.detections[event.label] += index == 0
                hour.detected_s[event.label] += seconds

    def rows(self) -> Iterator[Sequence[object]]:
        yield COLUMNS
        for (source, timed, number), hour in sorted(self._hours.items()):
            utc = utc_text(datetime.fromtimestamp(number * HOUR_S, UTC))
            when = (utc, None) if timed else (None, number)
            for name in self._classes:
                seconds = (round(hour.detected_s.get(name, 0.0), 3), round(hour.analysed_s, 3))
                yield (source, *when, name, hour.detections[name], *seconds)
