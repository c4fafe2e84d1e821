"""Synthetic songs and readings, for trying Stridula without recordings. All are made up."""

from typing import NamedTuple

import numpy as np

from features.arrays import Floats
from stream_app.model.inputs import Readings


class Song(NamedTuple):
    """Pulses of a tone, `pulses` to a chirp, with a new chirp every `chirp_s`."""

    tone_hz: float
    pulse_hz: float
    pulses: int
    chirp_s: float


_SONGS = {
    "Meadow chirper": Song(4600, 30, 4, 0.36),
    "Hedge triller": Song(3000, 48, 40, 1.0),
    "Marsh ticker": Song(6400, 11, 5, 0.6),
    "Heath buzzer": Song(4900, 110, 30, 0.55),
}
SPECIES = tuple(_SONGS)


def cricket_song(species: str, seconds: float, rate: float, seed: int) -> Floats:
    """One individual, with its own pitch, tempo, distance and background, as float32 samples."""
    song, random = _SONGS[species], np.random.default_rng([seed, SPECIES.index(species)])
    times = np.arange(round(seconds * rate)) / rate
    drift = 0.01 * np.sin(times * random.uniform(0.5, 1.5))
    own_times = (times + drift) * random.uniform(0.94, 1.06) + random.random()
    pulses = own_times % song.chirp_s * song.pulse_hz
    envelope = np.sin(np.pi * np.minimum(pulses % 1 / 0.65, 1)) ** 2 * (pulses < song.pulses)
    tone = np.sin(2 * np.pi * song.tone_hz * random.uniform(0.97, 1.03) * times)
    noise = random.standard_normal(len(times)) * 10 ** random.uniform(-2.3, -1.5)
    samples: Floats = ((envelope * tone + noise) * random.uniform(0.1, 0.5)).astype(np.float32)
    return samples


def pump_readings(seconds: float, seed: int, fault_s: tuple[float, float] = (0, 0)) -> Readings:
    """A pump, read 100 times a second. During `fault_s` it rattles and draws more current."""
    random, times = np.random.default_rng(seed), np.arange(round(seconds * 100)) / 100
    fault = (fault_s[0] <= times) & (times < fault_s[1])
    shake, current, pressure = random.standard_normal((3, len(times)))
    turning = np.sin(2 * np.pi * (12 * times + random.random()))
    values = [
        turning + shake * (0.2 + 2 * fault),
        4 + 0.05 * current + fault / 3,
        2 + pressure / 50,
    ]
    names = "vibration", "current", "pressure"
    return Readings(stream="pump", times=times, values=np.column_stack(values), names=names)
