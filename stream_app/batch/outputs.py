"""Where a run's results go, and what they must not replace."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from stream_app.batch.formats import Format
from stream_app.batch.journal import Journal
from stream_app.batch.orders import whole_events
from stream_app.errors import StridulaError
from stream_app.files import atomic_path
from stream_app.recordings.sources import RESULTS_INFIX, is_audio

NewFormat = Callable[[], Format]
type RowsOf = Callable[[Format, Path | None], Iterable[bytes]]  # of one recording, or of all


class Output:
    """Takes each finished recording in order, then is closed with all of them."""

    journal_path: Path | None = None

    def targets(self, paths: Sequence[Path]) -> list[Path]:
        """The files that would be written for these recordings."""
        return []

    def add(self, journal: Journal, recording: int, path: Path, resumed: bool) -> None:
        pass

    def close(self, journal: Journal, recordings: Sequence[int]) -> None:
        pass

    def write_all(self, paths: Sequence[Path], rows: RowsOf) -> None:
        """In place of `add` and `close`, for rows in an order of the caller's."""


class Stream(Output):
    """Standard output, or any other that cannot be taken back."""

    def __init__(self, file: BinaryIO, format: Format) -> None:
        self._file, self._format, self._header = file, format, format.header()

    def add(self, journal: Journal, recording: int, path: Path, resumed: bool) -> None:
        self._file.write(self._header)
        self._header = b""
        self._file.writelines(_rows(self._format, journal, [recording]))
        self._file.flush()
        journal.forget(recording)

    def write_all(self, paths: Sequence[Path], rows: RowsOf) -> None:
        self._file.writelines([self._header, *rows(self._format, None)])
        self._file.flush()


class OneFile(Output):
    """A file that appears when the run is complete."""

    def __init__(self, path: Path, format: Format) -> None:
        self._path, self._format = path, format
        self.journal_path = path.with_name(f"{path.name}.unfinished")

    def targets(self, paths: Sequence[Path]) -> list[Path]:
        return [self._path]

    def close(self, journal: Journal, recordings: Sequence[int]) -> None:
        if recordings:
            _write_file(self._path, self._format, _rows(self._format, journal, recordings))

    def write_all(self, paths: Sequence[Path], rows: RowsOf) -> None:
        _write_file(self._path, self._format, rows(self._format, None))


class FilePerRecording(Output):
    """A tree like that of the recordings, in which each table appears when it is complete."""

    def __init__(self, folder: Path, new_format: NewFormat, paths: Sequence[Path], root: Path):
        self._new_format = new_format
        suffix = RESULTS_INFIX + new_format().suffix
        self.journal_path = folder / f"stridula{new_format().suffix}.unfinished"
        below = {path: Path(os.path.relpath(path, root)) for path in paths}
        stems = Counter(str(name.with_suffix("")).casefold() for name in below.values())
        self._tables = {}
        for path, name in below.items():
            alone = stems[str(name.with_suffix("")).casefold()] == 1
            self._tables[path] = folder / f"{name.with_suffix('') if alone else name}{suffix}"

    def targets(self, paths: Sequence[Path]) -> list[Path]:
        return [self._tables[path] for path in paths]

    def add(self, journal: Journal, recording: int, path: Path, resumed: bool) -> None:
        # The user may have begun to correct a table from before the interruption.
        if not (resumed and self._tables[path].exists()):
            format = self._new_format()
            _write_file(self._tables[path], format, _rows(format, journal, [recording]))

    def write_all(self, paths: Sequence[Path], rows: RowsOf) -> None:
        for path in paths:
            format = self._new_format()
            _write_file(self._tables[path], format, rows(format, path))


def _write_file(path: Path, format: Format, rows: Iterable[bytes]) -> None:
    with atomic_path(path.resolve()) as scratch, scratch.open("wb") as file:
        file.write(format.header())
        file.writelines(rows)


def _rows(format: Format, journal: Journal, recordings: Iterable[int]) -> Iterator[bytes]:
    for recording in recordings:
        if format.of_events:
            yield format.events(journal.heard(recording), whole_events(journal.events(recording)))
        else:
            yield from journal.text(recording)


def refuse_inputs(targets: Sequence[Path], inputs: Iterable[Path]) -> None:
    """Results never replace an input or any audio file, whatever the options."""
    if len({os.path.realpath(target) for target in targets}) < len(targets):
        raise StridulaError(f"{targets[-1]}: is named for two outputs; give each its own name")
    existing = {_identity(target): target for target in targets if target.exists()}
    for target in existing.values():
        if is_audio(target) or not target.is_file():
            raise StridulaError(f"{target}: is not a file of results; choose another name")
    for path in inputs if existing else ():
        if path.exists() and (taken := existing.get(_identity(path))):
            raise StridulaError(f"{taken}: is an input of this run; choose another name")


def refuse_existing(targets: Iterable[Path]) -> None:
    for target in targets:
        if target.is_file() or (target.is_dir() and any(target.iterdir())):
            raise StridulaError(
                f"{target}: already exists; choose another name or pass --overwrite"
            )


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
