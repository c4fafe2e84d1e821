"""Synthetic soundscapes: labelled recordings mixed with each other, the site and noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from features.arrays import Array, Floats
from features.extractor import Extractor
from stream_app.training.marks import Mark
from stream_app.training.noises import NOISES, WEATHER, Random, strange_calls

_MIXTURE_HOPS = 9.3
_VOICES = 1, 1, 1, 2, 2, 2, 2, 3, 3
_SPEEDS = 0.94, 0.96, 0.98, 1.0, 1.02, 1.04, 1.06  # animals sing faster and higher when it is warm
_TILTS = -0.5, 0.6  # of a filter that makes the sound duller, as distance does, or brighter
_NOISE_LENGTH = 1 << 17
_LEVEL_BLOCKS = 100


@dataclass(frozen=True)
class Take:
    """A few seconds of one channel, from the example numbered `example`.

    If its labels are `complete`, unmarked time is taken to hold none of the classes.
    """

    samples: Array
    rate: float
    marks: tuple[Mark, ...]
    complete: bool = True
    example: int = -1
    group: int = -1

    @cached_property
    def labels(self) -> frozenset[int]:
        return frozenset(mark.label for mark in self.marks if not mark.absent)

    @cached_property
    def levels(self) -> tuple[float, float]:
        """The amplitudes of its quiet and its loud fifth; of differences, so wind hardly counts."""
        changes = np.diff(self.samples.astype(np.float32), prepend=self.samples[0])
        blocks = np.resize(changes, (_LEVEL_BLOCKS, len(changes) // _LEVEL_BLOCKS + 1))
        powers = np.sort(np.vecdot(blocks, blocks)) / blocks.shape[1] + 1e-12
        fifth = _LEVEL_BLOCKS // 5
        return float(powers[fifth]) ** 0.5, float(powers[-fifth:].mean()) ** 0.5

    @cached_property
    def unmarked(self) -> Self | None:
        """The time between its calls, joined up."""
        free = np.full(len(self.samples), self.complete)
        for mark in self.marks:
            free[max(int(mark.start_s * self.rate), 0) : int(mark.end_s * self.rate) + 1] = False
        if free.mean() < 0.2:
            return None
        return self if free.all() else replace(self, samples=self.samples[free], marks=())

    def played_at(self, speed: float) -> Self:
        marks = tuple(mark.moved(0, speed) for mark in self.marks)
        return replace(self, rate=self.rate * speed, marks=marks)


class Mixer:
    """All takes must have the extractor's rate."""

    def __init__(self, extractor: Extractor, random: Random) -> None:
        self._rate = extractor.rate
        self._length = int(_MIXTURE_HOPS * extractor.hop_s * extractor.rate)
        self._window = extractor.window_stop(0, extractor.rate)
        kinds = WEATHER * 3 + NOISES * 2
        self._noises = [Take(kind(_NOISE_LENGTH, random), self._rate, ()) for kind in kinds]

    def mixture(self, first: Take, others: Sequence[Take], random: Random) -> Take:
        quiet, loud = first.levels
        samples, marks = self._piece(first, random)
        if len(first.samples) < self._length // 2:
            quiet = loud / 30  # a clip that is all call has no floor of its own
        for _ in range(random.choice(_VOICES) - 1 if first.complete else 0):
            other = _one_of(others, random)
            if not other.complete:
                continue
            # Two calls of one class on top of each other would teach nothing of where each ends.
            rival = any(mark.label in other.labels and not mark.loose for mark in marks)
            if other.labels and not rival:
                more, more_marks = self._piece(other, random)
                samples += more * np.float32(loud / other.levels[1] * _gain(-12, 12, random))
                marks += more_marks
            elif site := other.unmarked:
                gain = quiet / site.levels[0] * _gain(-6, 9, random)
                samples += self._looped(site, random) * np.float32(
                    min(gain, 2 * loud / site.levels[1])
                )
        if random.random() < 0.5 or len(first.samples) < self._length // 2:
            noise = _one_of(self._noises, random)
            gain = loud / noise.levels[1] * _gain(-35, -10, random)
            samples += self._looped(noise, random) * np.float32(gain)
        samples[1:] -= np.float32(random.uniform(*_TILTS)) * samples[:-1]
        mixed = Take(samples / np.float32(loud), self._rate, tuple(marks), first.complete)
        return mixed.played_at(float(random.choice(_SPEEDS)))

    def decoy(self, sites: Sequence[Take], random: Random) -> Take:
        """Weather, machines and made-up animals, over the site's own sound or over noise."""
        noise = _one_of(self._noises, random)
        site = _one_of(sites, random).unmarked if random.random() < 0.5 else None
        ground = site or noise
        samples = self._looped(ground, random) / np.float32(ground.levels[1])
        for _ in range(random.integers(3)):
            calls = strange_calls(self._length, self._window, random)
            samples += calls * np.float32(_gain(-10, 25, random) / np.abs(np.diff(calls)).max())
        return Take(samples, self._rate, ())

    def _piece(self, take: Take, random: Random) -> tuple[Floats, list[Mark]]:
        """A mixture's length of it, in silence if it is shorter; a loud part if it is tagged."""
        spare = len(take.samples) - self._length
        samples = np.zeros(self._length, np.float32)
        if spare < 0:
            skip = -int(random.integers(1 - spare))
            samples[-skip : len(take.samples) - skip] = take.samples
        else:
            tries = random.integers(spare + 1, size=1 + any(mark.loose for mark in take.marks))
            skip = int(max(tries, key=lambda at: take.samples[at : at + self._length : 37].std()))
            samples[:] = take.samples[skip : skip + self._length]
        moved = [mark.moved(-skip / self._rate) for mark in take.marks]
        return samples, [m for m in moved if m.end_s > 0 and m.start_s < self._length / self._rate]

    def _looped(self, take: Take, random: Random) -> Floats:
        turned = np.roll(take.samples, random.integers(len(take.samples)))
        return np.resize(turned, self._length).astype(np.float32)


def _one_of(takes: Sequence[Take], random: Random) -> Take:
    return takes[int(random.integers(len(takes)))]


def _gain(lowest_db: float, highest_db: float, random: Random) -> float:
    return float(10 ** (random.uniform(lowest_db, highest_db) / 20))
