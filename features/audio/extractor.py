"""From samples at any rate to the audio features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from features.arrays import Array, Floats
from features.audio.catalogue import AUDIO_FEATURES
from features.audio.windows import BANDS, FINE_BANDS, FINE_PER_STEP, STEPS, AudioWindows
from features.extractor import Extractor, Stretch, on_grid, samples_per_step
from features.spectrum import band_analyser, mel_edges

_LEAST_SAMPLES_PER_STEP = 4
_FEW_WINDOWS = 4


@dataclass(frozen=True)
class AudioExtractor(Extractor):
    """Stretches hold one channel. The bands reach up to half of `rate`."""

    BATCH = 40

    @classmethod
    def design(cls, rate: float, window_s: float, hops: int, features: tuple[str, ...]) -> Self:
        """`hops` to a window must divide 96. The window grows if `rate` is too low for it."""
        step_s = max(window_s / STEPS, 2 * _LEAST_SAMPLES_PER_STEP / rate)
        return cls(rate, step_s, STEPS, STEPS // hops, features)

    @property
    def lowest_rate(self) -> float:
        return _LEAST_SAMPLES_PER_STEP / self.step_s

    @cached_property
    def _frame_steps(self) -> int:
        """Frames overlap by half, or more where they would have under 256 samples."""
        return min(max(math.ceil(256 / (self.rate * self.step_s)), 2), 12)

    @cached_property
    def _edges_hz(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        top = self.rate / 2
        return (
            mel_edges(top / 550, top, BANDS, knee=top / 31.5),
            mel_edges(0, top, FINE_BANDS, knee=top / 14.7),
        )

    def no_samples(self) -> Array:
        return np.zeros(0, np.float32)

    def padded(self, samples: Array, rate: float) -> Array:
        missing = max(self.window_stop(0, rate) - len(samples), 0)
        return np.pad(samples, (missing // 2, missing - missing // 2))

    def _describe(self, stretches: Sequence[Stretch]) -> tuple[list[Floats], Floats]:
        count = sum(stretch.windows for stretch in stretches)
        frames = STEPS - self._frame_steps + 1
        power = np.empty((count, BANDS, frames), np.float32)
        fine = np.empty((count, FINE_BANDS, frames * FINE_PER_STEP), np.float32)
        row = 0
        for stretch in stretches:
            rows = slice(row, row := row + stretch.windows)
            self._fill(power[rows], stretch, self._edges_hz[0], 1)
            self._fill(fine[rows], stretch, self._edges_hz[1], FINE_PER_STEP)
        windows = AudioWindows(power, fine)
        return [AUDIO_FEATURES[name](windows) for name in self.features], windows.levels

    def _fill(self, out: Floats, stretch: Stretch, edges: tuple[float, ...], split: int) -> None:
        """Write each window's band powers, with `split` frames to a step."""
        hop, frames = self.hop_steps * split, out.shape[2]
        first, count = stretch.first * hop, (stretch.windows - 1) * hop + frames
        # Live windows come singly. Among many, joining the frames would cost more than it saves.
        overlaps = stretch.overlaps if stretch.windows <= _FEW_WINDOWS else None
        shared = overlaps.pop(split, None) if overlaps else None
        if shared and shared[0] == stretch.first:
            known = shared[1]
            rest = first + known.shape[1], count - known.shape[1]
            powers = np.concatenate([known, self._powers(stretch, edges, split, *rest)], axis=1)
        else:
            powers = self._powers(stretch, edges, split, first, count)
        for window in range(stretch.windows):
            out[window] = powers[:, window * hop : window * hop + frames]
        if overlaps is not None:
            overlaps[split] = stretch.first + stretch.windows, out[-1, :, hop:].copy()

    def _powers(
        self, stretch: Stretch, edges: tuple[float, ...], split: int, first: int, count: int
    ) -> Floats:
        samples, steps = samples_per_step(stretch.rate, self.step_s)
        signal, starts = on_grid(stretch, first, count, samples, steps * split)
        frame_s = self._frame_steps * self.step_s / split
        heard = _nominal(min(stretch.rate, stretch.heard_rate))
        # Recorders differ in how they fade out below half their rate, so that part is left out.
        top_hz = 0.45 * heard if heard < 0.9 * self.rate else math.inf
        analyser = band_analyser(_nominal(stretch.rate), frame_s, edges, top_hz)
        return analyser.powers(signal, starts)


@lru_cache(maxsize=1024)
def _nominal(rate: float) -> float:
    """Cut to four digits, so that senders who state their measured rates share analysers."""
    unit = 10.0 ** (math.floor(math.log10(rate)) - 3)
    return rate // unit * unit
