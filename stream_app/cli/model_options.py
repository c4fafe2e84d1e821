"""The argument and options of the commands that run a model."""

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


def model_argument(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds MODEL and --threshold, passed as `model`."""

    @click.argument(
        "model_path", metavar="MODEL", envvar="STRIDULA_MODEL", type=click.Path(path_type=Path)
    )
    @threshold_option
    @wraps(command)
    def with_model(model_path: Path, thresholds: tuple[str, ...], **options: Any) -> None:
        command(model=open_model(model_path, thresholds), **options)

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
