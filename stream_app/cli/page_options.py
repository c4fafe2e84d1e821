"""The options of every command that serves the page."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

import click

from stream_app.cli.kafka_options import Command, service_option
from stream_app.cli.terminal import say

_STORAGE = (
    service_option(
        "--data",
        type=click.Path(file_okay=False, path_type=Path),
        default="stridula-data",
        help="Folder for the history, clips and reviews.",
    ),
    service_option(
        "--clip-limit",
        type=click.IntRange(min=0),
        default=2000,
        metavar="MB",
        help="Disk space for clips. Reviewed ones do not count, and are never removed.",
    ),
    service_option(
        "--keep-days",
        type=click.IntRange(1, 36_500),
        metavar="N",
        show_default="for ever",
        help="Remove detections that nobody has reviewed after this many days.",
    ),
)


def page_options(*, port: int = 8710, storage: bool = True) -> Callable[[Command], Command]:
    """Passes `page`, the keywords of `serve_page`, and with `storage` also `data`."""
    options = [
        service_option(
            "--host", default="127.0.0.1", help="Address to serve on; others need a token."
        ),
        service_option(
            "--port", type=click.IntRange(0, 65535), default=port, help="0 takes a free one."
        ),
        service_option("--token", help="Secret that visitors must give. Prefer the variable."),
        *(_STORAGE if storage else ()),
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def serving(*arguments: Any, **values: Any) -> Any:
            page = {name: values.pop(name) for name in ("host", "port", "token")}
            if storage:
                page["clip_limit_bytes"] = values.pop("clip_limit") * 10**6
                page["keep_days"] = values.pop("keep_days")
            return command(*arguments, page=page, **values)

        decorated: Command = serving
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def serve_until_stopped(address: str, reviews: Path) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        click.echo(address)
        say(f"Open that address in a browser. Reviews go to {reviews}. Ctrl-C stops.")
        while True:
            time.sleep(3600)
