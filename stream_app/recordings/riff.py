"""WAV headers and uncompressed samples, from a file or a pipe.

Decoding libraries believe a data size of 0 and do not expose GUANO, so the chunks are walked here.
"""

import io
import os
import re
import struct
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from features.arrays import Array

MAGIC = (b"RIFF", b"RF64", b"BW64")
MAX_CHUNKS = 1000
MAX_METADATA_BYTES = 2**16
MAX_PIPED_HEADER_BYTES = 16 * 2**20
EXTENSIBLE = 0xFFFE
LOW_24 = "s24_32le"  # ALSA's S24_LE: 24 bits in the low three of four bytes
# By FFmpeg's name: the WAV format tag, the bytes of a sample, and libsndfile's name.
ENCODINGS = {
    "u8": (1, 1, "PCM_U8"),
    "s16le": (1, 2, "PCM_16"),
    "s24le": (1, 3, "PCM_24"),
    "s32le": (1, 4, "PCM_32"),
    "f32le": (3, 4, "FLOAT"),
    "f64le": (3, 8, "DOUBLE"),
    LOW_24: (1, 4, ""),
}
WAMD_TIMESTAMP, WAMD_EXPANSION = 0x05, 0x0F
_COMPRESSIONS = {2: "ADPCM", 6: "ALAW", 7: "ULAW", 17: "ADPCM", 85: "MP3"}
_CHUNK_NAME = re.compile(rb"[A-Za-z_][A-Za-z0-9_ ]{3}")
_KEPT = (b"fmt ", b"ds64", b"guan", b"LIST", b"bext", b"wamd")


@dataclass(frozen=True)
class Layout:
    rate: float
    channels: int
    encoding: str

    @property
    def frame_bytes(self) -> int:
        return self.channels * ENCODINGS[self.encoding][1]

    def decode(self, raw: bytes | memoryview) -> Array:
        """The whole frames in `raw`: int16 if they have 16 bits, otherwise float32."""
        count = len(raw) // self.frame_bytes * self.channels
        if self.encoding == "s16le":
            samples: Array = np.frombuffer(raw, "<i2", count)
        elif self.encoding == LOW_24:
            samples = (np.frombuffer(raw, "<i4", count) << 8).astype(np.float32) / 2**31
        else:
            import soundfile

            form = {"format": "RAW", "subtype": ENCODINGS[self.encoding][2], "endian": "LITTLE"}
            samples, _ = soundfile.read(
                io.BytesIO(raw), count, dtype="float32", samplerate=1, channels=1, **form
            )
        return samples.reshape(-1, self.channels)


@dataclass
class WavHeader:
    """The chunks of a WAV file that matter here. Sizes are in bytes."""

    chunks: dict[bytes, bytes] = field(default_factory=dict)
    file_size: int = 0
    data_at: int = 0
    claimed: int = 0
    held: int = 0

    @property
    def layout(self) -> Layout:
        """Raises ValueError if the samples are compressed or their format is not stated."""
        form = self.chunks.get(b"fmt ", b"").ljust(26, b"\0")
        tag, channels, rate, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", form)
        if not (channels and rate and self.data_at):
            raise ValueError("its header is damaged")
        if (tag, bits, frame_bytes) == (1, 24, 4 * channels):
            return Layout(rate, channels, LOW_24)
        if tag == EXTENSIBLE:
            (tag,) = struct.unpack_from("<H", form, 24)
        for encoding, (its_tag, width, _) in ENCODINGS.items():
            if (tag, frame_bytes) == (its_tag, width * channels):
                return Layout(rate, channels, encoding)
        raise ValueError(f"it is compressed as {_COMPRESSIONS.get(tag, f'format {tag}')}")

    @property
    def guano(self) -> dict[str, str]:
        """GUANO's fields, and the same facts from Wildlife Acoustics' older block."""
        fields, rest = {}, self.chunks.get(b"wamd", b"")
        while len(rest) >= 6:
            key, size = struct.unpack_from("<HI", rest)
            value, rest = rest[6 : 6 + size], rest[6 + size :]
            if key == WAMD_TIMESTAMP:
                fields["Timestamp"] = _text(value).strip("\0")
            elif key == WAMD_EXPANSION:
                fields["TE"] = str(int.from_bytes(value[:2], "little"))
        lines = (line.partition(":") for line in _text(self.chunks.get(b"guan", b"")).split("\n"))
        return fields | {key.strip(): value.strip(" \t\r\0") for key, _, value in lines}

    @property
    def comment(self) -> str:
        return _text(self.chunks.get(b"LIST", b""))

    @property
    def origination(self) -> str:
        """A Broadcast WAV's date and time."""
        return _text(self.chunks.get(b"bext", b"")[320:338])

    @property
    def is_triggered(self) -> bool:
        """Whether an AudioMoth may have left its silences out."""
        return "AudioMoth" in self.comment and bool(
            re.search("(?i)threshold|trigger", self.comment)
        )


def _text(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def read_opening(stream: BinaryIO, magic: bytes) -> WavHeader | None:
    """Read on from the first four bytes up to the samples. None if this is not WAV."""
    if magic not in MAGIC or (lead := stream.read(8))[4:] != b"WAVE":
        return None
    header = WavHeader(file_size=int.from_bytes(lead[:4], "little") + 8)
    _walk(stream, header, 12)
    if header.claimed == 0xFFFFFFFF and len(sizes := header.chunks.get(b"ds64", b"")) >= 16:
        size, header.claimed = struct.unpack_from("<QQ", sizes)
        header.file_size = size + 8
    return header


def read_header(file: BinaryIO) -> WavHeader | None:
    """The chunks before and after a file's samples. None if it is not a WAV file."""
    header = read_opening(file, file.read(4))
    if header and header.data_at:
        end = file.seek(0, os.SEEK_END)
        header.held = rest = end - header.data_at
        # The claimed size holds if the file's end or another chunk follows it.
        after = header.data_at + header.claimed
        following = _chunk_at(file, (after + header.claimed % 2, after), end) if after < end else 0
        if following or 0 <= rest - header.claimed < 8:
            header.held = header.claimed
        if following:
            _walk(file, header, file.seek(following))
    return header


def _walk(stream: BinaryIO, header: WavHeader, position: int) -> None:
    """Keep the chunks from here up to the samples, or after them up to the end."""
    size = 0
    for _ in range(MAX_CHUNKS):
        lead = stream.read(8)
        # A pad byte follows a chunk of odd size, but some writers omit it.
        if size % 2 and (lead[1:5] in (b"data", *_KEPT) or not _CHUNK_NAME.match(lead)):
            lead, position = lead[1:] + stream.read(1), position + 1
        if len(lead) < 8:
            return
        name, size = struct.unpack("<4sI", lead)
        if name == b"data" and not header.data_at:
            header.data_at, header.claimed = position + 8, size
            return
        content = stream.read(min(size, MAX_METADATA_BYTES) if name in _KEPT else 0)
        if content:
            header.chunks[name] = header.chunks.get(name, b"") + content
        position += 8 + size
        if stream.seekable():
            stream.seek(size - len(content), os.SEEK_CUR)
        elif position > MAX_PIPED_HEADER_BYTES:
            return
        else:
            stream.read(size - len(content))


def _chunk_at(file: BinaryIO, places: tuple[int, ...], end: int) -> int:
    """The first of these places at which a chunk begins, or 0."""
    for at in places:
        file.seek(at)
        lead = file.read(8)
        fits = at + 8 + int.from_bytes(lead[4:], "little") <= end
        if lead.startswith((b"ID3", b"TAG", *_KEPT)) or (fits and _CHUNK_NAME.match(lead)):
            return at
    return 0
