"""The page on what `classify` or `find` wrote: samples come from the recordings."""

import os
import warnings
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Unpack

import numpy as np

from stream_app.dashboard.hub import Hub
from stream_app.dashboard.server import PageOptions, serve_page
from stream_app.errors import InputError
from stream_app.history.hits import are_stored, store_hits
from stream_app.model.inputs import Chunk, Position, Readings, Samples
from stream_app.model.results import Detection, Record
from stream_app.recordings.hit_tables import FROM_FIRST_READING, read_hits
from stream_app.recordings.sources import RESULTS_INFIX, find_recordings, open_source, walk

MAX_CLIP_SAMPLES = 2**24  # a result may span a whole night; this is six minutes of one channel


class Recordings:
    """Finds each recording where the results say, or among the `places` that the user gives.

    An Audacity file names no recording. It is of the one with its own name, whatever the suffix.
    """

    def __init__(self, results: Path, places: Sequence[Path], channel: int | None) -> None:
        self._home = results if results.is_dir() else results.parent
        self._places, self._channel = places, channel

    def locate(self, written: str) -> Path:
        path = Path(written.replace("\\", "/"))
        if not self._places:
            for folder in (Path(), self._home, *self._home.parents):
                if (folder / path).is_file():
                    return folder / path
        if written.endswith(".*") and len(self._places) == 1 and self._places[0].is_file():
            return self._places[0]
        # Cards often hold the same names, so as much of the path as possible has to agree.
        alike = self._by_name.get(path.name, []) if self._places or path.suffix == ".*" else []
        for count, part in enumerate(reversed(path.parts[:-1]), 2):
            closer = [file for file in alike if file.parts[-count:][0] == part]
            if not closer:
                break
            alike = closer
        if len(alike) > 1:
            raise InputError(f"{written}: could be {alike[0]} or {alike[1]}; see --recordings")
        if not alike:
            raise InputError(f"{written}: not found; say where it is with --recordings")
        return alike[0]

    def around(self, record: Record, start_s: float, end_s: float) -> list[Samples]:
        path = self.locate(record.path or "")
        source = open_source(path, channel=self._channel)
        if isinstance(source, Readings):
            shift = source.times.min() if record.run == FROM_FIRST_READING else 0
            return [
                Readings(
                    stream="", times=source.times - shift, values=source.values, names=source.names
                )
            ]
        first = max(int(start_s * source.rate), 0)
        stop = min(int(end_s * source.rate) + 1, first + MAX_CLIP_SAMPLES // source.channels)
        if not (blocks := list(source.blocks(first, stop))):
            return []
        samples, stream = np.concatenate(blocks), os.path.realpath(path)
        return [Chunk(stream=stream, samples=samples, rate=source.rate, offset=first)]

    def latest(
        self, stream: str, seconds: float, after: Position | None
    ) -> tuple[list[Samples], Position]:
        return [], Position(0, 0)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for place in self._places or [self._home]:
            for file in find_recordings([place]):
                for name in (file.name, f"{file.name}.*", f"{file.stem}.*"):
                    files[name].append(file.absolute())
        return files


def reviews_folder(results: Path) -> Path:
    return Path(f"{results.resolve()}.reviews")


@contextmanager
def review_results(
    results: Path,
    places: Sequence[Path] = (),
    channel: int | None = None,
    note: Callable[[str], None] = warnings.warn,
    **options: Unpack[PageOptions],
) -> Iterator[Hub]:
    """`results` is a file, or a folder with one for each recording."""
    results, reviews = results.resolve(), reviews_folder(results)
    files = (
        [file for file in walk(results) if RESULTS_INFIX + "." in file.name]
        if results.is_dir()
        else [results]
    )
    if not files:
        raise InputError(f"{results}: holds no results; give the file or folder of `classify -o`")
    stamp = zlib.crc32(
        ascii([(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files]).encode()
    )
    recordings, folder = Recordings(results, places, channel), reviews / ".history"
    read = cache(partial(_read, results, files))
    if not folder.exists():  # so that a mistaken file leaves nothing behind
        read()
    with serve_page(folder, recordings, reviews=reviews, **options) as hub:
        if not are_stored(hub.history.database, stamp):
            store_hits(hub.history, read(), stamp)
        read.cache_clear()
        _check_recordings(recordings, [name for name, _ in hub.history.stations(-1)], note)
        hub.history.want_reviewed_clips()
        hub.run(partial(_reviewed_clips, hub))
        try:
            yield hub
        finally:
            hub.close()
            while hub.history.keep_wanted_clip(recordings):  # `train` may be the next command
                pass


def _read(results: Path, files: Sequence[Path]) -> list[Detection]:
    names = [file.relative_to(results) if file != results else Path(file.name) for file in files]
    return [hit for file, name in zip(files, names, strict=True) for hit in read_hits(file, name)]


def _check_recordings(
    recordings: Recordings, names: list[str], note: Callable[[str], None]
) -> None:
    faults = []
    for name in names:
        try:
            recordings.locate(name)
        except InputError as error:
            faults.append(str(error))
    if faults and len(faults) == len(names):
        raise InputError(faults[0])
    if faults:
        note(f"{len(faults):,} of {len(names):,} recordings cannot be heard, such as {faults[0]}")


def _reviewed_clips(hub: Hub) -> Iterator[float]:
    while True:
        yield 0 if hub.history.keep_wanted_clip(hub.samples) else 0.1
