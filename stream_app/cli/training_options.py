"""The options that say how a model is trained."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click


def encoder_options(command: Callable[..., Any]) -> Callable[..., Any]:
    file = click.option(
        "--encoder",
        metavar="FILE",
        type=click.Path(exists=True, dir_okay=False),
        help="Your TFLite or ONNX network, such as BirdNET or Perch, as one more feature.",
    )
    rate = click.option(
        "--encoder-rate",
        metavar="HZ",
        type=float,
        help="The sample rate that it takes.  [default: BirdNET's or Perch's, by its input]",
    )
    return file(rate(command))


def training_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds them, passed as `settings`."""

    @click.option("--classifier", metavar="NAME", help="The C-step.  [default: fuzzy-knn]")
    @click.option("--fusion", metavar="NAME", help="The D-step.  [default: weighted-templates]")
    @click.option(
        "--integration", metavar="NAME", help="The T-step: mean (default), product or vote."
    )
    @click.option(
        "--window", "window_s", type=float, metavar="SECONDS", help="The window's length."
    )
    @click.option("--span", type=int, metavar="K", help="How many windows the T-step joins.")
    @encoder_options
    @wraps(command)
    def with_settings(**options: Any) -> None:
        from dataclasses import fields

        from stream_app.training.learn import Settings

        given = {field.name: options.pop(field.name) for field in fields(Settings)}
        settings = Settings(**{name: value for name, value in given.items() if value is not None})
        command(settings=settings, **options)

    return with_settings
