"""Who gets an answer from the server that these tests start."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from stream_app.dashboard.guard import check_exposure
from stream_app.dashboard.watching import watch_kafka
from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection
from tests.support.field import Client, Field, detection

TOKEN = "a-token-for-these-tests"
JSON = {"Content-Type": "application/json"}
PRIVATE = ["/api/stations", "/api/sounds", "/api/detections.csv", "/api/sounds/1/audio"]


@pytest.fixture(scope="module")
def shared(broker):
    connection = Connection(broker=broker.address, prefix="guard")
    Field(connection).publish([detection()])
    return connection


@pytest.fixture(scope="module")
def local(shared, tmp_path_factory):
    with watch_kafka(shared, tmp_path_factory.mktemp("local")) as hub:
        Client(hub.address).sounds(1)
        yield hub.address


@pytest.fixture(scope="module")
def locked(shared, tmp_path_factory):
    with watch_kafka(shared, tmp_path_factory.mktemp("locked"), token=TOKEN) as hub:
        yield hub.address


def ask(address, path, headers=None, body=None):
    with closing(http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)) as server:
        server.request("GET" if body is None else "POST", path, body, headers or {})
        response = server.getresponse()
        response.read()
        return response


def test_the_default_address_is_loopback(local):
    assert urlsplit(local).hostname == "127.0.0.1"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7", "station.example"])
def test_any_other_address_needs_a_good_token(host):
    with pytest.raises(StridulaError, match="needs a token"):
        check_exposure(host, None)
    with pytest.raises(StridulaError, match="shorter than 16"):
        check_exposure(host, "1234")
    check_exposure(host, TOKEN)


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8710", 200),
        ("[::1]:8710", 200),
        ("other.example", 403),
        ("localhost.other.example", 403),
        ("127.0.0.1.other.example:8710", 403),
        ("[", 403),
    ],
)
def test_without_a_token_only_loopback_names_are_served(local, host, status):
    assert ask(local, "/api/stations", {"Host": host}).status == status


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_site_can_link_but_neither_read_nor_review(local, headers):
    assert ask(local, "/", headers).status == 200
    assert {ask(local, path, headers).status for path in PRIVATE} == {403}
    assert ask(local, "/api/sounds/1/review", JSON | headers, '{"label": "x"}').status == 403
    assert not Client(local).sounds(1)[0]["reviewed"]


def test_a_form_cannot_review(local):
    plain = {"Content-Type": "text/plain"}
    assert ask(local, "/api/sounds/1/review", plain, '{"label": "x"}').status == 415


@pytest.mark.parametrize("path", ["/", "/static/main.js", "/api/status", "/absent"])
def test_every_answer_forbids_framing_and_outside_requests(local, path):
    policy = ask(local, path).headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_with_a_token_nothing_is_given_without_it(locked):
    wrong = {"Authorization": f"Bearer {TOKEN}é"}
    assert {ask(locked, path, given).status for path in PRIVATE for given in ({}, wrong)} == {401}
    assert ask(locked, "/api/sounds/1/review", JSON, '{"label": "x"}').status == 401
    assert ask(locked, "/").headers["Location"] == "/sign-in"
    right = {"Authorization": f"Bearer {TOKEN}", "Host": "station.example"}
    assert ask(locked, "/api/stations", right).status == 200


def test_signing_in_gives_a_cookie_that_does_not_hold_the_token(locked):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert "Set-Cookie" not in ask(locked, "/sign-in", form, "token=guess").headers
    cookie = ask(locked, "/sign-in", form, f"token={TOKEN}").headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert TOKEN not in cookie
    signed_in = {"Cookie": cookie.split(";")[0]}
    assert ask(locked, "/api/stations", signed_in).status == 200
    assert (
        ask(locked, "/api/stations", signed_in | {"Origin": "https://other.example"}).status == 403
    )


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/api/sounds?limit=100000", None, 400),
        ("/api/sounds?since=yesterday", None, 400),
        ("/api/sounds?show=1%3D1", None, 400),
        ("/api/sounds/" + "9" * 30, None, 400),
        ("/api/sounds/99", None, 404),
        ("/api/sounds/1/picture", None, 410),
        ("/api/sounds/1/audio?slow=0", None, 400),
        ("/api/activity", None, 400),
        ("/api/live?station=pond&partition=-1", None, 400),
        ("/static/../server.py", None, 404),
        ("/api/sounds/1/review", "{", 400),
        ("/api/sounds/1/review", "{}", 400),
        ("/api/sounds/1/review", '{"label": " "}', 400),
        ("/api/sounds/1/review", '{"label": "\\u0000"}', 400),
        ("/api/sounds/1/review", json.dumps({"label": "x" * 201}), 400),
        ("/api/sounds/1/review", json.dumps({"label": "x" * 9000}), 413),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_is_refused(local, path, body, status):
    assert ask(local, path, JSON, body).status == status
