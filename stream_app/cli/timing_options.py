"""The options that say how a sensor's readings arrive."""

from collections.abc import Callable
from copy import replace
from typing import TYPE_CHECKING, Any

import click

from stream_app.errors import StridulaError

if TYPE_CHECKING:
    from stream_app.model.model import Model

_LONGEST_S = 86_400


def timing_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `holds` and `lateness`, for `with_timing`."""
    hold = click.option(
        "--hold",
        "holds",
        metavar="[CHANNEL=]SECONDS",
        multiple=True,
        help="How long a sensor's last value stands, in place of the learned time.",
    )
    lateness = click.option(
        "--lateness",
        metavar="SECONDS",
        type=click.FloatRange(0, _LONGEST_S),
        default=0,
        help="How long to wait for a sensor's late readings.",
    )
    return hold(lateness(command))


def with_timing(model: Model, holds: tuple[str, ...], lateness: float) -> Model:
    """Results depend on both, so the model that is returned has another hash."""
    from features.sensors.extractor import SensorExtractor
    from stream_app.engine.grid import channel_columns

    if not (holds or lateness):
        return model
    extractor, channels = model.extractor, model.channels
    if not isinstance(extractor, SensorExtractor) or not lateness >= 0:
        raise StridulaError("--hold and --lateness take seconds, and a model of sensors")
    holds_s = list(extractor.holds_s or [0.0] * len(channels))
    for text in sorted(holds, key=lambda text: "=" in text):
        name, _, number = text.rpartition("=")
        seconds = click.FLOAT(number.replace(",", "."))
        columns = channel_columns((name,), channels) if name else range(len(channels))
        for column in columns:
            if column is None or not 0 <= seconds <= _LONGEST_S:
                raise StridulaError(
                    f"--hold {text}: give 0 to {_LONGEST_S} seconds, for all channels or for "
                    f"one of {', '.join(channels)}"
                )
            holds_s[column] = seconds
    return replace(model, extractor=replace(extractor, holds_s=tuple(holds_s), lateness_s=lateness))
