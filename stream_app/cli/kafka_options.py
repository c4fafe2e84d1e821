"""The options of every command that talks to Kafka."""

import functools
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from stream_app.kafka.connection import DEFAULT_PREFIX, SASL_MECHANISMS, Connection

Command = Callable[..., Any]
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def service_option(flag: str, **settings: Any) -> Callable[[Command], Command]:
    """An option `--some-name` that can also be set as `STRIDULA_SOME_NAME`."""
    name = flag.split("/")[0].removeprefix("--").replace("-", "_")
    settings.setdefault("show_default", True)
    return click.option(flag, envvar=f"STRIDULA_{name.upper()}", show_envvar=True, **settings)


def kafka_options(*, required: bool = True) -> Callable[[Command], Command]:
    """Add the options and pass `connection`, which is None if an optional broker is not given."""
    options = [
        service_option("--broker", required=required, metavar="HOST:PORT", help="Kafka's address."),
        service_option("--prefix", default=DEFAULT_PREFIX, help="Start of the topics' names."),
        service_option(
            "--tls/--no-tls",
            default=None,
            show_default="on with a user name or certificate",
            help="Encrypt, and verify the broker's certificate.",
        ),
        service_option("--ca-file", type=_FILE, help="Authorities to trust, as PEM."),
        service_option("--cert-file", type=_FILE, help="Client certificate, as PEM."),
        service_option("--key-file", type=_FILE, help="Key of the client certificate, as PEM."),
        service_option(
            "--sasl-mechanism",
            type=click.Choice(SASL_MECHANISMS, case_sensitive=False),
            default=SASL_MECHANISMS[0],
            help="How to sign in, with a user name.",
        ),
        service_option("--username", help="SASL user name."),
        service_option("--password", help="SASL password. Prefer the variable: `ps` shows this."),
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def connected(*arguments: Any, **values: Any) -> Any:
            settings = {field.name: values.pop(field.name) for field in fields(Connection)}
            connection = None if settings["broker"] is None else Connection(**settings)
            return command(*arguments, connection=connection, **values)

        decorated: Command = connected
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate
