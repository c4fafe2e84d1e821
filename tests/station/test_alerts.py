from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy
from itertools import count
from types import SimpleNamespace

import pytest

from stream_app.dashboard import board
from stream_app.dashboard.hub import Hub
from stream_app.model.results import Detection, Result
from stream_app.station import alerts
from stream_app.station.alerts import AlertRules, alerting
from stream_app.station.buffer import SampleBuffer
from stream_app.station.receiver import Alert, Receiver
from tests.support.media_servers import serving
from tests.support.sending import until
from tests.support.stations import webhook

NUMBERS = count()


def place(label, stream="pond", confidence=0.9, days_old=0):
    start = datetime.now(UTC) - timedelta(days=days_old)
    return {
        **{"version": 1, "model": "m", "id": str(next(NUMBERS)), "stream": stream, "run": "r"},
        **{"start_s": 0, "end_s": 0.1, "start": start, "end": start + timedelta(seconds=0.1)},
        **{"label": label, "confidence": confidence},
    }


def detection(*arguments, departing=(), **options):
    parts = {"continues": False, "profile": {}, "template": {}, "departing": departing}
    return Detection(**place(*arguments, **options), **parts)


def result(stream):
    return Result(**place("Frog", stream), top="Frog", present={}, memberships={"Frog": 1})


@pytest.fixture
def watching(history, tmp_path, monkeypatch):
    monkeypatch.setattr(alerts, "FIRST_RETRY_S", 0.02)

    @contextmanager
    def watch(*hooks, classes=(), confidence=0, quiet_s=600, silence_s=0):
        receivers = tuple(Receiver(hook.url, number) for number, hook in enumerate(hooks, 1))
        rules = AlertRules(receivers, classes, confidence, quiet_s, silence_s)
        with (
            closing(Hub(history, SampleBuffer(), "", of_files=False)) as hub,
            alerting(hub, tmp_path, rules),
        ):
            yield hub

    return watch


def test_classes_confidence_and_quiet_time_choose_the_alerts(watching):
    rules = {"classes": ("FROG", "unknown"), "confidence": 0.8}
    with webhook() as hook, watching(hook, **rules) as hub:
        hub.add_detections(
            [
                *(detection("Toad"), detection("Frog", confidence=0.79)),
                detection("Frog", "last year's", days_old=365),
                *(detection("Frog", confidence=0.8), detection("Frog"), detection("Frog", "barn")),
                detection("unknown", "pump", departing=("flow",)),
            ]
        )
        until(lambda: "pump" in str(hook.titles))
    assert hook.titles == ["Frog at pond", "Frog at barn", "Something unusual at pump"]
    assert "confidence 80%" in hook.alerts[0]["message"]
    assert "flow" in hook.alerts[2]["message"]


def test_the_quiet_time_ends(watching, monkeypatch):
    with webhook() as hook, watching(hook) as hub:
        hub.add_detections([detection("Frog")])
        until(lambda: hook.alerts)
        monkeypatch.setattr(alerts, "now_ms", lambda: board.now_ms() + 601_000)
        hub.add_detections([detection("Frog")])
        until(lambda: len(hook.alerts) == 2)


def test_a_failing_receiver_holds_up_no_other_and_is_served_after_a_restart(
    watching, caplog, tmp_path
):
    with webhook(None) as mute, webhook(500) as failing, webhook() as sound:
        with watching(mute, failing, sound) as hub:
            hub.add_detections([detection("Frog")])
            until(lambda: sound.alerts and failing.tries >= 3)
            assert "receiver 2" in hub.problem
            assert "500" in hub.problem
            until(lambda: (tmp_path / "alerts.json").read_text().count('"title"') == 2)
        assert "hunter2" not in caplog.text + hub.problem + (tmp_path / "alerts.json").read_text()
        hub.add_detections([detection("Frog"), detection("Toad")])  # while it was down
        with watching(failing, sound) as hub:
            until(lambda: hub.problem)
            failing.status = 200
            until(lambda: len(failing.alerts) == len(sound.alerts) == 2 and not hub.problem)
    assert sound.titles == failing.titles == ["Frog at pond", "Toad at pond"]


def test_what_came_while_alerts_were_off_is_not_told(watching):
    with webhook() as hook:
        for hooks in ([hook], []):
            with watching(*hooks) as hub:
                pass
        hub.add_detections([detection("Frog")])
        with watching(hook) as hub:
            hub.add_detections([detection("Toad")])
            until(lambda: hook.alerts)
    assert hook.titles == ["Toad at pond"]


def test_silent_stations_share_one_alert_that_a_restart_does_not_repeat(watching, monkeypatch):
    with webhook() as hook:
        with watching(hook) as hub:
            hub.board.remember([("retired", 1000)])
            hub.add_results([result("pond"), result("barn")])
            with monkeypatch.context() as later:
                later.setattr(board, "SILENT_AFTER_S", -1)
                until(lambda: hook.alerts)
                hub.close()
        with watching(hook) as hub:
            hub.add_results([result("pond")])
            until(lambda: "works again" in str(hook.titles))
    silent, back = (alert["message"].splitlines() for alert in hook.alerts)
    assert [line.split()[0] for line in silent] == ["barn", "pond"]
    assert back == ["pond gives results again."]


def test_a_full_disk_is_an_alert(watching, monkeypatch):
    monkeypatch.setattr(alerts.shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    with webhook() as hook, watching(hook):
        until(lambda: "nearly full" in str(hook.alerts))


def test_names_stay_text_in_a_mail():
    mails = []

    def mail_server(peer, _number):
        peer.write(b"220 here\r\n")
        while line := peer.readline():
            if line.upper().startswith(b"DATA"):
                peer.write(b"354 go on\r\n")
                mails.append(b"".join(iter(peer.readline, b".\r\n")))
            peer.write(b"250 ok\r\n")

    name = "<img src=x> @everyone\r\nBcc: other@example.org"
    with serving(mail_server) as address:
        url = f"mailto://{address}?from=a@example.org&to=b@example.org&smtp=127.0.0.1&format=html"
        assert Receiver(url, 1).deliver(Alert(name, name, False, 0)) is None
    mail = message_from_bytes(mails[0], policy=policy.default)
    assert mail["Bcc"] is None
    html = mail.get_body(("html",)).get_content()
    assert "&lt;img" in html
    assert "@everyone" not in html
