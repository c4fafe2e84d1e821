import json
import subprocess
from contextlib import closing

import soundfile
from msgspec.structs import replace

from stream_app.dashboard.hub import Hub
from stream_app.errors import StridulaError
from stream_app.kafka.topics import Topic
from stream_app.station import outbox
from stream_app.station.buffer import SampleBuffer
from stream_app.station.outbox import Outbox
from stream_app.synthetic import SPECIES
from tests.station.test_alerts import detection, result
from tests.support.environment import run_stridula
from tests.support.media_servers import RATE
from tests.support.sending import kafka_arguments, until
from tests.support.stations import StationProcess, refusing, song, stored, webhook
from tests.support.workers import Observer


def test_what_is_found_without_the_broker_reaches_a_central_page_later(
    cricket_model_path, connection, tmp_path
):
    soundfile.write(night := tmp_path / "night.wav", song(SPECIES[0], 35), RATE)
    windows = run_stridula(
        "classify", cricket_model_path, night, "--per", "window", "--format", "jsonl"
    )
    with (
        refusing() as away,
        StationProcess(cricket_model_path, night, "--broker", away, cwd=tmp_path) as station,
    ):
        station.until(lambda: "Results wait on disk" in station.problem() and station.sounds())
        assert station.stop() == 0
    found = stored(tmp_path / "stridula-data")
    arguments = cricket_model_path, "-", *kafka_arguments(connection)
    with webhook() as hook, Observer(connection) as topics:
        watching = *kafka_arguments(connection), "--data", "central", "--notify", hook.url
        with (
            StationProcess(*watching, command="watch", cwd=tmp_path) as central,
            StationProcess(*arguments, cwd=tmp_path, stdin=subprocess.PIPE),
        ):
            central.until(lambda: hook.alerts and len(central.sounds()) == len(found))
            central.until(lambda: "night" in central.get("station-names"))
            count = windows.stdout.count("\n")
            central.until(lambda: len([*topics.read(Topic.MEMBERSHIPS)]) == count)
        sent = [json.loads(message.value()) for message in topics.read(Topic.MEMBERSHIPS)]
        assert not list(topics.read(Topic.CHUNKS))
    assert stored(tmp_path / "central") == found
    assert hook.titles == [f"{SPECIES[0]} at night"]
    expected = map(json.loads, windows.stdout.splitlines())
    assert [each["memberships"] for each in sent] == [each["memberships"] for each in expected]


class Link:
    def __init__(self):
        self.is_up, self.records = False, []

    def publish(self, records, _stop):
        if not self.is_up:
            raise StridulaError("no answer")
        self.records += records


def test_a_full_outbox_drops_the_oldest_results_and_no_detection(history, tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "RETRY_S", 0.02)
    link, path = Link(), tmp_path / "outbox.sqlite"
    results = [replace(result("pond"), start_s=float(n)) for n in range(20_000)]
    with closing(Hub(history, SampleBuffer(), "", of_files=False)) as hub:
        with closing(Outbox(path, hub, link, 50_000)) as box:
            hub.add_detections([early := detection("Frog")])
            box.add(results, ())
            assert "outbox is full" in hub.problem
            assert path.stat().st_size <= 50_000
            link.is_up = True
            until(lambda: not hub.problem)
        sent = list(link.records)
        with closing(Outbox(path, hub, link, 50_000)):
            pass
    assert link.records == sent
    assert sent[0].id == early.id
    assert 200 < len(sent) < 10_000
    assert sent[1:] == results[1 - len(sent) :]
