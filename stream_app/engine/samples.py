"""Checking pushed samples and bringing them into the form that an extractor reads."""

import math

import numpy as np

from features.arrays import Array, Floats
from features.extractor import Extractor
from features.sensors.extractor import SensorExtractor
from stream_app.engine.grid import channel_columns, in_steps, missing_channels
from stream_app.errors import InputError
from stream_app.model.inputs import Readings

HIGHEST_RATE = 1_000_000
_LOUDEST = 1e10  # float files may hold unscaled 32-bit values; powers of more would overflow
_LARGEST_READING = 1e30  # loggers write such numbers for a missing value
_FULL_SCALE = np.float32(32768)


def check_rate(extractor: Extractor, rate: float) -> None:
    if not extractor.lowest_rate <= rate <= HIGHEST_RATE:
        raise InputError(
            f"the rate is {rate:g} Hz, and this model takes "
            f"{extractor.lowest_rate:g} to {HIGHEST_RATE} Hz"
        )


def prepared(extractor: Extractor, samples: Array, names: tuple[str, ...] = ()) -> Array:
    """Sound, or the model's sensor channels in its order.

    Sound is flat if it has one channel. Several are kept, since each window is mixed by itself.
    """
    if samples.dtype != np.int16 and samples.dtype.kind != "f":
        raise InputError(f"samples must be int16 or floating point, not {samples.dtype}")
    if samples.ndim not in (1, 2) or 0 in samples.shape[1:]:
        raise InputError(f"samples must be shaped (frames, channels), not {samples.shape}")
    samples = samples[:, None] if samples.ndim == 1 else samples
    if isinstance(extractor, SensorExtractor):
        samples = _sensor_channels(extractor, samples, names)
    else:
        kind = np.int16 if samples.dtype == np.int16 else np.float32
        samples = np.ascontiguousarray(samples[:, 0] if samples.shape[1] == 1 else samples, kind)
    if samples.dtype != np.int16 and not np.abs(samples).max(initial=0) <= _LOUDEST:
        raise InputError(f"some samples are NaN, infinite or beyond ±{_LOUDEST:g}")
    return samples


def prepared_readings(extractor: Extractor, readings: Readings) -> tuple[Floats, Floats]:
    """Times in steps, and the model's channels, with NaN for those that these readings lack."""
    if not isinstance(extractor, SensorExtractor):
        raise InputError("these are sensor readings, and the model was trained on sound")
    columns = channel_columns(extractor.channels, readings.names)
    if all(column is None for column in columns):
        raise missing_channels(extractor.channels, readings.names)
    values = np.full((len(readings.times), len(columns)), np.nan)
    for channel, column in enumerate(columns):
        if column is not None:
            values[:, channel] = readings.values[:, column]
    values[np.abs(values) > _LARGEST_READING] = np.nan
    return in_steps(readings.times, extractor.rate), values


def as_float(samples: Array) -> Floats:
    return samples / _FULL_SCALE if samples.dtype == np.int16 else samples


def joined(pieces: list[Array]) -> Array:
    """Concatenate pieces, which a sender may have encoded differently."""
    if len(pieces) == 1:
        return pieces[0]
    if len({piece.shape[1:] for piece in pieces}) > 1:
        width = max(math.prod(piece.shape[1:]) for piece in pieces)
        pieces = [_widened(as_float(piece), width) for piece in pieces]
    elif len({piece.dtype for piece in pieces}) > 1:
        pieces = [as_float(piece) for piece in pieces]
    return np.concatenate(pieces)


def _widened(samples: Floats, width: int) -> Floats:
    """Sound of the same mean in more channels, of which the added ones are silent."""
    channels = math.prod(samples.shape[1:])
    scaled = samples.reshape(-1, channels) * np.float32(width / channels)
    return np.pad(scaled, ((0, 0), (0, width - channels)))


def _sensor_channels(extractor: SensorExtractor, samples: Array, names: tuple[str, ...]) -> Array:
    if not names:
        raise InputError(
            f"the model was trained on the sensor channels {', '.join(extractor.channels)}, "
            "and these samples name no channels"
        )
    columns = channel_columns(extractor.channels, names)
    if None in columns:
        raise missing_channels(extractor.channels, names)
    return samples[:, np.array(columns)].astype(np.float64)
