"""RTSP cameras and HTTP streams, through FFmpeg."""

import errno
import io
import math
import re
import ssl
import time
import warnings
import zlib
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any
from urllib.parse import urljoin, urlsplit

import av
import certifi
import numpy as np
from av.container import InputContainer

from features.arrays import Array
from stream_app.capture.blocks import Block, read_ahead
from stream_app.capture.feed import Feed
from stream_app.capture.live import LONGEST_BURST_S, WARM_UP_S, SourceError, keep_open, send_live
from stream_app.capture.playback import send_blocks
from stream_app.recordings.ffmpeg import decode_packets

LOSS_S = 0.2  # timestamps that jump by less are a camera's jitter
LARGEST_DOWNLOAD = 2**31 - 2**16  # live servers that must state a length claim 2 GiB or more
LARGEST_SEGMENT = 64 * 2**20
_RECENT_PACKETS = 2**13  # minutes of AAC, and so more than the end of a live playlist
_OPENING_BLOCKS = 2**21  # half a day
_OPTIONS = {
    "protocol_whitelist": "http,https,httpproxy,tcp,tls,udp,rtp,crypto",  # never a local file
    "analyzeduration": "500000",
    "tls_verify": "1",
}
_UNTRUSTED = "no secure connection: if its certificate is your own, name it in SSL_CERT_FILE"
_RTSP_OPTIONS = {"rtsp_flags": "prefer_tcp", "allowed_media_types": "audio"}


class _Download(Exception):
    """The URL names a file that states its length."""


class _AllHeard(Exception):
    """The URL gave just what it gave before, so it is a file that does not."""


def send_url(feed: Feed) -> None:
    link = _Link(feed)
    try:
        keep_open(feed, link.listen, link.send)
    except _AllHeard:
        feed.trouble, feed.is_live = None, False
    except _Download:
        with _open(feed.settings.source, feed.settings.watchdog) as container:
            send_blocks(feed, _blocks(container, math.inf))


class _Link:
    """Remembers what a URL has given, so that opening it again repeats nothing."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._may_be_file = False
        self._opening = array("I")  # a checksum of each block, from the start of a connection
        self._recent: deque[tuple[int | None, int]] = deque(maxlen=_RECENT_PACKETS)

    def listen(self) -> Iterator[Block]:
        settings, is_first = self._feed.settings, not self._feed.seconds
        with _open(settings.source, settings.watchdog) as container:
            kind = container.format.name
            self._may_be_file = kind not in ("hls", "rtsp") and not settings.live
            is_whole = kind == "hls" and container.duration is not None and not settings.live
            if is_whole and not is_first:
                raise SourceError("the broadcast has ended")
            is_sized = self._may_be_file and 0 < (container.size or 0) < LARGEST_DOWNLOAD
            if is_first and (is_whole or is_sized):
                raise _Download
            blocks = _blocks(container, settings.watchdog, self._recent if kind == "hls" else None)
            yield from self._unheard(blocks) if self._may_be_file else blocks

    def send(self, feed: Feed, blocks: Iterator[Block]) -> None:
        """What is all there at once is a recording, with no date."""
        head, rest, is_early = read_ahead(blocks, WARM_UP_S, LONGEST_BURST_S)
        (send_blocks if is_early and self._may_be_file else send_live)(feed, chain(head, rest))

    def _unheard(self, blocks: Iterable[Block]) -> Iterator[Block]:
        opening, count, is_new, has_sound = self._opening, 0, False, False
        try:
            for count, block in enumerate(blocks, 1):
                checksum = zlib.crc32(block.samples.tobytes())
                if not is_new and count <= len(opening) and opening[count - 1] == checksum:
                    has_sound |= bool(np.ptp(block.samples))  # a muted stream repeats itself too
                    continue
                is_new = True
                if count <= _OPENING_BLOCKS:
                    opening[count - 1 :] = array("I", [checksum])
                yield block
        finally:  # to FFmpeg, a body that ends with its connection is an error
            if has_sound and not is_new and count == len(opening):
                raise _AllHeard


@contextmanager
def _open(url: str, watchdog_s: float) -> Iterator[InputContainer]:
    """FFmpeg's errors quote the URL, password and all, so only their cause is passed on."""
    scheme, _, rest = url.strip().partition(":")
    scheme, trusted = scheme.lower(), ssl.get_default_verify_paths().cafile or certifi.where()
    options = _OPTIONS | {"ca_file": trusted} | (_RTSP_OPTIONS if "rtsp" in scheme else {})
    fetch, is_handshake = None, scheme.endswith("s")
    if scheme == "https" and urlsplit(url).path.lower().endswith(".m3u8"):
        options["http_persistent"], fetch = "0", partial(_fetch, trusted, watchdog_s)
    # A plain URL has no use for the TLS options until it redirects to a secure one.
    warnings.filterwarnings("ignore", r".*\{('(tls_verify|ca_file)': '[^']*',? ?)+\}")
    try:
        with av.open(
            f"{scheme}:{rest}", container_options=options, timeout=watchdog_s, io_open=fetch
        ) as container:
            if not container.streams.audio or not container.streams.audio[0].codec_context:
                raise SourceError("it has no audio in a known format")
            is_handshake = False
            yield container
    except av.ExitError:
        raise _silence(watchdog_s) from None
    except av.FFmpegError as error:
        is_handshake &= error.errno == errno.EIO
        raise SourceError(_UNTRUSTED if is_handshake else error.strerror) from None


def _fetch(trusted: str, timeout_s: float, url: str, _flags: int, options: Any) -> io.BytesIO:
    """A playlist or segment of HLS, for which FFmpeg itself would forget whom to trust."""
    import requests

    span = f"bytes={options.get('offset', 0)}-{int(options.get('end_offset', 0)) - 1}"
    headers = {"Range": span} if "end_offset" in options else {}
    try:
        with requests.get(
            url, headers=headers, verify=trusted, timeout=timeout_s, stream=True
        ) as answer:
            answer.raise_for_status()
            content = b"".join(islice(answer.iter_content(2**14), LARGEST_SEGMENT // 2**14))
    except requests.exceptions.SSLError:
        raise SourceError(_UNTRUSTED) from None
    except requests.RequestException as error:
        cause = getattr(error.response, "status_code", type(error).__name__)
        raise SourceError(f"the playlist or a segment cannot be had ({cause})") from None
    if answer.history and content.startswith(b"#EXTM3U"):  # FFmpeg knows nothing of the redirect
        content = re.sub(rb"(?m)^[^#\s].*", lambda m: urljoin(answer.url.encode(), m[0]), content)
    return io.BytesIO(content)


def _blocks(
    container: InputContainer,
    watchdog_s: float,
    recent: deque[tuple[int | None, int]] | None = None,
) -> Iterator[Block]:
    """The first audio track, from the first packet that is not among the `recent` ones."""
    audio, heard_at = container.streams.audio[0], time.monotonic()

    def packets() -> Iterator[Any]:
        known = set(recent or ())
        # All streams are read, so that the watchdog also sees a camera that sends only pictures.
        for packet in container.demux():
            if packet.stream is audio:
                mark = packet.pts, zlib.crc32(bytes(packet))
                if mark not in known:
                    known.clear()
                    if recent is not None and packet.size:
                        recent.append(mark)
                    yield packet
            if time.monotonic() - heard_at > watchdog_s:
                raise _silence(watchdog_s)

    for frame, hole_s, after_damage in decode_packets(packets()):
        yield Block(_interleaved(frame), frame.rate, after_damage or hole_s > LOSS_S)
        heard_at = time.monotonic()


def _interleaved(frame: av.AudioFrame) -> Array:
    if frame.format.packed.name not in ("s16", "flt"):
        (frame,) = av.AudioResampler("flt").resample(frame)
    planes = frame.to_ndarray()
    return planes.T if frame.format.is_planar else planes.reshape(frame.samples, -1)


def _silence(watchdog_s: float) -> SourceError:
    return SourceError(f"no audio for {watchdog_s:g} s")
