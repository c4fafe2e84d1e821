"""WAV or raw PCM on standard input."""

import io
import math
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO

import soundfile
from msgspec.structs import replace

from stream_app.capture.blocks import LIVE_CHUNK_S, MOST_CHUNK_BYTES, Block, read_ahead
from stream_app.capture.feed import Feed
from stream_app.capture.live import WARM_UP_S, send_live
from stream_app.capture.playback import send_blocks
from stream_app.capture.settings import SourceSettings
from stream_app.errors import InputError

RECORDING_AHEAD_S = 10.0  # no live source gives this much audio in its first second
MAX_HEADER_BYTES = 16 * 2**20
_WAV_MAGIC = (b"RIFF", b"RF64")
_SUBTYPES = {"u8": "PCM_U8", "s16le": "PCM_16", "s24le": "PCM_24", "s32le": "PCM_32"}
_SUBTYPES |= {"f32le": "FLOAT", "f64le": "DOUBLE"}
_WIDTHS = {"PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}


@dataclass(frozen=True)
class Layout:
    rate: float
    channels: int
    subtype: str


def send_pipe(feed: Feed) -> None:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("nothing is piped in: try `arecord -f cd | stridula send - ...`")
    # Not sys.stdin's own buffer: Python aborts at exit if a thread is still reading that.
    pipe = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
    head, blocks, outruns_clock = read_ahead(
        read_pipe(pipe, feed.settings), WARM_UP_S, RECORDING_AHEAD_S
    )
    if not head:
        raise InputError("standard input ended before any audio came")
    if not feed.settings.live and (outruns_clock or feed.settings.speed is not None):
        send_blocks(feed, chain(head, blocks))
    else:
        send_live(feed, chain(head, blocks))


def read_pipe(pipe: BinaryIO, settings: SourceSettings) -> Iterator[Block]:
    """Raw samples, one WAV file, or several one after another."""
    lead = pipe.read(4)
    if lead not in _WAV_MAGIC:
        if lead and settings.rate is None:
            raise InputError(
                "standard input is not WAV: for raw PCM give --rate, and --channels and "
                "--encoding unless it is mono s16le"
            )
        subtype = _SUBTYPES[settings.encoding or "s16le"]
        layout = Layout(settings.rate or 1, settings.channels or 1, subtype)
    while lead in _WAV_MAGIC:
        layout, data_bytes, trailer_bytes = _read_wav_header(pipe, lead)
        for number, block in enumerate(_samples(pipe, layout, data_bytes)):
            yield block if number else replace(block, after_loss=True)
        pipe.read(trailer_bytes)
        lead = pipe.read(4)
    # A writer cannot go back in a pipe to mend its header, so audio may go on past its size.
    yield from _samples(pipe, layout, math.inf, lead)


def _read_wav_header(pipe: BinaryIO, magic: bytes) -> tuple[Layout, int, int]:
    """Read up to the samples. Gives their layout, their size, and the size of what follows."""
    head = bytearray(magic + pipe.read(8))
    try:
        while True:
            head += (lead := pipe.read(8))
            name, size = struct.unpack("<4sI", lead)
            if name == b"data" or len(head) + size > MAX_HEADER_BYTES:
                break
            head += pipe.read(size + size % 2)
        with soundfile.SoundFile(io.BytesIO(head)) as sound:
            layout = Layout(sound.samplerate, sound.channels, sound.subtype)
    except struct.error, soundfile.LibsndfileError:
        raise InputError("standard input begins like WAV, but its header is damaged") from None
    if layout.subtype not in _WIDTHS:
        raise InputError(f"standard input is WAV compressed as {layout.subtype}: pipe it as PCM")
    (riff_size,) = struct.unpack_from("<I", head, 4)
    if magic == b"RF64":
        riff_size, size = struct.unpack_from("<QQ", head, 20)
    trailer = riff_size + 8 - len(head) - size
    if size and 0 <= trailer <= MAX_HEADER_BYTES and size % _frame_bytes(layout) == 0:
        return layout, size, trailer
    return layout, 0, 0


def _frame_bytes(layout: Layout) -> int:
    return layout.channels * _WIDTHS[layout.subtype]


def _samples(pipe: BinaryIO, layout: Layout, size: float, raw: bytes = b"") -> Iterator[Block]:
    frame_bytes = _frame_bytes(layout)
    step = frame_bytes * max(
        4, min(round(layout.rate * LIVE_CHUNK_S), MOST_CHUNK_BYTES // frame_bytes)
    )
    while len(raw := raw + pipe.read(int(min(step - len(raw), size)))) >= frame_bytes:
        samples, _ = soundfile.read(
            io.BytesIO(raw),
            dtype="int16" if layout.subtype == "PCM_16" else "float32",
            always_2d=True,
            format="RAW",
            subtype=layout.subtype,
            endian="LITTLE",
            samplerate=1,
            channels=layout.channels,
        )
        yield Block(samples, layout.rate)
        size, raw = size - len(raw), b""
