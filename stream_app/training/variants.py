"""Altered copies of an excerpt: what another day, place or recorder would have made of it."""

from collections.abc import Iterable
from typing import NamedTuple

import librosa
import numpy as np

from features.arrays import Array, Floats
from features.audio.extractor import AudioExtractor
from features.extractor import Extractor, Stretch
from features.sensors.extractor import SensorExtractor
from stream_app.engine.samples import as_float
from stream_app.training.excerpts import Excerpt
from stream_app.training.noises import WEATHER

_SPEEDS = (0.96, 0.98, 1.02, 1.04)  # insects sing faster and higher when it is warm
_SENSOR_SPEEDS = (0.88, 1.12)
_SIGNAL_TO_NOISE_DB = (3, 25)
_NOISE_LENGTH = 1 << 17
_NOISES = 18


class Variant(NamedTuple):
    """`speed` is how much faster than the excerpt the stretch plays."""

    stretch: Stretch
    speed: float


class Variants:
    def __init__(self, extractor: Extractor, rates: Iterable[float]) -> None:
        self._extractor = extractor
        self._is_audio = isinstance(extractor, AudioExtractor)
        # Lower rates among the examples must not give their classes away.
        lower = sorted({rate for rate in rates if rate < 0.9 * extractor.rate})
        self._lower_rates = lower * 2 + [extractor.rate / 2, extractor.rate * 0.726]
        random = np.random.default_rng(0)
        kinds = WEATHER * (_NOISES // len(WEATHER) * self._is_audio)
        self._noises = [kind(_NOISE_LENGTH, random) for kind in kinds]

    def original(self, excerpt: Excerpt) -> Variant:
        return self._variant(excerpt.samples, excerpt.rate, 1)

    def altered(self, excerpt: Excerpt, random: np.random.Generator) -> list[Variant]:
        if not self._is_audio:
            retimed = [self._retimed(excerpt, speed) for speed in _SENSOR_SPEEDS]
            return retimed + self._held(excerpt, random)
        samples, rate = as_float(excerpt.samples), excerpt.rate
        if rate < 0.9 * self._extractor.rate:
            samples = librosa.resample(samples, orig_sr=rate, target_sr=self._extractor.rate)
            rate = self._extractor.rate
        noisy = self._variant(self._noisy(samples, random), rate, random.choice(_SPEEDS))
        stretch, speed = self._variant(samples, rate, random.choice(_SPEEDS))
        dull = stretch._replace(heard_rate=float(random.choice(self._lower_rates)))
        return [noisy, Variant(dull, speed)]

    def _retimed(self, excerpt: Excerpt, speed: float) -> Variant:
        """Interpolated, since repeating or dropping readings would change their shape."""
        steps = np.arange(len(excerpt.samples))
        places = np.arange(0, steps[-1], speed)[: len(steps)]
        samples = np.column_stack([np.interp(places, steps, row) for row in excerpt.samples.T])
        return Variant(self._variant(samples, excerpt.rate, 1).stretch, speed)

    def _held(self, excerpt: Excerpt, random: np.random.Generator) -> list[Variant]:
        """As if the channels that may be held were sent seldom, to learn their steps."""
        extractor = self._extractor
        assert isinstance(extractor, SensorExtractor)
        if extractor.whole or not any(extractor.hold_steps):
            return []
        longest = np.minimum(extractor.hold_steps, extractor.window_steps // 2)
        periods = np.where(random.random(len(longest)) < 0.5, np.maximum(longest, 1), 1)
        steps = np.arange(len(excerpt.samples))[:, None] // periods * periods
        return [self._variant(np.take_along_axis(excerpt.samples, steps, 0), excerpt.rate, 1)]

    def _variant(self, samples: Array, rate: float, speed: float) -> Variant:
        rate = max(float(rate * speed), self._extractor.lowest_rate)
        if len(samples) < self._extractor.window_stop(0, rate):
            samples = self._extractor.padded(samples, rate)
        windows = self._extractor.windows_before(len(samples), rate)
        return Variant(Stretch(samples, rate, 0, 0, windows), float(speed))

    def _noisy(self, samples: Floats, random: np.random.Generator) -> Floats:
        noise = np.resize(self._noises[random.integers(len(self._noises))], len(samples))
        loudness = np.sqrt(np.vecdot(samples, samples) / len(samples))
        noise *= np.float32(loudness * 10 ** (-random.uniform(*_SIGNAL_TO_NOISE_DB) / 20))
        noise += samples
        return noise
