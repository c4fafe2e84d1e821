"""The watchdog, and the HTTP endpoints for metrics, liveness and readiness."""

import logging
import os
import threading
import time
from collections.abc import Iterable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from stream_app.errors import StridulaError

log = logging.getLogger(__name__)
_TICK_S = 0.1
_UNREADY_AFTER_S = 5.0
_GRACE_S = 3.5


class Watchdog(threading.Thread):
    """Ends the process when it makes no progress, or is slow to stop, whatever it is stuck in.

    That is safe at any moment, since nothing is acked before its results are stored.
    """

    def __init__(self, stall_timeout: float) -> None:
        super().__init__(name="watchdog", daemon=True)
        self.waiting_for = "Kafka"
        self.exit_status: int | None = None
        self._stall_timeout = stall_timeout
        self._stalled_s = 0.0
        self._has_progressed = False
        self._deadline = float("inf")

    @property
    def is_live(self) -> bool:
        return self.is_alive() and not self.exit_status

    @property
    def is_ready(self) -> bool:
        is_working = self._has_progressed and self._stalled_s < _UNREADY_AFTER_S
        return is_working and self.exit_status is None

    def note_progress(self) -> None:
        self._stalled_s = 0.0
        self._has_progressed = True

    def begin_exit(self, status: int) -> None:
        """Allow a few seconds to commit and leave the group."""
        self.exit_status = self.exit_status or status
        self._deadline = min(self._deadline, time.monotonic() + _GRACE_S)

    def run(self) -> None:
        while time.monotonic() < self._deadline:
            time.sleep(_TICK_S)
            self._stalled_s += _TICK_S  # in ticks, so that time spent suspended does not count
            if self._stalled_s > self._stall_timeout:
                log.error(
                    "No progress for %g s, waiting for %s. Exiting.",
                    self._stall_timeout,
                    self.waiting_for,
                )
                os._exit(1)
        os._exit(self.exit_status or 0)


def serve_health(
    host: str, ports: Iterable[int], watchdog: Watchdog, registry: CollectorRegistry
) -> str:
    """Serve /metrics, /live and /ready on the first of the ports that is free; give the URL."""

    class Endpoints(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            checks = {"/live": watchdog.is_live, "/ready": watchdog.is_ready}
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._reply(HTTPStatus.OK, generate_latest(registry))
            elif path in checks:
                self._reply(HTTPStatus.OK if checks[path] else HTTPStatus.SERVICE_UNAVAILABLE)
            else:
                self._reply(HTTPStatus.NOT_FOUND)

        def _reply(self, status: HTTPStatus, metrics: bytes | None = None) -> None:
            self.send_response(status)
            self.send_header("Content-Type", CONTENT_TYPE_LATEST if metrics else "text/plain")
            self.end_headers()
            self.wfile.write(metrics or f"{status.phrase}\n".encode())

        def log_message(self, format: str, *args: Any) -> None:
            """Scrapes and probes would drown the log."""

    problem = ""
    for port in ports:
        try:
            server = ThreadingHTTPServer((host, port), Endpoints)
        except OSError as error:
            problem = f"{host}:{port} ({error.strerror})"
            continue
        threading.Thread(target=server.serve_forever, name="health", daemon=True).start()
        return f"http://{host}:{server.server_port}"
    raise StridulaError(f"cannot serve metrics on {problem}: choose another --metrics-port")
