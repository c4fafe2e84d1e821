"""Choosing how high an audio model hears."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from statistics import median, median_high

import numpy as np

from features.audio.channels import one_channel
from stream_app.errors import InputError
from stream_app.model.inputs import Audio, Example, Readings, Span, is_background

_PROBES = 5
_PROBE_FRAMES = 1 << 18
_ALL_BUT_LOST = 0.95


def common_rate(examples: Sequence[Example]) -> float:
    """The classes' usual rate, lowered to one that every class has been recorded at.

    Bands that one class's recordings lack would tell it from the others. But a class that can
    hardly be heard at the lower rate, such as a bat among birds, keeps the high one.
    """
    clips: dict[str, list[tuple[Audio, Span]]] = defaultdict(list)
    for example in examples:
        for span in example.spans:
            if not isinstance(example.source, Readings) and not is_background(span.label):
                clips[span.label].append((example.source, span))
    rates = [[audio.rate for audio, _ in found] for found in clips.values()]
    highest, shared = max(map(median_high, rates)), min(map(max, rates))
    if shared >= highest:
        return highest
    for found in clips.values():
        probes = found[:: len(found) // _PROBES + 1]
        if median(_share_above(audio, span, shared / 2) for audio, span in probes) > _ALL_BUT_LOST:
            return highest
    return shared


def _share_above(audio: Audio, span: Span, hertz: float) -> float:
    """Of the power of the samples' differences, so that rumble counts for little."""
    first = max(round((span.start_s or 0) * audio.rate), 0)
    with suppress(InputError):  # it is named when its windows are read
        if audio.rate > 2 * hertz and (blocks := list(audio.blocks(first, first + _PROBE_FRAMES))):
            changes = np.diff(one_channel(np.concatenate(blocks)), prepend=0)
            power = np.abs(np.fft.rfft(changes)) ** 2
            above = np.fft.rfftfreq(len(changes), 1 / audio.rate) > hertz
            return float(power[above].sum() / (power.sum() + 1e-30))
    return 0.0
