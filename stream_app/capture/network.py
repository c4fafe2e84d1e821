"""RTSP cameras and HTTP streams, through FFmpeg."""

import math
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager

import av
import certifi
from av.container import InputContainer

from features.arrays import Array
from stream_app.capture.blocks import Block
from stream_app.capture.feed import Feed
from stream_app.capture.live import SourceError, keep_open
from stream_app.capture.playback import send_blocks
from stream_app.recordings.ffmpeg import ANY_TAGS

LOSS_S = 0.2  # timestamps that jump by less are a camera's jitter
LARGEST_DOWNLOAD = 2**31 - 2**16  # live servers that must state a length claim 2 GiB or more
_OPTIONS = {
    "protocol_whitelist": "http,https,httpproxy,tcp,tls,udp,rtp,crypto",  # never a local file
    "rtsp_flags": "prefer_tcp",
    "allowed_media_types": "audio",
    "analyzeduration": "500000",
    "tls_verify": "1",
}


class _Download(Exception):
    """The URL names a file, and not a live stream."""


def send_url(feed: Feed) -> None:
    url, watchdog_s = feed.settings.source, feed.settings.watchdog

    def listen() -> Iterator[Block]:
        with _open(url, watchdog_s) as container:
            if 0 < (container.size or 0) < LARGEST_DOWNLOAD and not feed.settings.live:
                raise _Download
            yield from _decode(container, watchdog_s)

    def download() -> Iterator[Block]:
        with _open(url, watchdog_s) as container:
            yield from _decode(container, math.inf)

    try:
        keep_open(feed, listen)
    except _Download:
        send_blocks(feed, download())


@contextmanager
def _open(url: str, watchdog_s: float) -> Iterator[InputContainer]:
    """FFmpeg's errors quote the URL, password and all, so only their cause is passed on."""
    options = _OPTIONS | {"ca_file": ssl.get_default_verify_paths().cafile or certifi.where()}
    scheme, _, rest = url.strip().partition(":")
    try:
        with av.open(
            f"{scheme.lower()}:{rest}",
            container_options=options,
            timeout=watchdog_s,
            **ANY_TAGS,
        ) as container:
            if not container.streams.audio or not container.streams.audio[0].codec_context:
                raise SourceError("it has no audio in a known format")
            yield container
    except av.ExitError:
        raise _silence(watchdog_s) from None
    except av.FFmpegError as error:
        raise SourceError(error.strerror) from None


def _decode(container: InputContainer, watchdog_s: float) -> Iterator[Block]:
    audio = container.streams.audio[0]
    heard_at, expected, lost = time.monotonic(), None, False
    # All streams are read, so that the watchdog also sees a camera that sends only pictures.
    for packet in container.demux():
        try:
            frames = packet.decode() if packet.stream is audio else []
        except av.InvalidDataError:
            frames, lost = [], True
        for frame in frames:
            assert isinstance(frame, av.AudioFrame)
            if frame.time is not None:
                lost |= expected is not None and frame.time - expected > LOSS_S
                expected = frame.time + frame.samples / frame.rate
            yield Block(_interleaved(frame), frame.rate, lost)
            heard_at, lost = time.monotonic(), False
        if time.monotonic() - heard_at > watchdog_s:
            raise _silence(watchdog_s)


def _interleaved(frame: av.AudioFrame) -> Array:
    if frame.format.packed.name not in ("s16", "flt"):
        (frame,) = av.AudioResampler("flt").resample(frame)
    planes = frame.to_ndarray()
    return planes.T if frame.format.is_planar else planes.reshape(frame.samples, -1)


def _silence(watchdog_s: float) -> SourceError:
    return SourceError(f"no audio for {watchdog_s:g} s")
