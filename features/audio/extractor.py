"""From samples at any rate to the audio features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from features.arrays import Array, Floats, Ints
from features.audio.catalogue import AUDIO_FEATURES
from features.audio.channels import mono_stretches, one_channel
from features.audio.encoder import ENCODER, Encoder
from features.audio.views import VIEWS, Scene
from features.audio.windows import FINE_PER_STEP, STEPS, AudioWindows
from features.extractor import Description, Extractor, Stretch, on_grid, samples_per_step
from features.kernels import BANDS, TICKS
from features.kernels.loader import run_kernel
from features.spectrum import band_analyser, mel_edges

FEATURES = "spectrum", "dynamics", "timbre", "phrasing", "pulse rhythm", "band pulses"
FINEST_MOMENTS = TICKS // 2
_LEAST_SAMPLES_PER_STEP = 4
_FEW_WINDOWS = 4


@dataclass(frozen=True)
class AudioExtractor(Extractor):
    """The bands reach up to half of `rate`. The fine ones widen from 1 / `fine_knee` of that on.

    If `centred`, a constant or drifting offset is taken off the samples.
    """

    BATCH = 24

    views: tuple[str, ...] = ()
    fine_bands: int = 8
    fine_knee: float = 14.7
    centred: bool = False
    encoder: Encoder | None = None  # heard where `views` names it

    @classmethod
    def design(cls, rate: float, window_s: float, moments: int = 1) -> Self:
        """`moments` is 1 or `FINEST_MOMENTS`. The window grows if `rate` is too low for it."""
        step_s = max(window_s / STEPS, 2 * _LEAST_SAMPLES_PER_STEP / rate)
        views = ("band songs", "call shapes") if moments == 1 else tuple(VIEWS)
        return cls(rate, step_s, STEPS, STEPS // 2, FEATURES, views, 16, 4, True, moments=moments)

    def with_encoder(self, encoder: Encoder | None) -> Self:
        views = tuple(view for view in self.views if view != ENCODER)
        return replace(self, encoder=encoder, views=(*views, ENCODER) if encoder else views)

    @property
    def lowest_rate(self) -> float:
        return _LEAST_SAMPLES_PER_STEP / self.step_s

    @cached_property
    def _frame_steps(self) -> int:
        """Frames overlap by half, or more where they would have under 256 samples."""
        return min(max(math.ceil(256 / (self.rate * self.step_s)), 2), 12)

    @cached_property
    def edges_hz(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        top = self.rate / 2
        return (
            mel_edges(top / 550, top, BANDS, knee=top / 31.5),
            mel_edges(0, top, self.fine_bands, knee=top / self.fine_knee),
        )

    def no_samples(self) -> Array:
        return np.zeros(0, np.float32)

    def padded(self, samples: Array, rate: float) -> Array:
        samples = one_channel(samples)
        missing = max(self.window_stop(0, rate) - len(samples), 0)
        if not len(samples):
            return np.zeros(missing, np.float32)
        silence = samples.mean() if self.centred else 0
        return np.pad(samples, (missing // 2, missing - missing // 2), constant_values=silence)

    def describe(self, stretches: Sequence[Stretch]) -> Description:
        return super().describe([mono for one in stretches for mono in mono_stretches(self, one)])

    def _describe(self, stretches: Sequence[Stretch]) -> tuple[list[Floats], Floats]:
        windows = self.windows(stretches)
        return self._features(windows), windows.levels

    def _features(self, windows: AudioWindows) -> list[Floats]:
        return [AUDIO_FEATURES[name](windows) for name in self.features]

    def _description(self, stretches: Sequence[Stretch]) -> Description:
        windows, moments = self.windows(stretches), self._moments(stretches)
        vectors = np.hstack(self._features(windows), dtype="f4")
        scene = Scene(windows, moments, *self.edges_hz)
        views = {name: VIEWS[name](scene) for name in self.views if name != ENCODER}
        if self.encoder and ENCODER in self.views:
            views[ENCODER] = self.encoder.view(self, stretches)
        return Description(vectors, windows.levels, np.bincount(moments[:, 0]), views)

    def _moments(self, stretches: Sequence[Stretch]) -> Ints:
        """Each moment's window in the batch, and its first and stop tick there."""
        if self.moments == 1:
            return np.array([(row, 0, TICKS) for row in range(sum(s.windows for s in stretches))])
        parts, row = [], 0
        for stretch in stretches:
            numbers = self.moments_of(stretch)
            ticks = np.arange(numbers.start, numbers.stop) - stretch.first * self.moments
            owners = np.clip(ticks // self.moments, 0, stretch.windows - 1)
            ticks += self.moments // 2 - owners * self.moments
            parts.append(np.column_stack([owners + row, ticks, ticks + 1]))
            row += stretch.windows
        return np.concatenate(parts)

    def windows(self, stretches: Sequence[Stretch]) -> AudioWindows:
        count = sum(stretch.windows for stretch in stretches)
        frames = STEPS - self._frame_steps + 1
        power = np.empty((count, BANDS, frames), np.float32)
        fine = np.empty((count, self.fine_bands, frames * FINE_PER_STEP), np.float32)
        row = 0
        for stretch in stretches:
            rows = slice(row, row := row + stretch.windows)
            drift = self._drift(stretch) if self.centred else None
            self._fill(power[rows], stretch, self.edges_hz[0], 1, drift)
            self._fill(fine[rows], stretch, self.edges_hz[1], FINE_PER_STEP, drift)
        return AudioWindows(power, fine)

    def _drift(self, stretch: Stretch) -> Floats:
        """The samples' mean in each half of each hop. A line through the two is the offset."""
        samples, steps = samples_per_step(stretch.rate, self.step_s)
        means = np.empty((stretch.windows + 1, 2), np.float32)
        half = samples * self.hop_steps // 2
        signal, bounds = on_grid(stretch, 2 * stretch.first, means.size + 1, half, steps)
        run_kernel("block_means", signal, bounds, means.size, means)
        return means

    def _fill(
        self,
        out: Floats,
        stretch: Stretch,
        edges: tuple[float, ...],
        split: int,
        drift: Floats | None,
    ) -> None:
        """Write each window's band powers, with `split` frames to a step."""
        hop, frames = self.hop_steps * split, out.shape[2]
        first, count = stretch.first * hop, (stretch.windows - 1) * hop + frames
        offsets = None
        if drift is not None:
            places = _places_in_hop(hop, self._frame_steps)
            offsets = (drift[:, :1] + (drift[:, 1:] - drift[:, :1]) * places).ravel()[:count]
        # Live windows come singly. Among many, joining the frames would cost more than it saves.
        overlaps = stretch.overlaps if stretch.windows <= _FEW_WINDOWS else None
        shared = overlaps.pop(split, None) if overlaps else None
        if shared and shared[0] == stretch.first:
            known = shared[1]
            skip = known.shape[1]
            rest = first + skip, count - skip, None if offsets is None else offsets[skip:]
            powers = np.concatenate([known, self._powers(stretch, edges, split, *rest)], axis=1)
        else:
            powers = self._powers(stretch, edges, split, first, count, offsets)
        for window in range(stretch.windows):
            out[window] = powers[:, window * hop : window * hop + frames]
        if overlaps is not None:
            overlaps[split] = stretch.first + stretch.windows, out[-1, :, hop:].copy()

    def _powers(
        self,
        stretch: Stretch,
        edges: tuple[float, ...],
        split: int,
        first: int,
        count: int,
        offsets: Floats | None,
    ) -> Floats:
        samples, steps = samples_per_step(stretch.rate, self.step_s)
        signal, starts = on_grid(stretch, first, count, samples, steps * split)
        frame_s = self._frame_steps * self.step_s / split
        heard = _nominal(min(stretch.rate, stretch.heard_rate))
        # Recorders differ in how they fade out below half their rate, so that part is left out.
        top_hz = 0.45 * heard if heard < 0.9 * self.rate else math.inf
        analyser = band_analyser(_nominal(stretch.rate), frame_s, edges, top_hz)
        return analyser.powers(signal, starts, offsets)


@lru_cache(maxsize=16)
def _places_in_hop(frames: int, length: int) -> Floats:
    """Of frames' middles: 0 in the middle of the hop's first half, and 1 in that of its second."""
    return ((np.arange(frames) + length / 2) * 2 / frames - 0.5).astype(np.float32)


@lru_cache(maxsize=1024)
def _nominal(rate: float) -> float:
    """Cut to four digits, so that senders who state their measured rates share analysers."""
    unit = 10.0 ** (math.floor(math.log10(rate)) - 3)
    return rate // unit * unit
