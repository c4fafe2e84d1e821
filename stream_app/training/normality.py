"""Learning what is normal, and an alarm threshold from stretches of it that are held out."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from features.arrays import Floats, Ints
from features.sensors.catalogue import Condition
from features.sensors.extractor import SensorExtractor
from stream_app.errors import StridulaError
from stream_app.model.model import Model
from stream_app.model.normal import Normal, comparable, differences, is_normal
from stream_app.training.sensor_design import normal_class
from stream_app.training.table import WindowTable

_LEAST_WINDOW_LENGTHS = 3
_MOST_REFERENCES = 2048
_STRETCHES = 8
_LEAST_SIZE = 1e-3  # of the channel's spread; for a channel that never moved
# A few minutes understate how much a measure varies, so its unit has a floor.
_LEAST_LEVEL_UNITS = (0.15, 0.6)  # of the channel's roughness: the latest level, the window's
_LEAST_SIZE_UNIT = 0.15
_LEAST_THRESHOLD = 4.25  # in units; a Gaussian measure passes it once in 50,000 windows
_MARGIN = 1.25  # over the held-out stretches
_COMMON_QUANTILE = 0.9
_RARE_QUANTILE = 0.995  # so that a glitch in a long recording does not deafen the alarm
_DRIFT_PARTS = 4
_DRIFT_GAIN = 8
_MOST_DRIFT = 4  # times the range that was seen, so that a runaway is still an alarm
_JUMP = 8  # times the usual change from one window length to the next


def with_normal(model: Model, table: WindowTable) -> Model:
    """The model with alarms, if it was designed for them."""
    extractor, classes, label = model.extractor, model.classes, normal_class(model.classes)
    if label is None or "condition" not in extractor.features:
        return model
    assert isinstance(extractor, SensorExtractor)
    apart = -(-extractor.window_steps // extractor.hop_steps)  # rows that share no sample
    rows = np.flatnonzero(table.original & (table.labels == label))
    clips = table.without_vectors()[rows].clips()
    if len(classes) > 1:  # windows at the edge of a labelled span reach into its neighbour
        inner = (np.roll(clips, apart // 2) == clips) & (np.roll(clips, -apart // 2) == clips)
        rows, clips = rows[inner], clips[inner]
    conditions = Condition.of(table.vectors, len(extractor.channels))[rows].astype(float)
    if len(rows) < (_LEAST_WINDOW_LENGTHS - 1) * apart:
        if len(classes) > 1 or not is_normal(classes[label]):
            return model
        raise StridulaError(
            f"there is too little of {classes[label]!r} to learn what is normal; give at least "
            f"{_LEAST_WINDOW_LENGTHS * extractor.window_s:.3g} s without a break"
        )
    usual = conditions.mean(axis=0)
    usual[:, Condition.LEVELS :] += _LEAST_SIZE
    points = comparable(conditions, usual)
    units = _units(points, usual, apart)
    drift = _drift(conditions, clips, apart)
    drifting = np.array(extractor.channels)[drift > _LEAST_THRESHOLD * units[:, 1]]
    units[:, : Condition.LEVELS] = np.hypot(units[:, : Condition.LEVELS], drift[:, None])
    away = _held_out(points / units, clips, apart)
    thresholds = np.tile(_thresholds(away, apart), (len(points), 1, 1))
    for clip in np.flatnonzero(np.bincount(clips) >= _STRETCHES * apart):
        thresholds[clips == clip] = _thresholds(away[clips == clip], apart)
    kept = _references(units * thresholds), _references(points)
    normal = Normal(label, usual, *kept, tuple(drifting.tolist()))
    return replace(model.with_thresholds({classes[label]: 0.5}), normal=normal)


def _units(points: Floats, usual: Floats, apart: int) -> Floats:
    """Each measure's standard deviation, from its changes, which other states hardly move."""
    changes = np.abs(points[apart:] - points[:-apart])
    deviations = np.median(changes, axis=0) / 0.954  # which is that median for a Gaussian
    floors = np.full(usual.shape, _LEAST_SIZE_UNIT)
    floors[:, : Condition.LEVELS] = usual[:, -1:] * _LEAST_LEVEL_UNITS
    units: Floats = np.hypot(deviations, floors)
    return units


def _drift(conditions: Floats, clips: Ints, apart: int) -> Floats:
    """For each channel, the allowance for a level that wanders within most recordings."""
    recordings = np.split(conditions, np.flatnonzero(np.diff(clips)) + 1)
    allowances = [
        [_wander(channel, apart) for channel in recording.swapaxes(0, 1)]
        for recording in recordings
        if len(recording) > _DRIFT_PARTS * apart
    ]
    drift: Floats = np.quantile(allowances or np.zeros((1, conditions.shape[1])), 0.75, axis=0)
    return drift


def _wander(conditions: Floats, apart: int) -> float:
    """Next to nothing if the parts of a recording differ less than readings within one do, and
    soon vast if they differ more. A jump is a change of state, so the longest calm is used."""
    _, levels, spreads, _ = conditions.T
    changes = np.abs(levels[apart:] - levels[:-apart])
    jumps = np.flatnonzero(changes > _JUMP * max(np.median(changes), np.median(spreads) / 2))
    calm = max(np.split(np.arange(len(levels)), np.union1d(jumps, jumps + apart)), key=len)
    if len(calm) <= _DRIFT_PARTS * apart:
        return 0
    parts = np.array_split(calm, _DRIFT_PARTS)
    within = np.median([np.sqrt(levels[p].var() + np.mean(spreads[p] ** 2)) for p in parts])
    between = np.median(
        [abs(levels[a].mean() - levels[b].mean()) for a, b in combinations(parts, 2)]
    )
    allowance = _DRIFT_GAIN * within * (between / within) ** 3
    return float(min(allowance, _MOST_DRIFT * np.ptp(levels[calm])))


def _held_out(points: Floats, clips: Ints, apart: int) -> Floats:
    """Each stretch of every recording is judged by the windows that share no sample with it."""
    _, firsts, members, sizes = np.unique(clips, True, True, True)
    stretches = (np.arange(len(clips)) - firsts[members]) * _STRETCHES // sizes[members] + members
    away = np.zeros(points.shape)
    for stretch in range(_STRETCHES):
        held = stretches % _STRETCHES == stretch
        near = held.copy()
        for shift in range(1, apart):
            same = clips[shift:] == clips[:-shift]
            near[shift:] |= held[:-shift] & same
            near[:-shift] |= held[shift:] & same
        if held.any() and not near.all():
            away[held], _ = differences(points[held], _references(points[~near]))
    return away


def _thresholds(away: Floats, apart: int) -> Floats:
    # What is common raises every threshold. What is rare, such as a change of state, raises only
    # those of its own measures, and a single odd moment, which is in `apart` windows, none.
    common = np.quantile(away.max(axis=(1, 2)), _COMMON_QUANTILE)
    rare = np.quantile(away, min(1 - apart / len(away), _RARE_QUANTILE), axis=0)
    thresholds: Floats = np.maximum(_MARGIN * np.maximum(common, rare), _LEAST_THRESHOLD)
    return thresholds


def _references(points: Floats) -> Floats:
    return points[:: len(points) // _MOST_REFERENCES + 1].astype(np.float32)
