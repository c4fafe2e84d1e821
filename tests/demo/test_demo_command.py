import os
import re
import signal
import subprocess
import urllib.request

import psutil
import soundfile

from stream_app.kafka.topics import Topic
from stream_app.synthetic import SPECIES, cricket_song
from tests.support.environment import STRIDULA, run_stridula
from tests.support.sending import kafka_arguments
from tests.support.workers import wait_for


def test_with_no_arguments_synthetic_songs_come_through_the_mock_cluster(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    done = run_stridula("demo", "--headless", "--seconds", 10, env=environment)
    assert done.returncode == 0, done.stderr
    assert "synthetic" in done.stderr
    assert "in-process" in done.stderr
    assert int(re.search(r"(\d+)% right", done.stdout)[1]) >= 70
    assert int(re.search(r"told apart in (\d+) of", done.stdout)[1])
    assert "Alarms raised" in done.stdout
    assert not list(tmp_path.glob("stridula-demo-*"))


def test_on_a_real_broker_it_keeps_to_its_own_topics_and_cleans_up(tmp_path, broker, connection):
    for seed, species in enumerate([*SPECIES][:2] * 3):
        (tmp_path / "data" / species).mkdir(parents=True, exist_ok=True)
        song = cricket_song(species, 3, 22_050, seed)
        soundfile.write(tmp_path / "data" / species / f"{seed}.wav", song, 22_050)
    admin = broker.admin()

    def topics():
        return [t for t in admin.list_topics(timeout=60).topics if t.startswith(connection.prefix)]

    environment = os.environ | {
        "TMPDIR": str(tmp_path),
        "STRIDULA_OUTPUT_PREFIX": connection.prefix,
    }
    command = [*STRIDULA, "demo", tmp_path / "data", *kafka_arguments(connection)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as demo:
        try:
            address = demo.stdout.readline().split()[-1]
            assert "playing" in demo.stdout.readline()
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"Stridula" in direct.open(address, timeout=60).read()
            assert [t.startswith(f"{connection.prefix}-demo-") for t in topics()] == [True] * len(
                Topic
            )
            (worker,) = psutil.Process(demo.pid).children()
        finally:
            demo.send_signal(signal.SIGTERM)
        assert "came through" in demo.communicate()[0]
    assert demo.returncode == 0
    assert not worker.is_running()
    assert not list(tmp_path.glob("stridula-demo-*"))
    wait_for(lambda: not topics(), "the topics to go")


def test_a_worker_that_dies_fails_the_demo(tmp_path):
    command = [*STRIDULA, "demo", "--headless", "--seconds", "60"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as demo:
        assert demo.stdout.readline().startswith("Page")
        psutil.Process(demo.pid).children()[0].kill()
        _, errors = demo.communicate()
    assert demo.returncode == 1
    assert "Error: the worker stopped" in errors
