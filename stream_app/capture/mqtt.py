"""Sensor readings from an MQTT topic."""

import hashlib
import math
import socket
import time
from typing import Any
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from stream_app.capture.feed import Feed, new_run
from stream_app.capture.json_readings import parse_json
from stream_app.capture.shapes import Shapes
from stream_app.errors import InputError, StridulaError
from stream_app.model.inputs import Readings

MAX_PAYLOAD_BYTES = 4 * 2**20
_TICK_S = 0.2
_RETRY_S = 2
_WARNING_EVERY_S = 60
_KEEPALIVE_S = 15


def send_mqtt(feed: Feed) -> None:
    _Subscriber(feed).run()


class _Subscriber:
    """Its session outlives it, so the broker keeps what is published while it is away."""

    def __init__(self, feed: Feed) -> None:
        self._feed, self._run = feed, new_run()
        url = self._url = urlsplit(feed.settings.source, allow_fragments=False)
        self._topic = unquote(url.path[1:])
        if not self._topic:
            raise StridulaError("name a topic, as in mqtt://HOST/plant/#")
        self._shapes = Shapes(feed.settings, feed.stream, feed.expected_channels)
        self._first_at = 0.0
        self._warned_at: dict[str, float] = {}
        own = f"{socket.gethostname()} {feed.destination} {feed.stream}".encode()
        name = f"stridula{hashlib.sha256(own).hexdigest()[:15]}"  # brokers must take 23 letters
        client = self._client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
        client.on_connect, client.on_subscribe = self._connected, self._subscribed
        client.on_message = self._received
        if url.username:
            client.username_pw_set(unquote(url.username), url.password and unquote(url.password))
        if url.scheme == "mqtts":
            client.tls_set()

    def run(self) -> None:
        url, stop = self._url, self._feed.stop
        port = url.port or (8883 if url.scheme == "mqtts" else 1883)
        while not stop.is_set():
            try:
                self._client.connect(url.hostname or "", port, _KEEPALIVE_S)
                while not self._client.loop(_TICK_S):
                    if stop.is_set():
                        self._client.disconnect()
                        return
                self._feed.trouble = "the broker closed the connection"
            except OSError as error:
                self._feed.trouble = f"cannot reach the broker ({error})"
            self._warn("connection", f"{self._feed.trouble}. Trying again")
            stop.wait(_RETRY_S)

    def _connected(self, client: Client, _data: Any, _flags: Any, reason: Any, _: Any) -> None:
        if reason.is_failure:
            raise StridulaError(f"the broker refuses ({reason}): check the user and password")
        try:
            client.subscribe(self._topic, qos=1)
        except ValueError:
            raise StridulaError("in a topic, + stands for one level, and # for the last") from None

    def _subscribed(self, _client: Client, _data: Any, _id: int, reasons: Any, _: Any) -> None:
        if reasons[0].is_failure:
            raise StridulaError(f"the broker does not let this user read {self._topic}")
        self._feed.trouble = None

    def _received(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        feed, now = self._feed, time.time()
        try:
            if len(message.payload) > MAX_PAYLOAD_BYTES:
                raise InputError(f"it has over {MAX_PAYLOAD_BYTES} bytes")
            document = parse_json(bytes(message.payload) or b"[]")
            found = self._shapes.read(document, message.topic, now)
        except InputError as error:
            found = [error]
        for part in found:
            if not isinstance(part, Readings):
                self._warn("message", f"a message on {message.topic!r} is unusable: {part}")
            elif not part.names:
                self._warn("message", f"a message on {message.topic!r} has no numbers")
            # A retained reading may be days old, and is of use only as the value that still holds.
            elif not message.retain or part.times[0] == now:
                named = feed.settings.stream and not feed.settings.stream_field
                stream = feed.stream if named else part.stream
                feed.sink.offer(replace(part, stream=stream, run=self._run))
                feed.is_live = True
                self._first_at = self._first_at or now
                feed.seconds = now - self._first_at

    def _warn(self, kind: str, text: str) -> None:
        if time.monotonic() >= self._warned_at.get(kind, -math.inf) + _WARNING_EVERY_S:
            self._warned_at[kind] = time.monotonic()
            self._feed.warn(text)
