"""One recording through a model, and what there is to say of it: for the command and Python."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from msgspec.structs import replace

from stream_app.batch.orders import Heard, Judge
from stream_app.engine.coverage import Coverage
from stream_app.engine.replay import WHOLE, Part, Series, Tally, replay, summarise, tally
from stream_app.errors import InputError
from stream_app.model.inputs import Audio, Readings
from stream_app.model.model import Model
from stream_app.model.results import Detection, Result

OTHER_RATE = "its sample rate is"


class Analysis:
    """`channel` goes into the records, where each channel is classified by itself."""

    def __init__(
        self, model: Judge, source: Audio | Readings | Series, path: str, channel: int | None = None
    ) -> None:
        self.source, self.channel, self._model, self._path = source, channel, model, path
        self.coverage = Coverage(model.extractor.window_s)

    def records(
        self, per: Literal["window", "event"], part: Part = WHOLE
    ) -> Iterator[Result | Detection]:
        if isinstance(self._model, Model):
            records = replay(self._model, self.source, self._path, per, part, self.coverage)
        elif isinstance(self.source, Readings | Series):
            raise InputError("this is a sensor table, and only sound can be searched")
        else:
            records = self._model.detections(self.source, self._path, part)
        return (replace(one, channel=self.channel) for one in records) if self.channel else records

    def tally(self, part: Part = WHOLE) -> Tally:
        assert isinstance(self._model, Model)
        return tally(self._model, self.source, part, self.coverage)

    def heard(self) -> Heard:
        """Call it after the records or the tally. Raises InputError if there were none to give."""
        model, source, coverage = self._model, self.source, self.coverage
        notes: list[str] = getattr(source, "notes", [])
        if not isinstance(source, Readings | Series):
            return Heard(
                path=self._path,
                rate=source.rate,
                start=source.start,
                stretches=[(0.0, source.frames / source.rate)],
                notes=[*notes, *_rate_notes(source.rate, model.rate)],
                expansion=getattr(source, "expansion", 1),
            )
        if not (stretches := coverage.stretches(1 / model.rate)):
            reasons = "".join(f"; {reason}" for reason in coverage.reasons)
            window_s = model.extractor.window_s
            raise InputError(
                f"{self._path or 'the recording'}: has no unbroken {window_s:g} s at about "
                f"{model.rate:g} readings a second{reasons or '; check --time-unit'}"
            )
        return Heard(
            path=self._path,
            rate=model.rate,
            start=datetime.fromtimestamp(coverage.first_s, UTC) if coverage.utc else None,
            stretches=stretches,
            notes=[*notes, *coverage.notes()],
        )


def file_result(model: Judge, counted: Tally, heard: Heard, channel: int | None) -> Result:
    """The result of a whole recording. Adds to the notes what only this shows."""
    assert isinstance(model, Model)
    start = heard.start
    if start and not model.is_audio:  # a table's first rows may have given no results
        start = datetime.fromtimestamp(counted.start_s, UTC)
    result = summarise(model, counted, heard.path, start)
    if result.missing:
        heard.notes.append(f"judged without {', '.join(result.missing)}, as dead or stuck")
    return replace(result, channel=channel) if channel else result


def _rate_notes(rate: float, model_rate: float) -> list[str]:
    if rate == model_rate:
        return []
    limit = f"above {min(rate, model_rate) / 2:,g} Hz"
    loss = f"the model does not hear {limit}" if rate > model_rate else f"has no sound {limit}"
    return [
        f"{OTHER_RATE} {rate:,g} Hz and the model's is {model_rate:,g} Hz; "
        f"it is analysed at its own rate, without resampling, and {loss}"
    ]
