"""The argument and options of the commands that run a model."""

import signal
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream_app.errors import StridulaError

if TYPE_CHECKING:
    from stream_app.model.model import Model

threshold_option = click.option(
    "--threshold",
    "thresholds",
    metavar="[CLASS=]VALUE",
    multiple=True,
    help="The confidence that a label needs, in place of the trained one. May be repeated.",
)


_path_argument = click.argument(
    "model_path", metavar="MODEL", envvar="STRIDULA_MODEL", type=click.Path(path_type=Path)
)


def model_argument(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds MODEL and --threshold, passed as `model`."""

    @_path_argument
    @threshold_option
    @wraps(command)
    def with_model(model_path: Path, thresholds: tuple[str, ...], **options: Any) -> None:
        command(model=open_model(model_path, thresholds), **options)

    return with_model


def model_file_argument(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds MODEL and --threshold, passed as a `model_file` that SIGHUP asks to reload."""

    @_path_argument
    @threshold_option
    @wraps(command)
    def with_file(model_path: Path, thresholds: tuple[str, ...], **options: Any) -> None:
        from stream_app.model.reloading import ModelFile

        model_file = ModelFile(model_path, lambda path: open_model(path, thresholds))
        if sys.platform != "win32":
            signal.signal(signal.SIGHUP, lambda *_: model_file.request())
        command(model_file=model_file, **options)

    return with_file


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
