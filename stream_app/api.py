"""Stridula from Python. Everything here is documented in docs/library.md."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from stream_app.engine.engine import Engine
from stream_app.engine.replay import replay, summarise, tally
from stream_app.errors import InputError, StridulaError
from stream_app.model.inputs import Chunk, Example, Readings, Sound, Span
from stream_app.model.model import Model
from stream_app.model.results import Detection, Result
from stream_app.model.store import load_model, save_model
from stream_app.recordings.sources import open_source

__all__ = [
    "Chunk",
    "Detection",
    "Engine",
    "Example",
    "InputError",
    "Model",
    "Readings",
    "Result",
    "Sound",
    "Span",
    "StridulaError",
    "classify",
    "evaluate",
    "load_model",
    "save_model",
    "train",
]

Location = str | PathLike[str]


def train(data: Location | Sequence[Location | Example], **settings: Any) -> Model:
    """Learn from folders, manifests or examples. An unreadable recording is an error."""
    from stream_app.training import learn

    return learn.train(_examples(data), settings=learn.Settings(**settings))


def evaluate(data: Location | Sequence[Location | Example], **settings: Any) -> dict[str, Any]:
    """Cross-validate, and return what `stridula evaluate --json` prints."""
    from stream_app.evaluation.findings import findings
    from stream_app.evaluation.validation import cross_validate
    from stream_app.training.learn import Settings, refuse

    return findings(cross_validate(_examples(data), Settings(**settings), lambda _: None, refuse))


def classify(
    model: Model,
    recording: Location | Sound | Readings,
    per: Literal["window", "event", "file"] = "window",
) -> Iterator[Result | Detection]:
    """Replay one recording, in bounded memory."""
    if per not in ("window", "event", "file"):
        raise StridulaError(f"per must be window, event or file, not {per!r}")
    in_memory = isinstance(recording, Sound | Readings)
    path = "" if in_memory else str(recording)
    source = recording if isinstance(recording, Sound | Readings) else open_source(Path(path))
    if per != "file":
        return replay(model, source, path, per)
    start = source.first_time if isinstance(source, Readings) else source.start
    return iter([summarise(model, tally(model, source), path, start)])


def _examples(data: Location | Sequence[Location | Example]) -> list[Example]:
    from stream_app.recordings.examples import load_examples
    from stream_app.training.learn import refuse

    items = [data] if isinstance(data, str | PathLike) else data
    paths = [Path(item) for item in items if not isinstance(item, Example)]
    loaded = load_examples(paths, warn=refuse) if paths else []
    return loaded + [item for item in items if isinstance(item, Example)]
