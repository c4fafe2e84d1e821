"""The user's encoder, with its faults as Stridula's errors."""

from os import PathLike

from features.audio.encoder import Encoder, EncoderError
from stream_app.errors import StridulaError

_RATE_RANGE = 1_000, 1_000_000


def open_encoder(path: str | PathLike[str] | None, rate: float | None) -> Encoder | None:
    if rate is not None and not (path and _RATE_RANGE[0] <= rate <= _RATE_RANGE[1]):
        raise StridulaError("--encoder-rate is that of an --encoder, from 1,000 to 1,000,000 Hz")
    try:
        return None if path is None else Encoder.of_file(path, rate)
    except EncoderError as error:
        raise StridulaError(str(error)) from None


def check_encoder(extractor: object) -> None:
    """A model whose encoder is missing or changed must fail before it is given any sound."""
    try:
        if encoder := getattr(extractor, "encoder", None):
            encoder.check()
    except EncoderError as error:
        raise StridulaError(str(error)) from None
