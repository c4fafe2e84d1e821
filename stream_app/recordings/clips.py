"""Clips as WAV files, in folders that can be trained on again."""

import hashlib
import io
import re
import struct
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote

from features.arrays import Array
from stream_app.files import atomic_path
from stream_app.recordings.sources import ORIGIN_FIELD, SYSTEM_FOLDERS

MAX_NAME_BYTES = 180
_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|%,]|^[. =+@~-]|[. ]\Z')
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def safe_name(name: str) -> str:
    """Any class or station name as one file or folder name, valid on every system.

    Unsafe characters are written as in a URL, so `a/b` is `a%2Fb`. A name too long for a file
    system is cut and given a digest.
    """
    safe = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", name) or "%"
    if _RESERVED.fullmatch(safe) or safe in SYSTEM_FOLDERS:
        safe = f"%{ord(safe[0]):02X}{safe[1:]}"
    encoded = safe.encode(errors="replace")
    if len(encoded) > MAX_NAME_BYTES:
        return f"{encoded[: MAX_NAME_BYTES - 17].decode(errors='ignore')}~{origin_of(name)}"
    return encoded.decode()


def original_name(folder: str) -> str:
    """Undo `safe_name`. A name that it did not make, such as `50% rain`, stays as it is."""
    name = unquote(folder)
    return name if safe_name(name).replace("%2C", ",") == folder.replace("%2C", ",") else folder


def origin_of(source: str) -> str:
    """What clips of one source share. It is a digest, so a shared clip discloses no path."""
    return hashlib.blake2b(source.encode(errors="surrogateescape"), digest_size=8).hexdigest()


def wav_bytes(
    samples: Array, rate: float, *, source: str | None = None, start: datetime | None = None
) -> bytes:
    """A WAV of int16 or float32 samples, shaped (frames,) or (frames, channels).

    Clips with the same `source` (a recording's resolved path, or a station and its run) form one
    group in training. That and `start` are kept in a GUANO block.
    """
    import soundfile

    buffer = io.BytesIO()
    subtype = "PCM_16" if samples.dtype.kind == "i" else "FLOAT"
    soundfile.write(buffer, samples, round(rate), subtype, format="WAV")
    fields = {
        "GUANO|Version": "1.0",
        "Timestamp": start and start.isoformat(),
        ORIGIN_FIELD: source and origin_of(source),
    }
    guano = "".join(f"{key}: {value}\n" for key, value in fields.items() if value).encode()
    guano += b"\n" * (len(guano) % 2)
    body = buffer.getvalue()[8:] + struct.pack("<4sI", b"guan", len(guano)) + guano
    return struct.pack("<4sI", b"RIFF", len(body)) + body


def write_clip(
    path: Path, samples: Array, rate: float, *, source: str, start: datetime | None = None
) -> None:
    """Write `wav_bytes` atomically. Put it in the folder `safe_name(label)` to train on it."""
    with atomic_path(path) as scratch:
        scratch.write_bytes(wav_bytes(samples, rate, source=source, start=start))
