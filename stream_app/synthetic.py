"""Synthetic cricket songs, for trying Stridula without recordings. The species are made up."""

from typing import NamedTuple

import numpy as np

from features.arrays import Floats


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
