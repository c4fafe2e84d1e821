"""The options that say where things are in a user's messages. They are the fields of `Fields`."""

from collections.abc import Callable
from typing import Any

import click

_PATHS = {
    "stream": "The field that names the stream, such as tags.device; :key is the message's key.",
    "time": "The field with the time; :timestamp is the message's own.",
    "values": "The object that holds the channels' values.",
    "tag": "With one tag to a message: the field with its name.",
    "value": "With one tag to a message: the field with its value.",
}


def field_options(command: Callable[..., Any]) -> Callable[..., Any]:
    options: list[tuple[str, dict[str, Any]]] = [
        *((f"{name}-field", {"metavar": "PATH", "help": text}) for name, text in _PATHS.items()),
        (
            "channel-field",
            {"metavar": "NAME=PATH", "multiple": True, "help": "Where one channel's value is."},
        ),
        (
            "time-unit",
            {"type": click.Choice(["s", "ms", "us", "ns"]), "help": "Of times since a start."},
        ),
    ]
    for name, settings in reversed(options):
        variable = f"STRIDULA_{name.upper().replace('-', '_')}"
        command = click.option(f"--{name}", envvar=variable, **settings)(command)
    return command
