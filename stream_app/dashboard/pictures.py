"""Samples as the page draws them: a spectrogram of sound, or the traces of sensors."""

import numpy as np
from msgspec import Struct
from numpy.lib.stride_tricks import sliding_window_view

from features.arrays import Floats
from stream_app.history.joining import as_floats
from stream_app.model.inputs import Chunk, Readings, Samples, extent

FRAME = 512
FLOOR_DB = -127.5  # a level is a byte, in half decibels above this
MAX_TRACES = 8
_FRAMES_AT_ONCE = 2048


class Picture(Struct, kw_only=True, tag=True):
    run: str
    start_s: float
    end_s: float


class Spectrogram(Picture):
    """`levels` holds one column after another, each from 0 Hz up to half the rate."""

    rate: float
    peak_hz: float
    rows: int
    levels: bytes


class Traces(Picture):
    names: tuple[str, ...]
    times: list[float]
    values: list[list[float]]


def picture(samples: Samples, columns: int) -> Picture:
    if isinstance(samples, Readings):
        return _traces(samples, columns)
    levels = decibels(samples, columns)
    # What rises furthest above its own usual level, or else above the rest, sets the playing speed.
    rise = levels.max(axis=0) - np.minimum(np.median(levels, axis=0), np.median(levels))
    lowest = FRAME // 64  # wind and traffic
    start_s, end_s = extent(samples)
    return Spectrogram(
        run=samples.run,
        start_s=start_s,
        end_s=end_s,
        rate=samples.rate,
        peak_hz=(lowest + int(rise[lowest:].argmax())) * samples.rate / FRAME,
        rows=levels.shape[1],
        levels=np.clip((levels - FLOOR_DB) * 2, 0, 255).astype(np.uint8).tobytes(),
    )


def decibels(chunk: Chunk, columns: int) -> Floats:
    """Mean power, shaped (at most `columns`, frequencies); a full-scale sine has 0 dB."""
    mono = as_floats(chunk).mean(axis=1, dtype=np.float64)
    frames = sliding_window_view(np.pad(mono, (0, max(FRAME - len(mono), 0))), FRAME)[:: FRAME // 2]
    window = np.hanning(FRAME) * (2 / np.hanning(FRAME).sum())
    columns = max(min(columns, len(frames)), 1)
    column_of = np.arange(len(frames)) * columns // len(frames)
    power = np.zeros((columns, FRAME // 2))
    for first in range(0, len(frames), _FRAMES_AT_ONCE):
        block = slice(first, first + _FRAMES_AT_ONCE)
        spectra = np.abs(np.fft.rfft(frames[block] * window)[:, :-1]) ** 2
        touched, starts = np.unique(column_of[block], return_index=True)
        power[touched] += np.add.reduceat(spectra, starts)
    power /= np.bincount(column_of)[:, None]
    return np.asarray(10 * np.log10(np.maximum(power, 10 ** (FLOOR_DB / 10))))


def _traces(readings: Readings, columns: int) -> Traces:
    """Where readings outnumber the columns, each column keeps its lowest and highest."""
    times, values = readings.times, readings.values[:, :MAX_TRACES]
    if len(times) > 2 * columns:
        starts = np.arange(columns) * len(times) // columns
        extremes = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        times = np.repeat(times[starts], 2)
        values = np.stack(extremes, axis=1).reshape(len(times), -1)
    start_s, end_s = extent(readings)
    return Traces(
        run=readings.run,
        start_s=start_s,
        end_s=end_s,
        names=readings.names[:MAX_TRACES],
        times=times.tolist(),
        values=values.T.tolist(),
    )
