"""A station's parts, started and stopped together."""

import hashlib
import logging
import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path

from msgspec.structs import replace

from stream_app.capture.feed import Feed
from stream_app.capture.settings import Kind, SourceSettings
from stream_app.capture.threads import Sending
from stream_app.dashboard.board import SILENT_AFTER_S
from stream_app.dashboard.hub import Hub
from stream_app.errors import StridulaError
from stream_app.history.sounds import now_ms
from stream_app.kafka.connection import Connection
from stream_app.model.reloading import ModelFile
from stream_app.model.results import UNKNOWN
from stream_app.station.alerts import AlertRules, alerting
from stream_app.station.buffer import SampleBuffer
from stream_app.station.classifying import Classifying
from stream_app.station.inbox import Inbox
from stream_app.station.outbox import Outbox

log = logging.getLogger(__name__)


def check_station(
    model_file: ModelFile, sources: Sequence[SourceSettings], folder: Path, rules: AlertRules
) -> None:
    """Refuse what would go wrong without a sign."""
    classes = model_file.model.classes
    known = {name.casefold() for name in (*classes, UNKNOWN)}
    for name in rules.classes:
        if name.casefold() not in known:
            raise StridulaError(f"--notify-class {name}: the model knows {', '.join(classes)}")
    for settings in sources:
        source = Path(settings.source)
        if settings.kind is Kind.FOLDER and folder.resolve().is_relative_to(source.resolve()):
            raise StridulaError(
                f"{source} holds the data folder, whose clips it would hear: move it with --data"
            )


def _has_spoken(feed: Feed) -> bool:
    return feed.is_live or feed.seconds > 0


class Station:
    def __init__(self, hub: Hub, buffer: SampleBuffer, folder: Path, model_file: ModelFile) -> None:
        self._hub, self._buffer, self._folder, self._model_file = hub, buffer, folder, model_file
        self._inbox = Inbox()
        self._feeds: dict[str, Feed] = {}
        self._ended: set[str] = set()
        self._started_ms = now_ms()

    def run(
        self,
        sources: Sequence[SourceSettings],
        rules: AlertRules,
        connection: Connection | None,
        outbox_limit_bytes: int,
    ) -> None:
        """Go on until Ctrl-C, whether or not the sources do."""
        with ExitStack() as stack:
            stack.callback(self._inbox.check)
            outbox = None
            if connection:
                from stream_app.kafka.uplink import Uplink  # librdkafka takes 10 MB

                path = self._folder / "outbox.sqlite"
                outbox = Outbox(path, self._hub, Uplink(connection), outbox_limit_bytes)
                stack.enter_context(closing(outbox))
            stack.enter_context(alerting(self._hub, self._folder, rules, self._is_watched))
            classifying = Classifying(self._model_file, self._hub, self._buffer, outbox)
            thread = threading.Thread(target=classifying.run, args=(self._inbox,), daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(self._inbox.close)
            sending = Sending(
                self._inbox,
                [self._with_ledger(settings) for settings in sources],
                expected_rate=self._model_file.model.rate,
                expected_channels=self._model_file.model.channels,
                destination=str(self._folder.absolute()),
                is_repeatable=True,
            )
            self._feeds = {feed.stream: feed for feed in sending.feeds}
            sending.finish(self._tick, stays=True)

    def _with_ledger(self, settings: SourceSettings) -> SourceSettings:
        """What was taken from a followed folder belongs with the history that holds it."""
        digest = hashlib.sha256(settings.name.encode()).hexdigest()[:12]
        return replace(settings, state=settings.state or f"{self._folder}/followed-{digest}.db")

    def _is_watched(self, station: str, heard_ms: int) -> bool:
        """A recording that is through is not missed, nor is a source of earlier days."""
        for feed in self._feeds.values():
            if station in feed.streams or (station == feed.stream and not _has_spoken(feed)):
                return feed.is_live or feed.failed or not feed.is_done
        return heard_ms > self._started_ms

    def _tick(self) -> None:
        feeds = self._feeds.values()
        if all(
            feed.is_done and feed.failed and (feed.is_live or not feed.seconds) for feed in feeds
        ):
            raise StridulaError("there is nothing to listen to")
        for name, feed in self._feeds.items():
            self._hub.report(("source", name), feed.trouble and f"{name}: {feed.trouble}.")
            is_overdue = now_ms() - self._started_ms > 1000 * SILENT_AFTER_S
            is_missed = not _has_spoken(feed) and (feed.trouble or is_overdue)
            if is_missed and self._hub.board.since(name, 0)[0] is None:
                self._hub.board.remember([(name, self._started_ms)])
            if feed.is_done and self._inbox.is_empty and name not in self._ended:
                self._ended.add(name)
                length = timedelta(seconds=round(feed.seconds))
                log.warning("%s: ended after %s; the page stays up", name, length)
