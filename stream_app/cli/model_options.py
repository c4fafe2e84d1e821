"""The argument and options of the commands that run a model."""

import signal
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream_app.cli.timing_options import timing_options, with_timing
from stream_app.errors import StridulaError

if TYPE_CHECKING:
    from stream_app.model.model import Model

type Load = Callable[[Path], Model]

threshold_option = click.option(
    "--threshold",
    "thresholds",
    metavar="[CLASS=]VALUE",
    multiple=True,
    help="The confidence that a label needs, in place of the trained one. May be repeated.",
)


def model_argument(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds MODEL and the options that adjust it, passed as `model`."""
    return _adding_model(command, lambda path, load: {"model": load(path)})


def model_file_argument(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the same, passed as a `model_file` that SIGHUP asks to reload."""

    def reloading(path: Path, load: Load) -> dict[str, Any]:
        from stream_app.model.reloading import ModelFile

        model_file = ModelFile(path, load)
        if sys.platform != "win32":
            signal.signal(signal.SIGHUP, lambda *_: model_file.request())
        return {"model_file": model_file}

    return _adding_model(command, reloading)


def _adding_model(
    command: Callable[..., Any], keywords: Callable[[Path, Load], dict[str, Any]]
) -> Callable[..., Any]:
    @click.argument(
        "model_path", metavar="MODEL", envvar="STRIDULA_MODEL", type=click.Path(path_type=Path)
    )
    @threshold_option
    @timing_options
    @wraps(command)
    def with_model(
        model_path: Path,
        thresholds: tuple[str, ...],
        holds: tuple[str, ...],
        lateness: float,
        **options: Any,
    ) -> None:
        def load(path: Path) -> Model:
            return with_timing(open_model(path, thresholds), holds, lateness)

        command(**keywords(model_path, load), **options)

    return with_model


def open_model(path: Path, thresholds: tuple[str, ...]) -> Model:
    from stream_app.model.store import load_model

    values = {}
    for text in thresholds:
        name, _, number = text.rpartition("=")
        try:
            values[name] = float(number.replace(",", "."))
        except ValueError:
            raise StridulaError(f"--threshold {text}: give a number, or CLASS=number") from None
    default = values.pop("", None)
    return load_model(path).with_thresholds(values, default)
