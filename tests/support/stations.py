"""`stridula run` as a process, and a webhook on loopback for its alerts."""

import json
import socket
import subprocess
import threading
import urllib.request
from contextlib import closing, contextmanager

import numpy as np

from stream_app.history.data_folder import History
from stream_app.synthetic import cricket_song
from tests.support.environment import STRIDULA
from tests.support.media_servers import RATE, serving
from tests.support.workers import wait_for


def song(species, seconds, seed=10, rate=RATE):
    """Synthetic, as 16-bit samples."""
    return (cricket_song(species, seconds, rate, seed) * 32767).astype(np.int16)


class StationProcess:
    def __init__(self, *arguments, command="run", **options):
        command = [*STRIDULA, command, *map(str, arguments), "--port", "0"]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options
        )
        self.log = ""
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()
        self.address = self.process.stdout.readline().decode().strip()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()
            self._reader.join()

    def _read_log(self):
        for line in self.process.stderr:
            self.log += line.decode()

    def until(self, condition):
        def check():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_for(check, "the station")

    def until_logged(self, text, times=1):
        self.until(lambda: self.log.count(text) >= times)

    def stop(self):
        self.process.terminate()
        status = self.process.wait(60)
        self._reader.join()
        return status

    def get(self, path, body=None):
        data, kind = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.address}api/{path}", data, kind)
        with urllib.request.urlopen(request, timeout=60) as answer:
            is_json = answer.headers.get_content_type() == "application/json"
            return json.load(answer) if is_json else answer.read()

    def sounds(self):
        return self.get("sounds?limit=500")["sounds"]

    def problem(self):
        return self.get("status")["problem"] or ""


def stored(folder):
    """The detections in a data folder that no station has open."""
    with closing(History(folder, 10**9)) as history:
        return [detection for _, detection in history.detections_after(0, 10**6)]


@contextmanager
def refusing():
    """Yield `HOST:PORT` of a port that is held, so that nothing can answer on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


class Webhook:
    """Keeps what it accepts. With `status=None` it never answers."""

    def __init__(self, status=200):
        self.status, self.tries, self.alerts = status, 0, []

    def handle(self, peer, _number):
        _, headers = peer.request()
        alert = json.loads(peer.read(int(headers["content-length"])))
        status, self.tries = self.status, self.tries + 1
        if status is None:
            peer.closing.wait()
        if status == 200:
            self.alerts.append(alert)
        peer.write(f"HTTP/1.0 {status} So\r\nContent-Length: 0\r\n\r\n".encode())

    @property
    def titles(self):
        return [alert["title"] for alert in self.alerts]


@contextmanager
def webhook(status=200):
    hook = Webhook(status)
    with serving(hook.handle) as address:
        hook.url = f"json://me:hunter2@{address}/hunter2"
        yield hook
