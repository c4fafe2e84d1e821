"""MP3, M4A and damaged files of other formats, which FFmpeg decodes from the start."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import av
from av.audio.stream import AudioStream
from av.container import InputContainer

from features.arrays import Array
from stream_app.errors import InputError
from stream_app.recordings.audio import SILENCED, between, block_frames, length_notes, lost_time

# Not the playlist formats, through which a file could make FFmpeg open other files or the network.
CONTAINERS = "mp3,mov,aac,flac,ogg,wav,w64,aiff,caf,au,wv,matroska,asf"
LENGTH_TOLERANCE_S = 0.25
MIN_HOLE_S = 0.1  # time stamps wobble
MAX_HOLE_S = 600


class Decoded(NamedTuple):
    """A frame, the hole that time stamps show before it, and whether damage came just before."""

    frame: av.AudioFrame
    hole_s: float
    after_damage: bool


def decode_packets(packets: Iterable[av.Packet[AudioStream]]) -> Iterator[Decoded]:
    """Decode the packets of one audio stream, from a file or the network, past any damage."""
    expected_s, begun, damaged = None, False, False
    for packet in packets:
        try:
            frames = packet.decode()
        except av.FFmpegError:
            damaged = begun
            continue
        for frame in frames:
            time_s = frame.time
            hole_s = 0 if time_s is None or expected_s is None else time_s - expected_s
            expected_s = None if time_s is None else time_s + frame.samples / frame.rate
            yield Decoded(frame, hole_s, damaged)
            begun, damaged = True, False


class FfmpegDecoder:
    seekable = False

    def __init__(self, path: Path) -> None:
        self._path = path
        self.notes: list[str] = []
        with self._open() as container:
            codec = container.streams.audio[0].codec_context
            if not codec or not codec.sample_rate or not codec.layout.nb_channels:
                raise self._unreadable()
            self.rate: int = codec.sample_rate
            self.channels: int = codec.layout.nb_channels
            self.frames = round((container.duration or 0) / av.time_base * self.rate)
            self._layout = codec.layout.name
            self._format = "s16" if codec.format and codec.format.name == "s16" else "flt"
            self._length_stated = container.format.name not in ("mp3", "aac") or self._has_index()

    def read(self, first: int, stop: int | None) -> Iterator[Array]:
        return between(self._blocks(), first, stop)

    def _has_index(self) -> bool:
        """Whether an MP3 states its length; otherwise FFmpeg guesses it from the bit rate."""
        with self._path.open("rb") as file:
            if (tag := file.read(10)).startswith(b"ID3"):  # its size is in base 128
                file.seek(sum(digit << 7 * power for power, digit in enumerate(tag[:5:-1])))
            head = file.read(2**12)
        return any(name in head for name in (b"Xing\0", b"Info\0", b"VBRI\0"))

    def _unreadable(self) -> InputError:
        return InputError(f"{self._path}: not audio in a known format, or damaged beyond reading")

    @contextmanager
    def _open(self) -> Iterator[InputContainer]:
        options = {"format_whitelist": CONTAINERS, "protocol_whitelist": "file"}
        name = f"file:{self._path}"
        try:
            with av.open(name, container_options=options) as container:
                if not container.streams.audio:
                    raise self._unreadable()
                yield container
        except av.FFmpegError:
            raise self._unreadable() from None

    def _blocks(self) -> Iterator[Array]:
        frames = 0
        with self._open() as container:
            for frame in self._regroup(self._decode(container)):
                frames += frame.samples
                yield frame.to_ndarray().reshape(-1, self.channels)
        if not frames:
            raise self._unreadable()
        if self._length_stated and self.frames - frames > LENGTH_TOLERANCE_S * self.rate:
            self.notes += length_notes(frames / self.rate, self.frames / self.rate)

    def _regroup(self, frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
        """Join the codec's small frames into interleaved blocks."""
        size = block_frames(self.channels)
        joiner = av.AudioResampler(self._format, self._layout, self.rate, size)
        for frame in frames:
            try:
                yield from joiner.resample(frame)
            except ValueError:  # the rate or the channels changed, as in files joined end to end
                yield from joiner.resample(None)
                joiner = av.AudioResampler(self._format, self._layout, self.rate, size)
                yield from joiner.resample(frame)
        yield from joiner.resample(None)

    def _decode(self, container: InputContainer) -> Iterator[av.AudioFrame]:
        """Yield frames, with silence for lost ones so that later times stay right."""
        packets = container.demux(container.streams.audio[0])
        for frame, hole_s, after_damage in decode_packets(packets):
            if after_damage or hole_s > MIN_HOLE_S:
                # An MP3 has no time stamps to show how much is missing.
                self.notes.append(SILENCED if hole_s > MIN_HOLE_S else lost_time())
                yield from _silence(frame, min(hole_s, MAX_HOLE_S))
            yield frame


def _silence(like: av.AudioFrame, seconds: float) -> Iterator[av.AudioFrame]:
    missing, step = round(seconds * like.rate), 2**14
    for start in range(0, missing, step):
        silence = av.AudioFrame(like.format, like.layout, min(step, missing - start))
        silence.rate, silence.time_base = like.rate, like.time_base
        for plane in silence.planes:
            plane.update(bytes(plane.buffer_size))
        yield silence
