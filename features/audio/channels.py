"""Several channels as one: their mean, with any that would cancel the others turned over."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from features.arrays import Array, Bools, Ints
from features.extractor import Extractor, Stretch

_PROBES = 512  # in a window; by chance, unrelated channels then correlate by about 0.05
_OPPOSED = 1 / 3  # two like channels that correlate below minus this are 3 dB louder subtracted
_CACHED_FRAMES = 2**15
_GOLDEN = (5**0.5 - 1) / 2
# Uneven places, so that no tone or pulse rate falls between them all.
_PLACES = np.sort(np.arange(16 * _PROBES).reshape(16, -1) * _GOLDEN % 1, axis=1)


def mono_stretches(extractor: Extractor, stretch: Stretch) -> Iterator[Stretch]:
    """The same windows in one channel. Each window's own samples decide how it is mixed."""
    if stretch.samples.ndim == 1:
        yield stretch
        return
    rate, first = stretch.rate, stretch.first
    starts = [extractor.window_start(first + n, rate) for n in range(stretch.windows)]
    probes = (_PLACES[0] * (extractor.window_stop(0, rate) - 1)).astype(np.intp)
    turned = _opposed(stretch.samples, np.array(starts)[:, None] - stretch.offset + probes)
    for pattern, alike in groupby(turned.tolist()):
        count = len(list(alike))
        start = extractor.window_start(first, rate)
        stop = extractor.window_stop(first + count - 1, rate)
        samples = _mean(stretch.samples[start - stretch.offset : stop - stretch.offset], pattern)
        overlaps = None if any(pattern) else stretch.overlaps
        yield stretch._replace(
            samples=samples, offset=start, first=first, windows=count, overlaps=overlaps
        )
        first += count


def one_channel(samples: Array) -> Array:
    """Mix a few seconds, shaped (frames,) or (frames, channels), as if they were one window."""
    if samples.ndim == 1:
        return samples
    if len(samples) < 2:
        return _mean(samples, [False] * samples.shape[1])
    probes = (_PLACES.reshape(1, -1) * (len(samples) - 1)).astype(np.intp)
    return _mean(samples, _opposed(samples, probes)[0].tolist())


def _opposed(samples: Array, probes: Ints) -> Bools:
    """For each row of probes, the channels that run against the sum of those before them."""
    # Differences of neighbours, so that an offset or wind does not decide it.
    changes = np.subtract(samples[1:].take(probes, 0), samples.take(probes, 0), dtype=np.float64)
    total, *others = np.ascontiguousarray(changes.transpose(2, 0, 1))
    turned = np.zeros((len(probes), samples.shape[1]), bool)
    for channel, own in enumerate(others, 1):
        most = np.sqrt((total * total).sum(axis=1) * (own * own).sum(axis=1))
        turned[:, channel] = (total * own).sum(axis=1) < -_OPPOSED * most
        if channel < len(others):
            total += np.where(turned[:, channel, None], -own, own)
    return turned


def _mean(samples: Array, turned: list[bool]) -> Array:
    mean = np.empty(len(samples), np.float32)
    scale = len(turned) * (2**15 if samples.dtype == np.int16 else 1)
    for first in range(0, len(samples), _CACHED_FRAMES):
        # Converting first is several times quicker than adding interleaved integers.
        block = samples[first : first + _CACHED_FRAMES].astype(np.float32, copy=False)
        total, out = block[:, 0], mean[first : first + _CACHED_FRAMES]
        for channel in range(1, len(turned)):
            total = (np.subtract if turned[channel] else np.add)(total, block[:, channel], out=out)
        np.divide(total, scale, out=out)
    return mean
