"""Choosing the rate, the window, the hop and the features from the examples."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

import numpy as np

from features.audio.catalogue import AUDIO_FEATURES
from features.audio.extractor import AudioExtractor
from features.extractor import Extractor
from features.sensors.catalogue import SENSOR_FEATURES
from features.sensors.extractor import SensorExtractor
from stream_app.engine.grid import channel_columns
from stream_app.errors import StridulaError
from stream_app.model.inputs import Example, Readings, is_background
from stream_app.training.rate import common_rate

_AUDIO_WINDOW_S = 1.0
_SENSOR_WINDOW_S = 2.56
_SENSOR_WINDOW_STEPS = (32, 4096)
_NOTE_WINDOW = 1.5  # a note with a little of what comes before and after
_NOTE_HOPS = 12
MOST_CHANNELS = 64


def design_extractor(examples: Sequence[Example], window_s: float | None = None) -> Extractor:
    tables = [example for example in examples if isinstance(example.source, Readings)]
    if not tables:
        return _audio_extractor(examples, window_s)
    if len(tables) < len(examples):
        raise StridulaError(
            f"{tables[0].name} is a sensor table among sound recordings; train one model for each"
        )
    return _sensor_extractor(examples, window_s)


def follows_notes(extractor: Extractor) -> bool:
    """Whether windows lie so close that each stands for the instant at its centre."""
    return extractor.window_steps > 3 * extractor.hop_steps


def _audio_extractor(examples: Sequence[Example], window_s: float | None) -> AudioExtractor:
    rate = common_rate(examples)
    event_s = _event_length(examples)
    if event_s is not None and _NOTE_WINDOW * event_s < (window_s or _AUDIO_WINDOW_S):
        window_s = window_s or _rounded(_NOTE_WINDOW * event_s)
        return AudioExtractor.design(rate, window_s, _NOTE_HOPS, tuple(AUDIO_FEATURES))
    lengths = [
        example.source.frames / example.source.rate
        for example in examples
        if not isinstance(example.source, Readings)
        and any(span.start_s is None and not is_background(span.label) for span in example.spans)
    ]
    clip_s = _rounded(median(lengths)) if lengths else _AUDIO_WINDOW_S
    features = tuple(name for name in AUDIO_FEATURES if name != "contour")
    return AudioExtractor.design(rate, window_s or min(clip_s, _AUDIO_WINDOW_S), 2, features)


def _sensor_extractor(examples: Sequence[Example], window_s: float | None) -> SensorExtractor:
    tables = [example.source for example in examples if isinstance(example.source, Readings)]
    channels = _common_channels(examples, tables)
    intervals = [np.diff(np.unique(table.times)) for table in tables]
    usable = [interval for interval in intervals if len(interval)]
    if not usable:
        raise StridulaError(f"{examples[0].name} has under two readings; give longer series")
    rate = _rounded(1 / median(map(_usual_interval, usable)), digits=3)
    if window_s is None:
        typical_s = _event_length(examples) or median(float(part.sum()) for part in usable)
        steps = min(np.clip(_SENSOR_WINDOW_S * rate, *_SENSOR_WINDOW_STEPS), typical_s * rate)
    else:
        steps = window_s * rate
    hop = max(round(steps) // 2, 4)
    values = np.concatenate(
        [
            table.values[:: len(table.times) // 1000 + 1, channel_columns(channels, table.names)]  # type: ignore[index]
            for table in tables
        ]
    )
    known = np.ma.masked_invalid(values)
    centres, spreads = known.mean(axis=0).filled(0), known.std(axis=0).filled(1)
    # A power of two is as good a unit as any, and hardly depends on which series were seen.
    spreads = 2 ** np.rint(np.log2(np.where(spreads > 0, spreads, 1)))
    centres = np.rint(centres / spreads / 2) * spreads * 2
    return SensorExtractor(
        *(rate, 1 / rate, 2 * hop, hop, tuple(SENSOR_FEATURES)),
        *(channels, tuple(centres.tolist()), tuple(spreads.tolist())),
    )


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


def _event_length(examples: Sequence[Example]) -> float | None:
    """The median timed label of the shorter classes, unless most labels are untimed."""
    spans = [span for example in examples for span in example.spans]
    spans = [span for span in spans if not is_background(span.label)]
    lengths = defaultdict(list)
    for span in spans:
        if span.start_s is not None and span.end_s is not None and span.end_s > span.start_s:
            lengths[span.label].append(span.end_s - span.start_s)
    if 2 * sum(map(len, lengths.values())) <= len(spans):
        return None
    return float(np.quantile([median(values) for values in lengths.values()], 0.25))


def _rounded(value: float, digits: int = 2) -> float:
    return float(f"{value:.{digits}g}")
