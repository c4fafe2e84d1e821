"""The `stridula` command. Each subcommand imports its machinery only when it runs."""

import gc
import os
import sys
from importlib import import_module

import click

from stream_app.errors import StridulaError

COMMANDS = (
    *("demo", "train", "classify", "find", "run", "review", "evaluate", "info"),
    *("worker", "send", "watch", "combine"),
)


class Commands(click.Group):
    """Finds subcommand NAME as the function NAME in the module NAME."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"stream_app.cli.{cmd_name}"), cmd_name)
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stridula")
def stridula() -> None:
    """Learn sounds or movements from a few recordings; classify files and live streams."""


def main() -> None:
    # Work is spread over processes and threads of our own; idle BLAS threads only burn CPU.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and results make many objects and few cycles; the usual pace of collection is waste.
    gc.set_threshold(50_000)
    # Once glibc has freed a block this large, it keeps each batch's memory for the next batch.
    bytes(24 * 2**20)
    try:
        stridula(prog_name="stridula")
    except (StridulaError, OSError) as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()  # nor is there any use in collecting on the way out
