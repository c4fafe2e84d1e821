"""The page on what `classify` or `find` wrote: samples come from the recordings."""

import os
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache, cached_property, partial
from itertools import groupby, starmap
from pathlib import Path, PureWindowsPath
from typing import Unpack

import numpy as np
from msgspec.structs import replace

from stream_app.dashboard.hub import Hub
from stream_app.dashboard.server import PageOptions, serve_page
from stream_app.errors import InputError
from stream_app.history.hits import are_stored, store_hits
from stream_app.model.inputs import Chunk, Position, Readings, Samples
from stream_app.model.results import Detection, Record
from stream_app.recordings.hit_tables import read_hits
from stream_app.recordings.label_tables import Clock
from stream_app.recordings.options import AS_STATED, ReadOptions
from stream_app.recordings.sources import RESULTS_INFIX, find_recordings, open_source, walk

MAX_CLIP_SAMPLES = 2**24  # a result may span a whole night; this is six minutes of one channel


class Recordings:
    """Finds each recording where the results say, or among the `places` that the user gives.

    An Audacity file names no recording. It is of the one with its own name, whatever the suffix.
    """

    def __init__(self, results: Path, places: Sequence[Path], options: ReadOptions) -> None:
        self._home = results if results.is_dir() else results.parent
        self._places, self._options = places, options
        self._names: Counter[str] = Counter()

    def faults(self, written: Collection[str]) -> list[str]:
        """Learn which recordings the results name, and tell why any of them cannot be found."""
        self._names = Counter(PureWindowsPath(path).name for path in written)
        faults = []
        for path in written:
            try:
                self.locate(path)
            except InputError as error:
                faults.append(str(error))
        return faults

    def locate(self, written: str) -> Path:
        path = Path(written.replace("\\", "/"))
        for folder in () if self._places else (Path(), self._home, *self._home.parents):
            if (folder / path).exists():
                return folder / path
        if (
            path.suffix == ".*"
            and len(self._places) == self._names.total() == 1
            and self._places[0].is_file()
        ):
            return self._places[0]
        # Cards often hold the same names, so as much of the path as possible has to agree.
        alike = self._by_name.get(path.name, []) if self._places or path.suffix == ".*" else []
        for count, part in enumerate(reversed(path.parts[:-1]), 2):
            closer = [file for file in alike if file.parts[-count:][0] == part]
            if not closer and (count > 2 or self._names[path.name] < 2):
                break
            alike = closer
        if len(alike) > 1:
            raise InputError(f"{written}: could be {alike[0]} or {alike[1]}; see --recordings")
        if not alike:
            raise InputError(f"{written}: not found; say where it is with --recordings")
        return alike[0]

    def on_own_clock(self, hits: list[Detection], clock: Clock) -> Iterator[Detection]:
        """Some tables count from a sensor's first reading, or as a time-expanded file plays."""
        for written, some in groupby(hits, lambda hit: hit.path or ""):
            first_s, slower = 0.0, 1.0
            with suppress(InputError):
                if clock != "own":
                    source = open_source(self.locate(written), self._options)
                    if isinstance(source, Readings):
                        first_s = float(source.times.min())
                    elif clock == "played":
                        slower = source.expansion
            for hit in some:
                start_s, end_s = (first_s + time / slower for time in (hit.start_s, hit.end_s))
                low, high = (hz and hz * slower for hz in (hit.low_hz, hit.high_hz))
                end = hit.start and hit.start + timedelta(seconds=end_s - start_s)
                yield replace(hit, start_s=start_s, end_s=end_s, end=end, low_hz=low, high_hz=high)

    def around(self, record: Record, start_s: float, end_s: float) -> list[Samples]:
        path = self.locate(record.path or "")
        source = open_source(path, self._options, channel=record.channel or self._options.channel)
        if isinstance(source, Readings):
            return [source]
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
            for file in find_recordings([place], options=self._options):
                for name in (file.name, f"{file.name}.*", f"{file.stem}.*"):
                    files[name].append(file.absolute())
        return files


def reviews_folder(results: Path) -> Path:
    return Path(f"{results.resolve()}.reviews")


@contextmanager
def review_results(
    results: Path,
    places: Sequence[Path] = (),
    reading: ReadOptions = AS_STATED,
    note: Callable[[str], None] = warnings.warn,
    **options: Unpack[PageOptions],
) -> Iterator[Hub]:
    """`results` is a file, or a folder with one for each recording."""
    results, reviews = results.resolve(), reviews_folder(results)
    files = {results: Path(results.name)}
    if results.is_dir():
        files = {f: f.relative_to(results) for f in walk(results) if f"{RESULTS_INFIX}." in f.name}
    if not files:
        raise InputError(f"{results}: holds no results; give the file or folder of `classify -o`")
    recordings, folder = Recordings(results, places, reading), reviews / ".history"
    tables = cache(lambda: list(starmap(read_hits, files.items())))
    if not folder.exists():  # so that a mistaken file leaves nothing behind
        tables()
    with serve_page(folder, recordings, reviews=reviews, **options) as hub:
        # Reading many hits takes seconds, so it is done again only if something has changed.
        written = [name for name, _ in hub.history.stations(-1)]
        state = [reading, *((file.stat().st_size, file.stat().st_mtime_ns) for file in files)]
        faults = recordings.faults(written)
        if not are_stored(hub.history.database, ascii((state, len(faults)))):
            written = list({hit.path or "": 0 for hits, _ in tables() for hit in hits})
            faults = recordings.faults(written)
            hits = [hit for table in tables() for hit in recordings.on_own_clock(*table)]
            store_hits(hub.history, hits, ascii((state, len(faults))))
            del hits
        tables.cache_clear()
        if faults and len(faults) == len(written):
            raise InputError(faults[0])
        if faults:
            note(f"{len(faults):,} of {len(written):,} recordings are missing, such as {faults[0]}")
        hub.history.want_reviewed_clips()
        hub.run(partial(_reviewed_clips, hub))
        try:
            yield hub
        finally:
            hub.close()
            while hub.history.keep_wanted_clip(recordings):  # `train` may be the next command
                pass


def _reviewed_clips(hub: Hub) -> Iterator[float]:
    while True:
        yield 0 if hub.history.keep_wanted_clip(hub.samples) else 0.1
