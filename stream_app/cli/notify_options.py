"""The options of the commands that send alerts."""

from functools import wraps
from typing import Any

import click

from stream_app.cli.kafka_options import Command, service_option
from stream_app.errors import StridulaError

_SECONDS = {"type": click.FloatRange(0, 10**8), "metavar": "SECONDS"}


def notify_options(command: Command) -> Command:
    """Adds --notify and its rules, passed as `notify`."""

    @service_option(
        "--notify",
        multiple=True,
        metavar="URL",
        help="Send alerts to this Apprise URL. May be repeated. Prefer the variable for secrets.",
    )
    @click.option(
        "--notify-class", multiple=True, metavar="CLASS", help="Only this class. May be repeated."
    )
    @service_option(
        "--notify-confidence",
        type=click.FloatRange(0, 1),
        default=0,
        help="The least confidence that is worth an alert.",
    )
    @service_option(
        "--notify-quiet", default=600, help="Between alerts for one class and station.", **_SECONDS
    )
    @service_option(
        "--notify-silence", default=300, help="Until a silent station is an alert.", **_SECONDS
    )
    @wraps(command)
    def with_rules(notify: tuple[str, ...], **options: Any) -> None:
        from stream_app.station.alerts import AlertRules
        from stream_app.station.receiver import Receiver

        rules = AlertRules(
            tuple(Receiver(url, number) for number, url in enumerate(dict.fromkeys(notify), 1)),
            *(
                options.pop(f"notify_{rule}")
                for rule in ("class", "confidence", "quiet", "silence")
            ),
        )
        if rules.classes and not notify:
            raise StridulaError("--notify-class needs a --notify URL to send alerts to")
        command(notify=rules, **options)

    return with_rules
