"""Stridula from Python. Everything here is documented in docs/library.md."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import msgspec

from stream_app.batch.analysis import Analysis, file_result
from stream_app.engine.engine import Engine
from stream_app.errors import InputError, StridulaError, StridulaWarning
from stream_app.model.inputs import Chunk, Example, Readings, Sound, Span
from stream_app.model.model import Model
from stream_app.model.results import Detection, Result
from stream_app.model.store import load_model, save_model
from stream_app.recordings.answers import without_answers
from stream_app.recordings.audio import AudioFile
from stream_app.recordings.frames import SensorFrame, in_seconds, is_frame, labelled_frame
from stream_app.recordings.options import ReadOptions
from stream_app.recordings.remarks import Remarks
from stream_app.recordings.sources import open_recording
from stream_app.recordings.zones import parse_zone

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
    "StridulaWarning",
    "classify",
    "evaluate",
    "load_model",
    "save_model",
    "to_frame",
    "train",
]

type Location = str | PathLike[str]
type DataFrame = Any  # pandas is optional
type Recording = Location | Sound | Readings | DataFrame
type Data = Location | DataFrame | Sequence[Location | Example | DataFrame] | Mapping[str, Any]


def __getattr__(name: str) -> Any:
    if name != "SeriesClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module  # scikit-learn takes a second to import

    return import_module("stream_app.training.series_classifier").SeriesClassifier


def train(data: Data, **settings: Any) -> Model:
    """Learn from folders, manifests, examples or frames. An unreadable recording is an error."""
    from stream_app.training import learn

    options = _take_options(settings)
    return learn.train(_examples(data, options), settings=learn.Settings(**settings))


def evaluate(data: Data, **settings: Any) -> dict[str, Any]:
    """Cross-validate, and return what `stridula evaluate --json` prints."""
    from stream_app.evaluation.findings import findings
    from stream_app.evaluation.validation import cross_validate
    from stream_app.training.learn import Settings, refuse

    examples = _examples(data, _take_options(settings))
    return findings(cross_validate(examples, Settings(**settings), lambda _: None, refuse))


def classify(
    model: Model,
    recording: Recording,
    per: Literal["window", "event", "file"] = "window",
    **reading: Any,
) -> Iterator[Result | Detection]:
    """Replay one recording, in bounded memory. What the command notes is a `StridulaWarning`."""
    if per not in ("window", "event", "file"):
        raise StridulaError(f"per must be window, event or file, not {per!r}")
    options = replace(_take_options(reading), expected_rate=model.rate)
    if reading:
        raise TypeError(f"classify() has no option {next(iter(reading))!r}")
    path = str(recording) if isinstance(recording, str | PathLike) else ""
    source = open_recording(Path(path), options) if path else _in_memory(recording, path, options)
    analyses = [Analysis(model, one, path, channel) for one, channel in _channels(source, options)]
    told: set[str] = set()

    def tell(notes: Sequence[str]) -> None:
        _warn(f"{path}: {note}" if path else note for note in notes if note not in told)
        told.update(notes)

    def records() -> Iterator[Result | Detection]:
        for analysis in analyses:
            if per == "file":
                counted, heard = analysis.tally(), analysis.heard()
                yield file_result(model, counted, heard, analysis.channel)
            else:
                yield from analysis.records(per)
                heard = analysis.heard()
            tell(heard.notes)

    tell(getattr(source, "notes", ()))
    return iter(list(records())) if per == "file" else records()


def to_frame(records: Iterable[Result | Detection]) -> DataFrame:
    """A pandas data frame with a row for each record, and a column for each class's membership."""
    import pandas as pd  # type: ignore[import-untyped, unused-ignore]

    rows = []
    for record in records:
        row = msgspec.structs.asdict(record)
        degrees = row.pop("memberships", {})
        rows.append(row | {f"membership:{name}": degree for name, degree in degrees.items()})
    always = ["start_s", "end_s", "label", "confidence"]
    frame = pd.DataFrame(rows, columns=None if rows else always).drop(
        columns="version", errors="ignore"
    )
    return frame.dropna(axis="columns", how="all") if rows else frame


def _take_options(given: dict[str, Any]) -> ReadOptions:
    taken = {one.name: given.pop(one.name) for one in fields(ReadOptions) if one.name in given}
    if isinstance(zone := taken.get("timezone"), str):
        taken["timezone"] = parse_zone(zone)
    ignored = taken.pop("ignore_columns", ())
    return ReadOptions(
        ignore_columns=(ignored,) if isinstance(ignored, str) else (*ignored,), **taken
    )


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, StridulaWarning, skip_file_prefixes=(str(Path(__file__).parent),))


def _in_memory(source: Any, name: str, options: ReadOptions) -> Any:
    if is_frame(source):
        return SensorFrame(source, name or "the frame", options)
    if isinstance(source, Readings):
        return in_seconds(source)
    if not hasattr(source, "blocks"):
        kind = type(source).__name__
        raise InputError(f"a recording is a path, a Sound, Readings or a DataFrame, not {kind}")
    if isinstance(source, Sound) and options.time_expansion:
        return replace(source, rate=source.rate * options.time_expansion)
    return source


def _channels(source: Any, options: ReadOptions) -> list[tuple[Any, int | None]]:
    """What is to be classified by itself, and the channel that its records name."""
    each = options.channel == "each"
    if isinstance(source, AudioFile) and each:
        return [(one, one.channel) for one in source.by_channel()]
    if not (isinstance(source, Sound) and options.channel):
        return [(source, None)]
    columns = source.samples.reshape(source.frames, -1).T
    sounds = {n: replace(source, samples=column) for n, column in enumerate(columns, 1)}
    if chosen := [
        (one, n if each else None) for n, one in sounds.items() if options.channel in (n, "each")
    ]:
        return chosen
    raise InputError(f"the sound has no channel {options.channel}")


def _examples(data: Data, options: ReadOptions) -> list[Example]:
    from stream_app.recordings.examples import load_examples
    from stream_app.training.learn import refuse

    items = [data] if isinstance(data, str | PathLike) or is_frame(data) else data
    if isinstance(items, Mapping):
        items = [
            Example(f"{label} {number}", source, (Span(str(label)),), group=f"{label} {number}")
            for label, some in items.items()
            for number, source in enumerate(some if isinstance(some, list | tuple) else [some], 1)
        ]
    paths, frames, examples, notes = [], [], [], Remarks()
    for number, item in enumerate(items, 1):
        if isinstance(item, str | PathLike):
            paths.append(Path(item))
            continue
        if isinstance(item, Example):
            source, example = _in_memory(item.source, item.name, options), item
        else:
            source, example = labelled_frame(item, f"frame {number}", options)
        if isinstance(source, SensorFrame):
            frames.append(replace(example, source=source.whole()))
            for remark in source.notes:
                notes(example.name, remark)
        else:
            examples.append(replace(example, source=source))
    loaded = (
        load_examples(paths, options, warn=refuse, note=lambda note: _warn([note])) if paths else []
    )
    examples += without_answers(frames, options.label_column, notes)
    _warn(notes)
    return loaded + examples
