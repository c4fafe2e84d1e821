"""Choosing a sensor model's channels, rate, window, hold times and features from the examples."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

import numpy as np

from features.arrays import Bools, Floats
from features.sensors.catalogue import HOPS_FOR_ALARMS, SENSOR_FEATURES
from features.sensors.extractor import SensorExtractor
from stream_app.engine.grid import channel_columns
from stream_app.errors import StridulaError
from stream_app.model.inputs import Example, Readings, is_background
from stream_app.model.normal import is_normal
from stream_app.training.lengths import event_length, rounded

MOST_CHANNELS = 64
_WINDOW_S = 2.56
_WINDOW_STEPS = (32, 4096)
_LEAST_STEPS = 8
_LONGEST_WHOLE = 2048  # steps
_LONGEST_DATED_S = 30  # a longer series with dates is a piece of a stream, whatever its course
_COURSE_PARTS = 8
_LEAST_SHARED_COURSE = 0.1  # of the variance; steady activities have about none
_SLOW_CHANGE = 0.7  # of the channel's spread; that of noise is 1.4
_LONGEST_HOLD_S = 900  # a restarted worker reads this far back


def normal_class(classes: Sequence[str]) -> int | None:
    """The class that alarms are measured from: one with such a name, or the only one."""
    named = (label for label, name in enumerate(classes) if is_normal(name))
    return next(named, 0 if len(classes) == 1 and not is_background(classes[0]) else None)


def sensor_extractor(
    examples: Sequence[Example], window_s: float | None, *, whole: bool = False
) -> SensorExtractor:
    """A window holds a whole series if that is asked for, or if the series look like cases."""
    tables = [example.source for example in examples if isinstance(example.source, Readings)]
    channels = _common_channels(examples, tables)
    columns = [
        table.values[:, np.array(channel_columns(channels, table.names))] for table in tables
    ]
    intervals = [np.diff(np.unique(table.times)) for table in tables]
    usable = [interval for interval in intervals if len(interval)]
    if not usable:
        raise StridulaError(f"{examples[0].name} has under two readings; give longer series")
    rate = rounded(1 / median(map(_usual_interval, usable)), digits=3)
    centres, spreads = _units(columns)
    classes = sorted({span.label for example in examples for span in example.spans})
    normal = normal_class(classes)
    if normal is not None and not (is_normal(classes[normal]) or _untimed(examples)):
        normal = None  # the only class marks events, and is not the usual state

    lengths = [round(float(interval.sum()) * rate) + 1 for interval in usable]
    if window_s is None:
        usual = np.clip(_WINDOW_S * rate, *_WINDOW_STEPS)
        if not whole and normal is None and _untimed(examples):
            dated = any(table.utc for table in tables)
            short = max(lengths) <= min(
                _LONGEST_WHOLE, _LONGEST_DATED_S * rate if dated else np.inf
            )
            whole = max(lengths) <= usual or (short and _share_course(examples, columns, spreads))
        event_s = event_length(examples)
        steps = max(lengths) + 1 if whole else min(usual, (event_s or 0) * rate or median(lengths))
    else:
        steps = window_s * rate
    window = max(round(steps) // 2 * 2, _LEAST_STEPS)

    alarms = normal is not None and not whole
    # A stream has windows enough to make up for fewer filters, and would be slow with more.
    wanted = {"condition": alarms, "fine shape": whole, "coupling": len(channels) > 1 or not whole}
    features = [name for name in SENSOR_FEATURES if wanted.get(name, True)]
    if alarms and len(classes) == 1:  # there are no classes to tell apart
        features = ["posture", "condition"]
    hop = window // (HOPS_FOR_ALARMS if alarms or whole else 2)
    holds_s = 2 * np.max([*map(_longest_unchanged, tables, columns, strict=True)], axis=0)
    holds_s = np.maximum(holds_s, _slow(columns, window // 2) * (window // 2 / rate))
    holds_s = np.where(holds_s * rate > window / 4, np.minimum(holds_s, _LONGEST_HOLD_S), 0)
    return SensorExtractor(
        *(rate, 1 / rate, window, hop, tuple(features), channels),
        *(tuple(centres.tolist()), tuple(spreads.tolist()), tuple(holds_s.round(6).tolist())),
        whole=whole,
    )


def _units(columns: list[Floats]) -> tuple[Floats, Floats]:
    """Each channel's centre and spread, rounded so that no one series moves them."""
    known = np.ma.masked_invalid(
        np.concatenate([part[:: len(part) // 1000 + 1] for part in columns])
    )
    centres, spreads = known.mean(axis=0).filled(0), known.std(axis=0).filled(1)
    spreads = 2 ** np.rint(np.log2(np.where(spreads > 1e-9 * np.abs(centres), spreads, 1)))
    return np.rint(centres / spreads * 4) * spreads / 4, spreads


def _untimed(examples: Sequence[Example]) -> bool:
    return all(span.start_s is None for example in examples for span in example.spans)


def _share_course(examples: Sequence[Example], columns: list[Floats], spreads: Floats) -> bool:
    """Whether the series of a class rise and fall together, as gestures do and walks do not."""
    courses = defaultdict(list)
    for example, values in zip(examples, columns, strict=True):
        if example.spans and len(values) >= _COURSE_PARTS and np.isfinite(values).all():
            centred = (values - values.mean(axis=0)) / spreads
            parts = [part.mean(axis=0) for part in np.array_split(centred, _COURSE_PARTS)]
            courses[example.spans[0].label].append(np.array(parts) / (centred.std() + 1e-9))
    shared = [
        (np.square(np.sum(found, axis=0)) - np.square(found).sum(axis=0)).mean()
        / (len(found) * (len(found) - 1))
        for found in courses.values()
        if len(found) > 2
    ]
    return bool(shared) and float(np.median(shared)) > _LEAST_SHARED_COURSE


def _slow(columns: list[Floats], lag: int) -> Bools:
    """Channels whose value is still a good guess `lag` readings later, as a temperature's is."""
    changes = np.concatenate([part[lag:] - part[:-lag] for part in columns])
    within = np.concatenate(
        [part - np.ma.masked_invalid(part).mean(axis=0).data for part in columns]
    )
    if not len(changes):
        return np.zeros(changes.shape[1], bool)
    typical = np.ma.masked_invalid(changes).std(axis=0) / np.ma.masked_invalid(within).std(axis=0)
    slow: Bools = np.ma.filled(typical < _SLOW_CHANGE, False)
    return slow


def _longest_unchanged(table: Readings, values: Floats) -> list[float]:
    """For each channel. A pause of the whole table is only a break, and counts little."""
    intervals = np.diff(table.times, prepend=table.times[:1]).clip(0)
    clock = np.cumsum(np.minimum(intervals, np.quantile(intervals, 0.95)))
    longest = []
    for column in values.T:
        present = np.isfinite(column)
        times, changes = clock[present], np.diff(column[present], prepend=np.nan) != 0
        longest.append(float(np.diff(np.r_[times[changes], times[-1:]]).max(initial=0)))
    return longest


def _common_channels(examples: Sequence[Example], tables: list[Readings]) -> tuple[str, ...]:
    channels = tables[0].names
    for example, table in zip(examples, tables, strict=True):
        columns = channel_columns(channels, table.names)
        shared = tuple(name for name, at in zip(channels, columns, strict=True) if at is not None)
        if not shared:
            raise StridulaError(
                f"{example.name} has none of the channels {', '.join(channels)}; "
                "name the columns alike in every table"
            )
        channels = shared
    if len(channels) > MOST_CHANNELS:
        raise StridulaError(
            f"the tables have {len(channels)} channels; keep {MOST_CHANNELS} at most"
        )
    return channels


def _usual_interval(intervals: np.ndarray) -> float:
    """The mean interval, which jitter does not move, without those that span missing readings."""
    return float(intervals[intervals < 1.75 * np.median(intervals)].mean())
