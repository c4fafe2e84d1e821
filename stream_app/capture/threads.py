"""Running sources side by side, each in its own thread, into one sink."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from stream_app.capture.card import send_card
from stream_app.capture.feed import Feed, Stopped
from stream_app.capture.folder import follow_folder
from stream_app.capture.playback import send_files
from stream_app.capture.settings import Kind, SourceSettings
from stream_app.capture.sink import Sink, SinkError
from stream_app.errors import StridulaError

TICK_S = 0.2
STOP_S = 2.0  # for sources to finish; one that is stuck in a read is left behind
LAST_DELIVERY_S = 3.0


class Sending:
    """Starts the sources. What goes wrong with one is logged, and the others carry on."""

    def __init__(self, sink: Sink, sources: Sequence[SourceSettings], **of_feeds: Any) -> None:
        self._sink = sink
        self._stop = threading.Event()
        self.feeds = [Feed(sink, each.name, each, self._stop, **of_feeds) for each in sources]
        self._running = {
            threading.Thread(target=_run, args=(feed,), daemon=True): feed for feed in self.feeds
        }
        for thread in self._running:
            thread.start()

    @property
    def seconds(self) -> float:
        return sum(feed.seconds for feed in self.feeds)

    @property
    def failed(self) -> bool:
        return any(feed.failed for feed in self.feeds)

    def finish(self, tick: Callable[[], None], *, stays: bool = False) -> None:
        """Call `tick` often until Ctrl-C or, unless it `stays`, the sources end; close the sink."""
        try:
            while (alive := [thread for thread in self._running if thread.is_alive()]) or stays:
                self._sink.check()
                (alive[0].join if alive else time.sleep)(TICK_S)
                tick()
            self._sink.close()
        except KeyboardInterrupt:
            self._interrupt()

    def _interrupt(self) -> None:
        self._stop.set()
        deadline = time.monotonic() + STOP_S
        for thread, feed in self._running.items():
            thread.join(deadline - time.monotonic())
            if feed.settings.kind in (Kind.URL, Kind.CARD) and not (feed.seconds or feed.failed):
                feed.fail("it never gave any audio")
        self._sink.close(patience_s=LAST_DELIVERY_S)


def _run(feed: Feed) -> None:
    try:
        _runner(feed.settings)(feed)
    except Stopped:
        if not feed.settings.follow:
            feed.fail("stopped before the end of the recording")
    except SinkError:
        feed.failed = True  # closing the sink says why, once for all sources
    except (StridulaError, OSError) as error:
        feed.fail(error)
    except BaseException:
        feed.failed = True
        raise
    finally:
        feed.is_done = True


def _runner(settings: SourceSettings) -> Callable[[Feed], None]:
    """Libraries are loaded only for the sources that need them."""
    match settings.kind:
        case Kind.PIPE:
            from stream_app.capture.pipe import send_pipe

            return send_pipe
        case Kind.URL:
            from stream_app.capture.network import send_url

            return send_url
        case Kind.MQTT:
            from stream_app.capture.mqtt import send_mqtt

            return send_mqtt
        case Kind.CARD:
            return send_card
        case Kind.FOLDER if settings.follow:
            return follow_folder
        case _:
            return send_files
