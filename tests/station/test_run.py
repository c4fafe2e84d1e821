import io
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np
import pytest
import soundfile
from paho.mqtt import publish

from stream_app.model.store import save_model
from stream_app.synthetic import SPECIES
from tests.capture.test_same_as_classify import by_file, write_songs, write_tables
from tests.cli.test_documentation import blocks, commands
from tests.support.broker import free_port
from tests.support.environment import ROOT, STRIDULA, program, run_stridula
from tests.support.media_servers import RATE, serving
from tests.support.models import movement
from tests.support.stations import StationProcess, refusing, song, stored, webhook

GUIDE = ROOT / "docs" / "station.md"


@pytest.mark.parametrize(
    ("model", "write"), [("cricket_model_path", write_songs), ("sensor_model_path", write_tables)]
)
def test_a_station_finds_what_classify_finds_once(model, write, request, tmp_path):
    model_path, data = request.getfixturevalue(model), tmp_path / "data"
    (folder := tmp_path / "card").mkdir()
    write(folder)
    replayed = run_stridula("classify", model_path, folder, "--per", "event", "--format", "jsonl")
    expected = by_file(replayed.stdout.splitlines())
    assert len(expected) >= 2
    if write is write_songs:
        assert {each["label"] for each in expected["duet.wav"]} == set(SPECIES[:2])
    for _ in range(2):
        with StationProcess(model_path, folder, "--data", data) as station:
            station.until_logged("ended after")
        assert by_file(map(msgspec.json.encode, stored(data))) == expected  # after kill -9


def test_clips_of_a_long_recording_are_its_samples_and_can_be_reviewed(
    cricket_model_path, tmp_path
):
    sound = np.concatenate([song(SPECIES[n % 2], 20, seed=10 + n) for n in range(10)])
    soundfile.write(tmp_path / "night.wav", sound, RATE)
    with StationProcess(cricket_model_path, "night.wav", cwd=tmp_path) as station:
        station.until_logged("night: ended after 0:03:20")
        found = [each for each in station.sounds() if each["kind"] == "detection"]
        assert len(found) >= 10
        for each in found:
            start_s = station.get(f"sounds/{each['id']}")["start_s"]
            clip, _ = soundfile.read(
                io.BytesIO(station.get(f"sounds/{each['id']}/clip")), dtype="int16"
            )
            first = max(0, int(np.floor((start_s - 2) * RATE)))
            np.testing.assert_array_equal(clip, sound[first : first + len(clip)])
            assert len(clip) / RATE >= (each["end_ms"] - each["start_ms"] - 1) / 1000
        station.get(f"sounds/{found[0]['id']}/review", {"label": "Frog"})
        live = station.get("live?station=night")
        assert live["picture"]
        cursor = "&".join(f"{name}={value}" for name, value in live["cursor"].items())
        assert "picture" not in station.get(f"live?station=night&{cursor}")
        assert station.stop() == 0
    assert "Frog" in (tmp_path / "stridula-data/reviews/manifest.csv").read_text()


def test_a_camera_that_fails_is_shown_told_of_and_comes_back(cricket_model_path, tmp_path):
    is_up = []

    def camera(peer, _number):
        if is_up:
            peer.begin_rtsp(b"admin:hunter2")
            peer.write_rtp(song(SPECIES[1], 25))
            peer.closing.wait()

    with serving(camera) as address, webhook() as hook:
        arguments = f"rtsp://admin:hunter2@{address}/hunter2", "--notify-silence", 0
        secret = os.environ | {"STRIDULA_NOTIFY": hook.url}
        with StationProcess(cricket_model_path, *arguments, cwd=tmp_path, env=secret) as station:
            station.until(lambda: hook.alerts)
            assert "silent" in hook.alerts[0]["message"]
            assert address in (shown := station.problem())
            is_up.append(True)
            station.until(lambda: len(hook.alerts) == 3)
            assert not station.problem()
            assert station.stop() == 0
    assert {title.split(" at ")[0] for title in hook.titles[1:]} == {
        SPECIES[1],
        "A station works again",
    }
    found = stored(tmp_path / "stridula-data")
    assert 24.8 < found[-1].end_s <= 25  # stopping gives the piece that was still open
    assert abs(found[-1].end - datetime.now(UTC)) < timedelta(minutes=2)
    assert "hunter2" not in station.log + shown + json.dumps(hook.alerts) + repr(found)


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's files")
def test_a_full_disk_loses_no_detection(cricket_model_path, tmp_path):
    arguments = cricket_model_path, "-", "--rate", RATE, "--live", "--watchdog", 600
    with StationProcess(*arguments, cwd=tmp_path, stdin=subprocess.PIPE) as station:
        pid, unlimited = station.process.pid, resource.RLIM_INFINITY
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, unlimited))
        station.process.stdin.write(song(SPECIES[0], 35).tobytes())
        station.process.stdin.close()
        station.until(lambda: "Detections cannot be stored" in station.problem())
        assert not [each for each in station.sounds() if each["kind"] == "detection"]
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        station.until_logged("ended after")
        station.until(lambda: not station.problem())
    found = stored(tmp_path / "stridula-data")
    assert sum(each.end_s - each.start_s for each in found) == pytest.approx(35)


def test_sighup_takes_up_a_sound_model_and_misses_nothing(
    cricket_model_path, cricket_model, tmp_path
):
    path, newer = (
        shutil.copy(cricket_model_path, tmp_path),
        cricket_model.with_thresholds({}, 0.4321),
    )
    arguments = path, "-", "--rate", RATE, "--live", "--watchdog", 600, "--stream", "pond"
    with StationProcess(*arguments, cwd=tmp_path, stdin=subprocess.PIPE) as station:
        os.truncate(path, 1000)
        station.until(lambda: "SIGHUP" in station.problem())
        station.process.send_signal(signal.SIGHUP)
        station.until(lambda: "refused" in station.problem())
        station.process.stdin.write(song(SPECIES[0], 25).tobytes())
        station.until(station.sounds)
        save_model(newer, path)
        station.process.send_signal(signal.SIGHUP)
        station.until_logged(f"the model is now {newer.hash}")
        station.process.stdin.write(song(SPECIES[0], 15).tobytes())
        station.process.stdin.close()
        station.until_logged("ended after")
        assert not station.problem()
    found = stored(tmp_path / "stridula-data")
    assert (found[0].model, found[-1].model) == (cricket_model.hash, newer.hash)
    heard_s = sum(each.end_s - each.start_s for each in found)
    assert heard_s == pytest.approx(40, abs=newer.hop_s)


def test_a_followed_folder_goes_on_where_it_was_killed(cricket_model_path, tmp_path):
    (card := tmp_path / "card").mkdir()
    for number in range(2):
        soundfile.write(card / f"{number}.wav", song(SPECIES[number], 3), RATE)
        arguments = cricket_model_path, card, "--follow", "--settle", 0.1
        with StationProcess(*arguments, cwd=tmp_path) as station:
            station.until(lambda: SPECIES[number] in str(station.sounds()))  # noqa: B023
    assert [each.label for each in stored(tmp_path / "stridula-data")] == list(SPECIES[:2])
    assert sorted(path.name for path in card.iterdir()) == ["0.wav", "1.wav"]


def test_sound_that_the_model_cannot_use_is_an_alert(sensor_model_path, tmp_path):
    soundfile.write(tmp_path / "pond.wav", song(SPECIES[0], 60), RATE)
    with webhook() as hook:
        arguments = "pond.wav", "--speed", 1, "--notify", hook.url, "--notify-silence", 0
        with StationProcess(sensor_model_path, *arguments, cwd=tmp_path) as station:
            station.until(lambda: hook.alerts)
    cause = re.search(r"pond: (.*)", station.log)[1]
    assert hook.alerts[0]["message"] == f"pond gives no results: {cause}"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["."], "holds the data folder"),
        (["a.wav"], "nothing to listen to"),
        (["a.wav", "--notify", "nonesuch://hunter2@127.0.0.1"], "not a URL that Apprise knows"),
        (["a.wav", "--notify", "json://127.0.0.1:1", "--notify-class", "Frog"], SPECIES[0]),
    ],
)
def test_refusals(arguments, cause, cricket_model_path, tmp_path):
    (tmp_path / "a.wav").touch()
    done = run_stridula("run", cricket_model_path, *arguments, "--port", 0, cwd=tmp_path)
    assert done.returncode == 1
    assert cause in done.stderr.splitlines()[-1]
    assert "hunter2" not in done.stderr


def test_the_guide(cricket_model_path, tmp_path):
    """A file stands in for the microphone, and a webhook for the receiver."""
    shutil.copy(cricket_model_path, tmp_path / "crickets.stridula")
    for name in ("night", "mic"):
        soundfile.write(tmp_path / f"{name}.wav", song(SPECIES[0], 6), RATE)
    examples = [words[1:] for words in commands(GUIDE) if words[0] == "run"]
    assert len(examples) >= 3
    with webhook() as hook, refusing() as away:
        for number, words in enumerate(examples):
            own = {"mic": "mic.wav", "ntfys://ntfy.example.org/crickets": hook.url}
            own["kafka.example.org:9092"] = away
            own["Field cricket"] = SPECIES[0]
            assert all(word in own for word in words if ":" in word)
            arguments = [own.get(word, word) for word in words]
            with StationProcess(*arguments, "--data", number, cwd=tmp_path) as station:
                station.until(station.sounds)
                station.until(lambda: hook.alerts or hook.url not in arguments)  # noqa: B023
    assert hook.titles == [f"{SPECIES[0]} at garden"]


def test_systemd_accepts_the_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    (unit,) = blocks(GUIDE, "ini")
    (path := tmp_path / "stridula.service").write_text(re.sub(r"/opt/\S*", STRIDULA[0], unit))
    done = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_station_takes_readings_from_mqtt(sensor_model_path, tmp_path):
    port, walk = free_port(), movement("walk", 30, seed=10, start_s=1_780_000_000)
    server = subprocess.Popen([program("mosquitto"), "-p", str(port)], stderr=subprocess.PIPE)
    rows = [
        dict(zip(walk.names, values, strict=True), time=time)
        for time, values in zip(walk.times.tolist(), walk.values.tolist(), strict=True)
    ]
    source = f"mqtt://127.0.0.1:{port}/plant/#"
    with server, ExitStack() as stack:
        stack.callback(server.kill)
        station = stack.enter_context(StationProcess(sensor_model_path, source, cwd=tmp_path))
        assert any(b"stridula" in line for line in server.stderr)
        station.until(
            lambda: (
                publish.single("plant/p7", json.dumps(rows), 1, hostname="127.0.0.1", port=port)
                or station.sounds()
            )
        )
        assert {(each["station"], each["label"]) for each in station.sounds()} == {
            ("plant/p7", "walk")
        }
