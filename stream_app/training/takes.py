"""The excerpts that a detector learns from, within a budget of memory."""

from collections import Counter
from collections.abc import Sequence

import librosa
import numpy as np

from features.extractor import Extractor
from stream_app.model.inputs import Example, Readings, is_background
from stream_app.training.excerpts import Excerpt
from stream_app.training.marks import Mark
from stream_app.training.mixing import Take

LONGEST_CALL_S = 2.5  # labels that are mostly longer say only which stretch holds the animal
LONGEST_SONG_S = 8.0  # and among short calls, so does one that is longer than this
_MOST_WINDOWS = 5500
_MOST_SAMPLES = 130_000_000
_MOST_CELLS = 450_000  # windows × classes


def shares_to_keep(
    extractor: Extractor, examples: Sequence[Example], most_windows: Sequence[int], n_classes: int
) -> list[float]:
    """For each example, the share of its excerpts to keep. Rare classes keep the most."""
    recordings = Counter(label for one in examples for label in {span.label for span in one.spans})
    rarity = [
        max((1 / recordings[s.label] for s in one.spans), default=1 / len(examples))
        for one in examples
    ]
    seconds = [
        0 if isinstance(e.source, Readings) else e.source.frames / e.source.rate for e in examples
    ]
    windows = np.minimum(np.array(seconds) / extractor.hop_s + 1, most_windows)
    budget = min(_MOST_WINDOWS, _MOST_SAMPLES / extractor.hop_s / extractor.rate)
    if extractor.moments > 1:
        budget = min(budget, max(_MOST_CELLS / n_classes, 10 * n_classes))
    tries = np.minimum(np.geomspace(1, 1e7, 200)[:, None] * rarity / windows, 1)
    shares: list[float] = tries[max(np.searchsorted(tries @ windows, budget) - 1, 0)].tolist()
    return shares


def take_of(
    extractor: Extractor, example: Example, excerpt: Excerpt, classes: tuple[str, ...]
) -> Take:
    samples = excerpt.samples[excerpt.own].astype(np.float32)
    samples -= samples.mean()
    if excerpt.rate != extractor.rate:
        samples = librosa.resample(samples, orig_sr=excerpt.rate, target_sr=extractor.rate)
    samples *= np.float32(32000 / (np.abs(samples).max() or 1))
    start_s = excerpt.start_s + (excerpt.own.start or 0) / excerpt.rate
    length_s = len(samples) / extractor.rate
    longest_s = LONGEST_SONG_S if extractor.moments > 1 else LONGEST_CALL_S
    marks = []
    for span in example.spans:
        begins_s = 0 if span.start_s is None else span.start_s - start_s
        ends_s = length_s if span.end_s is None else span.end_s - start_s
        loose = span.start_s is None or ends_s - begins_s > longest_s
        if (
            ends_s > 0
            and begins_s < length_s
            and span.label in classes
            and not is_background(span.label)
        ):
            marks.append(Mark(classes.index(span.label), begins_s, ends_s, loose, span.absent))
    complete = not example.spans or not all(span.absent for span in example.spans)
    return Take(np.rint(samples).astype(np.int16), extractor.rate, tuple(marks), complete)
