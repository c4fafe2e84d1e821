"""Time-expanded recordings, which play slower than life so that people can hear bats."""

import math
from collections.abc import Mapping
from pathlib import Path

from stream_app.errors import InputError
from stream_app.recordings.audio import MAX_RATE, Decoder

_LEAST_USUAL_FACTOR = 5


def find_expansion(
    path: Path, guano: Mapping[str, str], decoder: Decoder, given: float | None
) -> float:
    """The true rate over the header's: from GUANO's `TE` and `Samplerate`, or else as `given`."""
    factor, true_rate, length_s = (_positive(guano, key) for key in ("TE", "Samplerate", "Length"))
    ratio = true_rate and true_rate / decoder.rate
    if factor and (not ratio or math.isclose(factor, ratio, rel_tol=0.01)):
        return ratio or factor
    if given or not ratio or (not factor and ratio < _LEAST_USUAL_FACTOR):
        return given or 1
    # A tool changed the header's rate or resampled the file, and left GUANO as it was.
    readings = {each for each in (factor or 1, ratio) if each * decoder.rate <= MAX_RATE}
    if length_s and len(readings) > 1:
        played_s = decoder.frames / decoder.rate
        readings = {one for one in readings if math.isclose(played_s / one, length_s, rel_tol=0.02)}
    if len(readings) != 1:
        raise InputError(
            f"{path}: its header says {decoder.rate:,} Hz, but GUANO says TE {factor or 1:g} and "
            f"Samplerate {true_rate:,g}; give --time-expansion, which is 1 if it plays in real time"
        )
    return readings.pop()


def _positive(guano: Mapping[str, str], key: str) -> float | None:
    try:
        value = float(guano.get(key, "").replace(",", "."))
    except ValueError:
        return None
    return value if 0 < value < math.inf else None
