"""Cutting the clips of one recording's detections."""

import os
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np

from features.arrays import Array
from stream_app.batch.orders import Event, printable
from stream_app.recordings.audio import AudioFile
from stream_app.recordings.clips import origin_of, safe_name, write_clip


def write_clips(audio: AudioFile, events: list[Event], folder: Path, context_s: float) -> None:
    """One WAV for each event, in the folder of its class, at the recording's own rate."""
    source = os.path.realpath(audio.path)
    prefix = f"{safe_name(printable(audio.path.stem))}_{origin_of(source)[:8]}"
    reader = ForwardReader(audio)
    for event in sorted(events, key=lambda event: event.start_s):
        first = max(0, round((event.start_s - context_s) * audio.rate))
        samples = reader.read(first, round((event.end_s + context_s) * audio.rate))
        channel = f"_ch{event.channel}" if event.channel else ""
        name = f"{prefix}{channel}_{event.start_s:09.3f}s_{event.confidence:.2f}.wav"
        start = audio.start and audio.start + timedelta(seconds=first / audio.rate)
        path = folder / safe_name(event.label) / name
        write_clip(path, samples, audio.rate, source=source, start=start)


class ForwardReader:
    """Reads stretches in order of their start, decoding a file that cannot seek only once."""

    def __init__(self, audio: AudioFile) -> None:
        self._audio = audio
        self._blocks: Iterator[Array] = audio.blocks()
        self._held: list[tuple[int, Array]] = []
        self._position = 0

    def read(self, first: int, stop: int) -> Array:
        nothing = [np.zeros((0, self._audio.channels), np.int16)]
        if self._audio.seekable:
            return np.concatenate(list(self._audio.blocks(first, stop)) or nothing)
        self._held = [(at, block) for at, block in self._held if at + len(block) > first]
        while self._position < stop and (block := next(self._blocks, None)) is not None:
            if self._position + len(block) > first:
                self._held.append((self._position, block))
            self._position += len(block)
        return np.concatenate(
            [block[max(0, first - at) : max(0, stop - at)] for at, block in self._held] or nothing
        )
