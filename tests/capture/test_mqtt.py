"""Against Mosquitto."""

import getpass
import json
import socket
import subprocess
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from paho.mqtt.publish import multiple

from stream_app.capture.mqtt import send_mqtt
from stream_app.errors import StridulaError
from tests.support.broker import free_port
from tests.support.environment import program
from tests.support.plants import START_S, rows_of, workout
from tests.support.sending import make_feed, running, until

PASSWORD = "p@ss/word"


class Mosquitto:
    def __init__(self, folder):
        self.port, self._settings, users = free_port(), folder / "mosquitto.conf", folder / "users"
        add_user = [program("mosquitto_passwd"), "-c", "-b", users, "ann", PASSWORD]
        subprocess.run(add_user, check=True)
        self._log = folder / "log"
        self._settings.write_text(
            f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\npassword_file {users}\n"
            f"persistence true\npersistence_location {folder}/\n"
            f"log_dest file {self._log}\nlog_type subscribe\n"
        )

    def start(self):
        self._process = subprocess.Popen([program("mosquitto"), "-c", self._settings])
        until(self._answers)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def url(self, topic, password="p%40ss%2Fword"):
        return f"mqtt://ann:{password}@127.0.0.1:{self.port}/{topic}"

    def wait_for_a_subscriber(self):
        until(lambda: "stridula" in self._log.read_text())

    def publish(self, messages, retain=False):
        messages = [(topic, json.dumps(value), 1, retain) for topic, value in messages]
        multiple(messages, "127.0.0.1", self.port, auth={"username": "ann", "password": PASSWORD})

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True


@pytest.fixture
def mosquitto(tmp_path):
    server = Mosquitto(tmp_path)
    server.start()
    yield server
    server.stop()


def test_nothing_is_lost_while_the_sender_or_the_broker_is_away(mosquitto, caplog):
    readings = workout(1)
    messages = [("plant/p7", {"ts": ms, "values": values}) for ms, values in rows_of(readings)]
    with running(send_mqtt, make_feed(mosquitto.url("plant/#"))) as first:
        mosquitto.wait_for_a_subscriber()
        mosquitto.publish([*messages[:50], ("office/door", 1), ("plant/p7", "on")])
        until(lambda: "has no numbers" in caplog.text)
    mosquitto.publish(messages[50:100])
    with running(send_mqtt, make_feed(mosquitto.url("plant/#"))) as second:
        until(lambda: len(second.pieces) >= 50)
        mosquitto.stop()
        mosquitto.start()
        mosquitto.publish(messages[100:])
        until(lambda: second.pieces[-1].times[0] == readings.times[-1])
    pieces = first.pieces + second.pieces
    times, rows = np.unique([piece.times[0] for piece in pieces], return_index=True)
    assert_array_equal(times, readings.times)
    assert_array_equal([pieces[row].values[0] for row in rows], readings.values)
    assert {piece.stream for piece in pieces} == {"plant/p7"}
    assert "Trying again" in caplog.text


def test_one_tag_to_a_topic_with_retained_values(mosquitto):
    old = ("plant/p7/ay", {"ts": START_S, "value": 1})
    mosquitto.publish([("plant/p7/ax", 0.5), old], retain=True)
    with running(send_mqtt, make_feed(mosquitto.url("plant/+/+"))) as sink:
        mosquitto.wait_for_a_subscriber()
        mosquitto.publish([("plant/p7/az", 2)])
        until(lambda: len(sink.pieces) == 2)
    found = [(piece.stream, *piece.names, piece.values.item()) for piece in sink.pieces]
    assert found == [("plant/p7", "ax", 0.5), ("plant/p7", "az", 2)]


@pytest.mark.parametrize(
    ("topic", "password", "words"),
    [("plant", "wrong", "check the user and password"), ("a/#/b", "p%40ss%2Fword", "the last")],
)
def test_what_cannot_work_is_an_error(mosquitto, topic, password, words):
    with pytest.raises(StridulaError, match=words):
        send_mqtt(make_feed(mosquitto.url(topic, password)))
