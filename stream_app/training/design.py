"""Choosing the rate, the window, the hop and the features from the examples."""

from collections.abc import Sequence
from statistics import median

from features.audio.catalogue import AUDIO_FEATURES
from features.audio.extractor import AudioExtractor
from features.extractor import Extractor
from stream_app.errors import StridulaError
from stream_app.model.inputs import Example, Readings, is_background
from stream_app.training.lengths import event_length, rounded
from stream_app.training.rate import common_rate
from stream_app.training.sensor_design import sensor_extractor

_AUDIO_WINDOW_S = 1.0
_NOTE_WINDOW = 1.5  # a note with a little of what comes before and after
_NOTE_HOPS = 12


def design_extractor(examples: Sequence[Example], window_s: float | None = None) -> Extractor:
    tables = [example for example in examples if isinstance(example.source, Readings)]
    if not tables:
        return _audio_extractor(examples, window_s)
    if len(tables) < len(examples):
        raise StridulaError(
            f"{tables[0].name} is a sensor table among sound recordings; train one model for each"
        )
    return sensor_extractor(examples, window_s)


def follows_notes(extractor: Extractor) -> bool:
    """Whether windows lie so close that each stands for the instant at its centre."""
    return (
        isinstance(extractor, AudioExtractor) and extractor.window_steps > 3 * extractor.hop_steps
    )


def _audio_extractor(examples: Sequence[Example], window_s: float | None) -> AudioExtractor:
    rate = common_rate(examples)
    event_s = event_length(examples)
    if event_s is not None and _NOTE_WINDOW * event_s < (window_s or _AUDIO_WINDOW_S):
        window_s = window_s or rounded(_NOTE_WINDOW * event_s)
        return AudioExtractor.design(rate, window_s, _NOTE_HOPS, tuple(AUDIO_FEATURES))
    lengths = [
        example.source.frames / example.source.rate
        for example in examples
        if not isinstance(example.source, Readings)
        and any(span.start_s is None and not is_background(span.label) for span in example.spans)
    ]
    clip_s = rounded(median(lengths)) if lengths else _AUDIO_WINDOW_S
    features = tuple(name for name in AUDIO_FEATURES if name != "contour")
    return AudioExtractor.design(rate, window_s or min(clip_s, _AUDIO_WINDOW_S), 2, features)
