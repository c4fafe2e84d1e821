"""Joining a stream's messages into one stretch of samples."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from features.arrays import Floats
from stream_app.model.inputs import Chunk, Readings, Samples, extent

_SOUND_CHANNELS = {"left", "right"}


def is_sound(samples: Samples) -> bool:
    """Sensors name their channels, since models match them by name."""
    names = {name.casefold() for name in samples.names}
    return isinstance(samples, Chunk) and names <= _SOUND_CHANNELS


def as_floats(chunk: Chunk) -> Floats:
    """Samples with full scale 1, and silence in place of any that are not finite."""
    scale = np.float32(2**-15 if chunk.samples.dtype == np.int16 else 1)
    return np.asarray(np.nan_to_num(chunk.samples * scale, copy=False, posinf=0, neginf=0))


def as_readings(samples: Samples) -> Readings:
    if isinstance(samples, Readings):
        return samples
    times = (samples.offset + np.arange(len(samples.samples))) / samples.rate
    return Readings(
        stream=samples.stream,
        run=samples.run,
        times=times,
        values=as_floats(samples),
        names=samples.names,
    )


def join(messages: Sequence[Samples], start_s: float, end_s: float) -> Samples | None:
    """The longest unbroken stretch between two times: a chunk of sound, or else readings."""
    within = [item for item in messages if overlap(item, start_s, end_s) >= 0]
    if not within:
        return None
    if not is_sound(within[-1]):
        readings = [as_readings(item) for item in within if not is_sound(item)]
        return _join_readings(readings, start_s, end_s)
    chunks = [item for item in within if isinstance(item, Chunk) and is_sound(item)]
    stretch = max(_unbroken(chunks), key=lambda chunk: overlap(chunk, start_s, end_s))
    first = max(math.floor(start_s * stretch.rate) - stretch.offset, 0)
    samples = stretch.samples[first : max(math.ceil(end_s * stretch.rate) - stretch.offset, 0)]
    return (
        replace(stretch, samples=samples, offset=stretch.offset + first) if len(samples) else None
    )


def overlap(samples: Samples, start_s: float, end_s: float) -> float:
    """The seconds that samples have between two times; negative if they lie outside."""
    first, last = extent(samples)
    return min(last, end_s) - max(first, start_s)


def _unbroken(chunks: Sequence[Chunk]) -> list[Chunk]:
    """Repeats and overlaps are dropped; a gap or a change of format begins another stretch."""

    def form(chunk: Chunk) -> tuple[float, int, str]:
        return chunk.rate, chunk.samples.shape[1], chunk.samples.dtype.str

    stretches: list[list[Chunk]] = []
    stop = 0
    for chunk in sorted(chunks, key=lambda chunk: (form(chunk), chunk.offset)):
        if stretches and form(chunk) == form(stretches[-1][0]) and chunk.offset <= stop:
            stretches[-1].append(replace(chunk, samples=chunk.samples[stop - chunk.offset :]))
            stop += len(stretches[-1][-1].samples)
        else:
            stretches.append([chunk])
            stop = chunk.offset + len(chunk.samples)
    return [
        replace(parts[0], samples=np.concatenate([part.samples for part in parts]))
        for parts in stretches
    ]


def _join_readings(parts: Sequence[Readings], start_s: float, end_s: float) -> Readings | None:
    names = tuple(dict.fromkeys(name for part in parts for name in part.names))
    times = np.unique(np.concatenate([part.times for part in parts]))
    values = np.full((len(times), len(names)), np.nan)
    for part in reversed(parts):  # of two values for one time, the first sent stays
        columns = np.array([names.index(name) for name in part.names], int)
        cells = np.ix_(np.searchsorted(times, part.times), columns)
        values[cells] = np.where(np.isnan(part.values), values[cells], part.values)
    kept = (start_s <= times) & (times <= end_s)
    if not kept.any():
        return None
    return replace(parts[0], times=times[kept], values=values[kept], names=names)
