"""The files that the page hands out: detections as CSV, and sound that is fit to listen to."""

import io
from collections.abc import Generator
from datetime import UTC, datetime
from itertools import islice

import numpy as np

from stream_app.history.database import Database
from stream_app.history.joining import as_floats
from stream_app.history.search import Filter, oldest_first
from stream_app.history.sounds import Sound, unpack
from stream_app.model.inputs import Chunk
from stream_app.recordings.clips import wav_bytes
from stream_app.recordings.tables import write_csv

HEADER = (
    *("station", "start", "end", "label", "predicted", "confidence", "reviewed", "continues"),
    *("run", "start_s", "end_s", "model", "id", "low_hz", "high_hz"),
    *("missing", "departure", "departing"),
)
SLOWEST_RATE = 8000  # what every browser plays
MAX_GAIN = 100
_ROWS_AT_ONCE = 1000


def csv_blocks(database: Database, which: Filter) -> Generator[bytes]:
    """The table, a block at a time, as it stood when the first block was asked for."""
    with database.reading() as db:
        rows = (_row(sound, message) for sound, message in oldest_first(db, which))
        block = [HEADER, *islice(rows, _ROWS_AT_ONCE)]
        while block:
            text = io.StringIO()
            write_csv(text, block)
            yield text.getvalue().encode()
            block = list(islice(rows, _ROWS_AT_ONCE))


def _row(sound: Sound, message: bytes) -> tuple[object, ...]:
    record = unpack(message)
    return (
        *(sound.station, _iso(record.start), _iso(record.end), sound.label, sound.predicted),
        *(sound.confidence, sound.reviewed, sound.continues),
        *(record.run, record.start_s, record.end_s, record.model, record.id),
        *(record.low_hz, record.high_hz, "|".join(record.missing)),
        *(record.departure, "|".join(record.departing)),
    )


def _iso(time: datetime | None) -> str | None:
    return time.astimezone(UTC).isoformat(timespec="milliseconds") if time else None


def for_listening(clip: Chunk, slow: int) -> bytes:
    """A WAV in one channel that plays `slow` times slower and lower, and is loud enough to hear."""
    mono = as_floats(clip).mean(axis=1, dtype=np.float64)
    mono -= mono.mean()
    mono *= 0.7 / max(np.abs(mono).max(), 0.7 / MAX_GAIN)
    rate = clip.rate / slow
    if rate < SLOWEST_RATE:
        factor = int(np.ceil(SLOWEST_RATE / rate))
        mono, rate = np.fft.irfft(np.fft.rfft(mono), len(mono) * factor) * factor, rate * factor
    return wav_bytes((np.clip(mono, -1, 1) * 32767).astype(np.int16), rate)
