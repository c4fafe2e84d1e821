"""Following a folder while a recorder writes into it."""

import hashlib
import math
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from stream_app.capture.delivered import Ledger, Sent
from stream_app.capture.feed import Feed
from stream_app.capture.playback import (
    Version,
    file_run,
    open_recording,
    send_recording,
    version_of,
)
from stream_app.errors import InputError, StridulaError
from stream_app.model.inputs import Readings
from stream_app.recordings.riff import read_header
from stream_app.recordings.sensors import is_sensor_table
from stream_app.recordings.sources import Source, is_audio, is_table, walk

ABANDONED_S = 300.0  # a file that looks unfinished and rests this long lost its recorder
RETRY_S = 30.0


class Watcher:
    """Finds the recordings in a folder that have come to rest."""

    def __init__(self, folder: Path, settle_s: float) -> None:
        self._folder = folder
        self._settle_s = settle_s
        self._seen: dict[Path, tuple[Version, float]] = {}  # with when it was first seen so
        self._handled: dict[Path, Version] = {}

    def scan(self, now: float) -> list[tuple[Path, Version]]:
        """The finished files that are new or changed since `handled`, oldest first."""
        before, self._seen = self._seen, {}
        for path, version in self._versions():
            earlier = before.get(path)
            self._seen[path] = earlier if earlier and earlier[0] == version else (version, now)
        self._handled = {path: v for path, v in self._handled.items() if path in self._seen}
        # Beside audio, a table is the recorder's log or summary.
        is_wanted = is_audio if any(map(is_audio, self._seen)) else is_sensor_table
        ready = [
            (path, version)
            for path, (version, since) in self._seen.items()
            if self._handled.get(path) != version
            and now - since >= self._settle_s
            and is_wanted(path)
            and (now - since >= ABANDONED_S or _looks_finished(path))
        ]
        return sorted(ready, key=lambda found: (found[1].modified_ns, found[0]))

    def handled(self, path: Path, version: Version) -> None:
        self._handled[path] = version

    def _versions(self) -> Iterator[tuple[Path, Version]]:
        for path in walk(self._folder):
            if is_audio(path) or is_table(path):
                with suppress(OSError):  # it may have been renamed since it was listed
                    yield path, version_of(path)


def _looks_finished(path: Path) -> bool:
    """False if the file itself shows that its writer has more to add."""
    try:
        with path.open("rb") as file:
            head = file.read(26)
            if is_table(path):
                file.seek(-1, os.SEEK_END)
                return file.read(1) in b"\r\n\0"
            if head.startswith(b"fLaC"):  # its count of frames is 0 until it is closed
                return int.from_bytes(head[21:26]) % 2**36 > 0
            file.seek(0)
            wav = read_header(file)
    except OSError:
        return False
    return 0 < wav.held == wav.claimed if wav else len(head) > 12


def follow_folder(feed: Feed) -> None:
    folder = Path(feed.settings.source)
    watcher = Watcher(folder, feed.settings.settle)
    with closing(Ledger(_ledger_path(feed))) as ledger:
        while True:
            started = time.monotonic()
            ready = watcher.scan(started)
            # However many files there are, looking takes a tenth of the time at most.
            pause = max(min(1.0, feed.settings.settle / 2), 9 * (time.monotonic() - started))
            for path, version in ready:
                if feed.stop.is_set():
                    return
                try:
                    if not _deliver(feed, ledger, path, version):
                        pause = RETRY_S
                        break
                except (InputError, OSError) as error:
                    feed.fail(error)
                watcher.handled(path, version)
            if feed.stop.wait(pause):
                return


def _ledger_path(feed: Feed) -> Path:
    """By default each destination has a ledger of its own, so a trial does not use files up."""
    if feed.settings.state:
        return Path(feed.settings.state)
    digest = hashlib.sha256(f"{feed.destination} {feed.stream}".encode()).hexdigest()[:12]
    return Path(feed.settings.source) / f".stridula-sent-{digest}.db"


def _deliver(feed: Feed, ledger: Ledger, path: Path, version: Version) -> bool:
    """Send what the sink does not yet have of a file, and say whether it took all of that."""
    name = path.relative_to(feed.settings.source)
    sent = ledger.get(name)
    if (sent and sent[:2] == version) or not path.exists() or version_of(path) != version:
        return True  # a file that has changed again comes up in a later scan
    recording = open_recording(feed, path)
    if sent and _checksum(recording, sent.frames) == sent.crc:
        run, first = sent.run, sent.frames
    else:
        # The same file gives the same run, so results of a second attempt count as repeats.
        run, first = file_run(name, version.text), 0
    lost = feed.sink.lost.copy()
    frames = send_recording(feed, recording, run, first)
    for stream in feed.streams:
        feed.sink.flush(stream, patience_s=math.inf)
        if feed.sink.lost[stream] > lost[stream]:
            return False
    sent = Sent(*version, run, frames, _checksum(recording, frames))
    try:
        ledger.put(name, sent)
    except StridulaError as error:  # a full disk may yet be cleared
        feed.warn(str(error))
        return False
    feed.trouble = None
    return True


def _checksum(recording: Source, frames: int) -> int:
    """Tells a file that was touched or has grown from another that took its name."""
    if isinstance(recording, Readings):
        arrays = iter([recording.times[:frames], recording.values[:frames]])
    else:
        arrays = recording.blocks(0, frames)
    crc = 0
    for array in arrays:
        crc = zlib.crc32(np.ascontiguousarray(array).data, crc)
    return crc
