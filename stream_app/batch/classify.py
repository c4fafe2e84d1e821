"""Classifying files and folders: the checks before a run, and the run itself."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from stream_app.batch import outputs
from stream_app.batch.formats import FORMATS
from stream_app.batch.job import Listener, Report, Run
from stream_app.batch.journal import open_journal
from stream_app.batch.orders import Judge, Settings
from stream_app.errors import StridulaError
from stream_app.files import atomic_path
from stream_app.recordings.sources import find_recordings
from stream_app.recordings.tables import write_csv


def classify_files(
    model: Judge,
    paths: Sequence[Path],
    to: Path | BinaryIO,
    settings: Settings,
    *,
    per_recording: bool = False,
    overwrite: bool = False,
    jobs: int | None = None,
    listener: Listener | None = None,
    protected: Sequence[Path] = (),
    through: Callable[[outputs.Output], outputs.Output] = lambda output: output,
) -> Report:
    """Write the results for all recordings among `paths` to a stream, a file or a folder.

    `to` is a folder if `per_recording`. A run to a path that is stopped, however abruptly, goes
    on where it was when it is called again. `protected` files are never replaced. The results
    reach their output `through` another, which may choose among them.
    """
    _check(model, settings)
    recordings = recordings_for(paths, settings, model)
    output = through(_output(model, settings, to, per_recording, recordings, paths))
    summary = [settings.summary] if settings.summary else []
    outputs.refuse_inputs([*output.targets(recordings), *summary], [*recordings, *protected])
    for target in (output.journal_path, *summary):
        if target:
            target.parent.mkdir(parents=True, exist_ok=True)
    with open_journal(output.journal_path, _identity(model, settings, paths), overwrite) as journal:
        if not overwrite:
            new = [path for path in recordings if not journal.knows(path)]
            clips = [settings.clips] if settings.clips and journal.is_empty() else []
            outputs.refuse_existing([*output.targets(new), *summary, *clips])
        if settings.clips:
            settings.clips.mkdir(parents=True, exist_ok=True)
        run = Run(model, settings, journal, output, listener or Listener())
        run.classify(recordings, jobs)
        if settings.summary and run.report.recordings:
            with (
                atomic_path(settings.summary.resolve()) as scratch,
                scratch.open("w", encoding="utf-8", newline="") as file,
            ):
                write_csv(file, run.hourly.rows())
    return run.report


def _check(model: Judge, settings: Settings) -> None:
    if FORMATS[settings.format].of_events and settings.per != "event":
        raise StridulaError(
            f"--format {settings.format} lists detections; leave out --per {settings.per}"
        )
    if not settings.context_s >= 0:
        raise StridulaError("--context must be a number of seconds")
    if settings.clips and not model.is_audio:
        raise StridulaError("--clips cuts audio, and this is a model of sensor readings")


def recordings_for(
    paths: Sequence[Path], settings: Settings, model: Judge | None = None
) -> list[Path]:
    """Those of the model's kind; without one, audio."""
    audio = not model or model.is_audio
    options = replace(settings.reading, expected_rate=model.rate if model else None)
    recordings = list(find_recordings(paths, audio=audio, options=options))
    if settings.clips and (clips := settings.clips.resolve()).exists():
        if any(path.resolve().is_relative_to(clips) for path in paths):
            raise StridulaError(f"{clips}: holds inputs of this run; put the clips elsewhere")
        recordings = [path for path in recordings if not path.resolve().is_relative_to(clips)]
    if not recordings:
        kind = "audio files" if audio else "sensor tables with a time column"
        why = ", which the model needs" if model else ""
        raise StridulaError(f"{', '.join(map(str, paths))}: found no {kind}{why}")
    return recordings


def _output(
    model: Judge,
    settings: Settings,
    to: Path | BinaryIO,
    per_recording: bool,
    recordings: list[Path],
    paths: Sequence[Path],
) -> outputs.Output:
    new_format = partial(FORMATS[settings.format], model, settings)
    needs_folder = len(recordings) > 1 and not new_format().holds_many
    if isinstance(to, Path) and (per_recording or (needs_folder and not to.suffix)):
        folders = [
            os.path.abspath(path if path.is_dir() and path not in recordings else path / "..")  # noqa: PTH100
            for path in paths
        ]
        return outputs.FilePerRecording(
            to, new_format, recordings, Path(os.path.commonpath(folders))
        )
    if needs_folder:
        raise StridulaError(
            f"--format {settings.format} has one file for each recording; give -o FOLDER/"
        )
    if isinstance(to, Path):
        return outputs.OneFile(to, new_format())
    return outputs.Stream(to, new_format())


def _identity(model: Judge, settings: Settings, paths: Sequence[Path]) -> str:
    """Equal for two commands if one may finish the work of the other."""
    absolute = replace(
        settings,
        summary=settings.summary and settings.summary.resolve(),
        clips=settings.clips and settings.clips.resolve(),
    )
    return ascii((model.hash, absolute, sorted(map(os.path.realpath, paths))))
