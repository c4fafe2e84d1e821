"""Choosing the rate, the window, the hop and the features from the examples."""

from collections.abc import Sequence
from statistics import median

from features.audio.extractor import FINEST_MOMENTS, AudioExtractor
from features.extractor import Extractor
from stream_app.errors import StridulaError
from stream_app.model.inputs import Example, Readings, is_background
from stream_app.training.lengths import event_length, rounded
from stream_app.training.rate import common_rate
from stream_app.training.sensor_design import sensor_extractor
from stream_app.training.takes import LONGEST_CALL_S

_AUDIO_WINDOW_S = 1.0
_CALLS_IN_A_WINDOW = 8  # which gives a usual call six moments
_LONGEST_WINDOW_S = 2.0  # so that a live event is told within two seconds of its end
_NEARLY_A_SECOND = (
    0.4  # shorter windows cost more, and calls of 50 ms and more gain nothing by them
)


def design_extractor(examples: Sequence[Example], window_s: float | None = None) -> Extractor:
    tables = [example for example in examples if isinstance(example.source, Readings)]
    if not tables:
        return _audio_extractor(examples, window_s)
    if len(tables) < len(examples):
        raise StridulaError(
            f"{tables[0].name} is a sensor table among sound recordings; train one model for each"
        )
    return sensor_extractor(examples, window_s)


def _audio_extractor(examples: Sequence[Example], window_s: float | None) -> AudioExtractor:
    rate = common_rate(examples)
    event_s = event_length(examples)
    if event_s is not None and event_s < LONGEST_CALL_S:
        suited_s = rounded(min(_CALLS_IN_A_WINDOW * event_s, _LONGEST_WINDOW_S))
        if suited_s > _NEARLY_A_SECOND:
            suited_s = max(suited_s, _AUDIO_WINDOW_S)
        return AudioExtractor.design(rate, window_s or suited_s, FINEST_MOMENTS)
    lengths = [
        example.source.frames / example.source.rate
        for example in examples
        if not isinstance(example.source, Readings)
        and any(span.start_s is None and not is_background(span.label) for span in example.spans)
    ]
    clip_s = rounded(median(lengths)) if lengths else _AUDIO_WINDOW_S
    return AudioExtractor.design(rate, window_s or min(clip_s, _AUDIO_WINDOW_S))
