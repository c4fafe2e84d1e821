"""The model of a long-running command, which may be exchanged while it runs."""

import logging
from collections.abc import Callable
from pathlib import Path

from stream_app.errors import StridulaError
from stream_app.model.model import Model

log = logging.getLogger(__name__)


class ModelFile:
    """`model` changes only on request. `problem` says why it is not the one in the file."""

    def __init__(self, path: Path, load: Callable[[Path], Model]) -> None:
        self._path, self._load = path, load
        self._seen = self._version()
        self._requested = False
        self.model = load(path)
        self.problem: str | None = None

    def request(self) -> None:
        """Have the next `refresh` read the file. Safe in a signal handler."""
        self._requested = True

    def refresh(self) -> bool:
        """Say whether `model` has just changed. Cheap enough to call many times a second."""
        before, self._seen = self._seen, self._version()
        if self._requested:
            self._requested = False
            return self._reload()
        if self._seen != before:
            self._note(f"{self._path} has changed: send SIGHUP to take it up")
        return False

    def _reload(self) -> bool:
        try:
            model = self._load(self._path)
            if bool(model.channels) != bool(self.model.channels):
                raise StridulaError(f"it is for {'sensors' if model.channels else 'sound'}")
        except Exception as error:  # whatever is in the file, the old model must go on
            self.problem = None  # each request gets its answer
            self._note(f"the new model is refused ({error})")
            return False
        self.model, self.problem = model, None
        log.warning("%s is taken up: the model is now %s", self._path, model.hash)
        return True

    def _note(self, cause: str) -> None:
        problem = f"{cause}; model {self.model.hash} goes on"
        if problem != self.problem:
            self.problem = problem
            log.warning(problem)

    def _version(self) -> tuple[int, int] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size
