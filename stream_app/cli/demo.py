"""`stridula demo`."""

import math
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_app.cli.data_options import Data
from stream_app.cli.kafka_options import kafka_options
from stream_app.cli.terminal import progress_bar
from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection

if TYPE_CHECKING:
    from stream_app.demo.score import Score, Station

_ERASE_LINE_ABOVE = "\x1b[F\x1b[K"
_STOP_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


@click.command()
@click.argument("data", required=False, type=click.Path(path_type=Path))
@kafka_options(required=False)
@click.option("--headless", is_flag=True, help="Print plain lines in place of the live table.")
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    metavar="N",
    help="Stop N seconds after the first result.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="The page's; by default a free one."
)
def demo(
    data: Path | None,
    connection: Connection | None,
    headless: bool,
    seconds: float | None,
    port: int,
) -> None:
    """Train, stream through Kafka, and show what the model hears.

    DATA is as for `train`; without it, synthetic crickets sing and a pump breaks down. Without
    --broker, an in-process stand-in takes the place of Kafka. On a real broker the demo makes
    topics of its own, and deletes them when it ends.
    """
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt)
    from stream_app.demo.data import hold_out, synthetic_pump, synthetic_songs
    from stream_app.demo.pipeline import Pipeline
    from stream_app.demo.score import Score
    from stream_app.demo.stations import STATIONS, Programme
    from stream_app.kafka.embedded import embedded_cluster
    from stream_app.kafka.scratch import scratch_topics
    from stream_app.training.learn import Settings, train

    given = Data((data,)) if data else None
    learned, held_out = hold_out(given.load()) if given else synthetic_songs()
    kind = "recordings" if data else "synthetic cricket songs"
    _fact("Data", f"{len(learned)} {kind} to learn from, {len(held_out)} others to play")
    score = Score()
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        if is_mock := connection is None:
            connection = stack.enter_context(embedded_cluster())
            _fact("Kafka", "an in-process mock cluster; --broker uses a real one")
        else:
            connection = stack.enter_context(scratch_topics(connection, "demo"))
            _fact("Kafka", f"{connection.broker}, on temporary topics {connection.prefix}.*")
        pipeline = Pipeline(stack, connection, port)
        began = time.monotonic()
        with progress_bar("Training") as progress:
            model = train(learned, progress, skip=(given or Data(())).skip)
        if sys.stderr.isatty():
            click.echo(_ERASE_LINE_ABOVE, nl=False, err=True)
        _fact("Model", f"{len(model.classes)} classes, trained in {time.monotonic() - began:.1f} s")
        pipeline.play(Programme(held_out, model, STATIONS), connection)
        if not given:
            normal, faulty = synthetic_pump()
            alarms = train(normal, settings=Settings(window_s=1))
            pipeline.play(Programme(faulty, alarms, ["pump"]), pipeline.new_inlet(is_mock))
        stack.callback(_ignore_signals)
        _fact("Page", click.style(pipeline.page, underline=True), err=False)
        show = _show_lines if headless or not sys.stdout.isatty() else _show_table
        show(score, pipeline.follow(score, seconds or math.inf))
    if not score.verdicts:
        raise StridulaError("stopped before any result came through")
    click.echo(score.summary())


def _interrupt(*_: object) -> None:
    _ignore_signals()
    raise KeyboardInterrupt


def _ignore_signals() -> None:
    """Cleaning up takes a moment, and a second Ctrl-C must not leave it half done."""
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)


def _fact(title: str, text: str, *, err: bool = True) -> None:
    click.echo(f"{click.style(f'{title:<8}', bold=True)} {text}", err=err)


def _show_table(score: Score, updates: Iterator[list[Station]]) -> None:
    from rich.live import Live

    from stream_app.demo.screen import Screen

    with Live(Screen(score), auto_refresh=False) as live:
        for heard in updates:
            if heard or not score.verdicts:
                live.refresh()


def _show_lines(_score: Score, updates: Iterator[list[Station]]) -> None:
    """At most one line a second for each station."""
    from stream_app.demo.screen import plain_line

    shown_at: dict[str, float] = {}
    for heard in updates:
        for station in heard:
            if time.monotonic() - shown_at.get(station.name, -math.inf) >= 0.9:
                shown_at[station.name] = time.monotonic()
                click.echo(plain_line(station))
