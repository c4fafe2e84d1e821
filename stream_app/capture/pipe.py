"""WAV or raw PCM on standard input."""

import math
import sys
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from msgspec.structs import replace

from stream_app.capture.blocks import LIVE_CHUNK_S, MOST_CHUNK_BYTES, Block, read_ahead
from stream_app.capture.feed import Feed
from stream_app.capture.live import WARM_UP_S, send_live
from stream_app.capture.playback import send_blocks
from stream_app.capture.settings import SourceSettings
from stream_app.errors import InputError
from stream_app.recordings.riff import MAGIC, MAX_PIPED_HEADER_BYTES, Layout, read_opening

RECORDING_AHEAD_S = 10.0  # no live source gives this much audio in its first second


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
    if lead not in MAGIC:
        if lead and settings.rate is None:
            raise InputError(
                "standard input is not WAV: for raw PCM give --rate, and --channels and "
                "--encoding unless it is mono s16le"
            )
        layout = Layout(settings.rate or 1, settings.channels or 1, settings.encoding or "s16le")
    while lead in MAGIC:
        layout, data_bytes, trailer_bytes = _read_wav_header(pipe, lead)
        for number, block in enumerate(_samples(pipe, layout, data_bytes)):
            yield block if number else replace(block, after_loss=True)
        pipe.read(trailer_bytes)
        lead = pipe.read(4)
    # A writer cannot go back in a pipe to mend its header, so audio may go on past its size.
    yield from _samples(pipe, layout, math.inf, lead)


def _read_wav_header(pipe: BinaryIO, magic: bytes) -> tuple[Layout, int, int]:
    """Read up to the samples. Gives their layout, their size, and the size of what follows."""
    if not (header := read_opening(pipe, magic)):
        raise InputError("standard input begins like WAV, but its header is damaged")
    try:
        layout, size = header.layout, header.claimed
    except ValueError as error:
        raise InputError(f"standard input begins like WAV, but {error}: pipe PCM") from None
    if header.is_triggered or header.guano.get("TE", "1") not in ("1", "1.0"):
        raise InputError("standard input is a triggered or time-expanded file: give its path")
    trailer = header.file_size - header.data_at - size
    if size and 0 <= trailer <= MAX_PIPED_HEADER_BYTES and size % layout.frame_bytes == 0:
        return layout, size, trailer
    return layout, 0, 0


def _samples(pipe: BinaryIO, layout: Layout, size: float, raw: bytes = b"") -> Iterator[Block]:
    frame_bytes = layout.frame_bytes
    step = frame_bytes * max(
        4, min(round(layout.rate * LIVE_CHUNK_S), MOST_CHUNK_BYTES // frame_bytes)
    )
    while len(raw := raw + pipe.read(int(min(step - len(raw), size)))) >= frame_bytes:
        yield Block(layout.decode(raw), layout.rate)
        size, raw = size - len(raw), b""
