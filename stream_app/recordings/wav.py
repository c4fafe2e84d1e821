"""WAV and RF64 files, including those whose recorder never finished the header.

Decoding libraries believe a data size of 0 and do not expose GUANO, so the chunks are walked here.
"""

import io
import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from features.arrays import Array
from stream_app.recordings.audio import block_frames, length_notes

MAX_CHUNKS = 1000
MAX_METADATA_BYTES = 2**16
EXTENSIBLE = 0xFFFE
SUBTYPES = {
    (1, 1): "PCM_U8",
    (1, 2): "PCM_16",
    (1, 3): "PCM_24",
    (1, 4): "PCM_32",
    (3, 4): "FLOAT",
    (3, 8): "DOUBLE",
}
_CHUNK_NAME = re.compile(rb"[A-Za-z_][A-Za-z0-9_ ]{3}")
_KEPT = (b"fmt ", b"ds64", b"guan", b"LIST")


@dataclass
class WavHeader:
    """The chunks of a WAV file that matter here. Sizes are in bytes."""

    chunks: dict[bytes, bytes] = field(default_factory=dict)
    data_at: int = 0
    claimed: int = 0
    held: int = 0

    @property
    def guano(self) -> dict[str, str]:
        lines = self.chunks.get(b"guan", b"").decode(errors="replace").split("\n")
        fields = (line.partition(":") for line in lines)
        return {key.strip(): value.strip(" \t\r\0") for key, _, value in fields}

    @property
    def comment(self) -> str:
        return self.chunks.get(b"LIST", b"").decode(errors="replace")


def read_header(file: BinaryIO) -> WavHeader | None:
    """None if this is not a WAV file."""
    magic = file.read(12)
    if magic[:4] not in (b"RIFF", b"RF64", b"BW64") or magic[8:] != b"WAVE":
        return None
    header, position, end = WavHeader(), 12, file.seek(0, os.SEEK_END)
    for _ in range(MAX_CHUNKS):
        file.seek(position)
        if len(lead := file.read(8)) < 8:
            break
        name, size = struct.unpack("<4sI", lead)
        position += 8
        if name == b"data" and not header.data_at:
            if size == 0xFFFFFFFF and b"ds64" in header.chunks:
                size = int.from_bytes(header.chunks[b"ds64"][8:16], "little")
            header.data_at, header.claimed = position, size
            size = header.held = _data_size(file, position, size, end)
        elif name in _KEPT:
            content = file.read(min(size, MAX_METADATA_BYTES))
            header.chunks[name] = header.chunks.get(name, b"") + content
        position = _next_chunk(file, position, size, end) or position + size + size % 2
    return header


def _next_chunk(file: BinaryIO, position: int, size: int, end: int) -> int | None:
    """Where the chunk after this one begins, if one does. Some writers omit the pad byte."""
    for at in dict.fromkeys((position + size + size % 2, position + size)):
        file.seek(min(at, end))
        lead = file.read(8)
        fits = at + 8 + int.from_bytes(lead[4:], "little") <= end
        if lead.startswith((b"ID3", b"TAG", *_KEPT)) or (fits and _CHUNK_NAME.match(lead)):
            return at
    return None


def _data_size(file: BinaryIO, position: int, claimed: int, end: int) -> int:
    """The claimed size if the file's end or another chunk follows it; otherwise all the rest."""
    rest = end - position
    if claimed <= rest and (rest - claimed < 8 or _next_chunk(file, position, claimed, end)):
        return claimed
    return rest


class WavDecoder:
    """Uncompressed samples, read straight from the file."""

    seekable = True

    def __init__(self, path: Path, header: WavHeader) -> None:
        """Raises ValueError if the samples are compressed or their format is not stated."""
        layout = header.chunks.get(b"fmt ", b"").ljust(26, b"\0")
        tag, self.channels, self.rate, _, self._frame_bytes = struct.unpack_from("<HHIIH", layout)
        if tag == EXTENSIBLE:
            (tag,) = struct.unpack_from("<H", layout, 24)
        width = self._frame_bytes / max(1, self.channels)
        if (tag, width) not in SUBTYPES or not self.channels or not self.rate:
            raise ValueError("not uncompressed audio")
        self._path, self._data_at = path, header.data_at
        self._subtype = SUBTYPES[tag, int(width)]
        self.frames = header.held // self._frame_bytes
        claimed = header.claimed // self._frame_bytes
        self.notes = length_notes(self.frames / self.rate, claimed / self.rate)

    def read(self, first: int, stop: int | None) -> Iterator[Array]:
        stop = self.frames if stop is None else min(stop, self.frames)
        step = block_frames(self.channels)
        with self._path.open("rb") as file:
            file.seek(self._data_at + first * self._frame_bytes)
            for position in range(first, stop, step):
                raw = np.empty((min(step, stop - position), self._frame_bytes), np.uint8)
                if not (frames := file.readinto(raw.data) // self._frame_bytes):
                    return
                yield self._decode(raw[:frames])

    def _decode(self, raw: Array) -> Array:
        if self._subtype == "PCM_16":
            return raw.view("<i2")
        import soundfile

        samples: Array = soundfile.read(
            io.BytesIO(raw.data),
            dtype="float32",
            always_2d=True,
            format="RAW",
            subtype=self._subtype,
            endian="LITTLE",
            samplerate=self.rate,
            channels=self.channels,
        )[0]
        return samples
