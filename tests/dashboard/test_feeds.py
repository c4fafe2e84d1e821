"""From Apache Kafka to the server's answers."""

import csv
import io
import signal
import sqlite3
from dataclasses import replace
from datetime import UTC, datetime
from urllib.error import HTTPError
from urllib.parse import urlsplit

import numpy as np
import pytest
import soundfile
from confluent_kafka.admin import NewTopic

from stream_app.dashboard import unknown
from stream_app.dashboard.watching import watch_kafka
from stream_app.history.data_folder import History
from stream_app.kafka.embedded import embedded_cluster
from stream_app.kafka.topics import Topic
from stream_app.model.inputs import Readings, Span
from stream_app.recordings.manifests import read_manifest
from stream_app.recordings.sources import open_source
from tests.support.environment import run_stridula
from tests.support.field import (
    RATE,
    Client,
    Field,
    chunk_range,
    chunks_of,
    detection,
    hiss,
    pcm,
    result,
    wait_for,
    watching,
    with_tone,
)

BEGAN = datetime(2019, 6, 1, 21, 0, tzinfo=UTC)


def exported(client, **query):
    return list(csv.DictReader(io.StringIO(client.fetch("detections.csv", **query).decode())))


def test_no_detection_is_lost_or_repeated_when_the_command_is_killed(connection, field, tmp_path):
    found = [detection(f"station-{at % 7}", at, at + 1, began=BEGAN) for at in range(9000)]
    field.publish(found[:8000])
    with watching(connection, tmp_path) as (process, client):
        wait_for(lambda: client.get("sounds")["count"])
        process.kill()
    field.publish(found[7000:] + found[:50])
    with watching(connection, tmp_path) as (process, client):
        client.sounds(len(found))
        assert [row["id"] for row in exported(client)] == [item.id for item in found]
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0


def test_a_failed_write_is_shown_and_then_made_good(client, field, monkeypatch):
    def disk_full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(History, "add_detections", disk_full)
        field.publish([detection()])
        wait_for(lambda: "disk is full" in str(client.get("status")["problem"]))
    assert len(client.sounds(1)) == 1
    wait_for(lambda: client.get("status")["problem"] is None)


def test_a_clip_has_its_context_and_none_of_a_neighbours_samples(client, field, tmp_path):
    own, other = hiss(12, seed=1), hiss(12, seed=2)
    pairs = zip(chunks_of("pond", own), chunks_of("meadow", other), strict=True)
    sent = field.send([chunk for pair in pairs for chunk in pair], partition=3)[::2]
    field.publish([detection("pond", 5.25, 7, chunks=chunk_range(sent[10], sent[13]))])
    (sound,) = client.sounds(1)
    path = tmp_path / "data" / "clips" / f"{sound['id']}.wav"
    wait_for(path.exists)
    samples, rate = soundfile.read(path, dtype="int16", always_2d=True)
    assert rate == RATE
    np.testing.assert_array_equal(samples, pcm(own)[int(3.25 * RATE) : 8 * RATE])
    assert client.fetch(f"sounds/{sound['id']}/clip") == path.read_bytes()


def test_a_clip_that_the_limit_removed_is_fetched_again_to_be_reviewed(connection, field, tmp_path):
    field.sing("pond", hiss(6), 1, 3)
    with watch_kafka(connection, tmp_path, clip_limit_bytes=0) as hub:
        client = Client(hub.address)
        (sound,) = client.sounds(1)
        assert client.get(f"sounds/{sound['id']}/picture")["end_s"] == 4
        client.review(sound, "background")
        wait_for((tmp_path / "reviews" / "manifest.csv").exists)
    (entry,) = read_manifest(tmp_path / "reviews" / "manifest.csv")
    assert (entry.span, soundfile.info(entry.path).duration) == (Span("background", 1, 3), 4)


def test_a_review_of_a_sound_whose_samples_are_gone_says_so(client, field, tmp_path):
    sent = field.send(chunks_of("pond", hiss(4), run="a later run"))
    field.publish([detection(chunks=chunk_range(sent[0], sent[3]))])
    saved = client.review(client.sounds(1)[0], "Mole cricket")
    with pytest.raises(HTTPError) as refusal:
        client.get("sounds/1/picture")
    with refusal.value as answer:
        assert "not used for training" in answer.read().decode()
    assert saved["sound"]["label"] == "Mole cricket"
    assert not (tmp_path / "data" / "reviews").exists()


def test_a_sensors_detection_is_drawn_as_traces_and_reviewed_as_a_table(client, field, tmp_path):
    times = 1.78e9 + np.arange(500).reshape(10, 50) / 50
    parts = [
        Readings(
            stream="pump", run="run", times=row, values=np.c_[row % 1, -row % 3], names=("x", "y")
        )
        for row in times
    ]
    sent = field.send(parts)
    held = chunk_range(sent[4], sent[6])
    field.publish([detection("pump", 1.78e9 + 4, 1.78e9 + 7, "Rattle", chunks=held)])
    (sound,) = client.sounds(1)
    drawn = client.get(f"sounds/{sound['id']}/picture")
    assert (drawn["type"], drawn["names"]) == ("Traces", ["x", "y"])
    client.review(sound, "Rattle")
    wait_for((tmp_path / "data" / "reviews" / "manifest.csv").exists)
    (entry,) = read_manifest(tmp_path / "data" / "reviews" / "manifest.csv")
    assert entry.span == Span("Rattle", 2, 5)
    np.testing.assert_array_equal(open_source(entry.path).times, times.ravel()[100:401])


def test_unknown_sounds_are_kept_but_not_the_quiet_nor_too_many(client, field, monkeypatch):
    monkeypatch.setattr(unknown, "MAX_WAITING", 2)

    def hear(station, samples):
        field.send(chunks_of(station, samples))
        field.publish([result(station, at / 2, began=BEGAN) for at in range(19)])

    def waiting():
        return sorted(sound["station"] for sound in client.get("sounds", show="unknown")["sounds"])

    hear("quiet", hiss(10))
    hear("a", with_tone(hiss(10), 6, 6.5, 3000))
    (sound,) = client.sounds(1, show="unknown")
    details = client.get(f"sounds/{sound['id']}")
    assert details["start_s"] < 6 < 6.5 < details["end_s"]
    assert sound["start_ms"] == round(1000 * (BEGAN.timestamp() + details["start_s"]))
    hear("b", with_tone(hiss(10), 6, 6.5, 3000))
    wait_for(lambda: waiting() == ["a", "b"])
    hear("c", with_tone(hiss(10), 6, 6.5, 3000))
    wait_for(lambda: waiting() == ["b", "c"])
    assert client.get("sounds")["count"] == 0


@pytest.mark.parametrize("partitioner", ["murmur2_random", "consistent_random"])
def test_the_live_view_goes_on_where_it_left_off(connection, client, partitioner):
    field = Field(connection, partitioner)
    chunks = chunks_of("pond", hiss(32))
    field.send(chunks[:60])
    field.publish([result("pond", 28, "Mole cricket")])
    wait_for(lambda: client.get("status")["alive"])
    first = client.get("live", station="pond")
    assert (first["picture"]["start_s"], first["picture"]["end_s"]) == (10, 30)
    assert first["results"][0]["memberships"][0] == ["Mole cricket", 0.9]  # its confidence
    assert "picture" not in client.get("live", station="pond", **first["cursor"])
    field.send(chunks[60:])
    second = client.get("live", station="pond", **first["cursor"])
    assert (second["picture"]["start_s"], second["picture"]["end_s"]) == (30, 32)
    assert second["results"] == []


def test_the_export_is_filtered_reviewed_and_safe_in_a_spreadsheet(client, field):
    field.publish(
        [detection("=a,b", 3, 5, "@cricket", BEGAN), detection("pond"), detection("pond")]
    )
    client.sounds(3)
    client.review(client.sounds(2, station="pond")[0], "background")
    (row,) = exported(client, station="=a,b")
    assert (row["station"], row["label"]) == ("'=a,b", "'@cricket")
    assert (row["start"], row["confidence"]) == ("2019-06-01T21:00:03.000+00:00", "0.9")
    assert [row["start"] for row in exported(client, station="pond")] == [""]


def test_results_may_lie_under_another_prefix_than_chunks(connection, field, tmp_path):
    other = replace(connection, prefix=f"{connection.prefix}.second")
    field.send(chunks_of("pond", hiss(2)))
    Field(other).publish([result("pond")])
    with watch_kafka(connection, tmp_path, output_prefix=other.prefix) as hub:
        assert wait_for(lambda: Client(hub.address).get("live", station="pond").get("picture"))


def test_a_port_in_use_is_one_line(client, connection, tmp_path):
    port = urlsplit(client.address).port
    ended = run_stridula("watch", "--broker", connection.broker, "--port", port, "--data", tmp_path)
    assert ended.returncode == 1
    assert ended.stderr == (
        f"Error: cannot listen on 127.0.0.1, port {port} (Address already in use); "
        "choose another --port or --host\n"
    )


def test_the_embedded_cluster_gives_clips_and_the_live_view(tmp_path):
    with embedded_cluster() as connection, watch_kafka(connection, tmp_path) as hub:
        field, client = Field(connection), Client(hub.address)
        field.sing("pond", hiss(6), 3, 4)
        field.publish([result("pond")])
        wait_for((tmp_path / "clips" / "1.wav").exists)
        assert soundfile.info(tmp_path / "clips" / "1.wav").duration == 4
        assert wait_for(lambda: client.get("live", station="pond").get("picture"))["end_s"] == 6


def test_a_topic_that_is_replaced_meanwhile_is_read_from_its_beginning(
    broker, connection, field, tmp_path
):
    with watch_kafka(connection, tmp_path) as hub:
        client, admin = Client(hub.address), broker.admin()
        field.publish([detection() for _ in range(3)])
        client.sounds(3)
        topic = Topic.DETECTIONS.under(connection.prefix)
        admin.delete_topics([topic])[topic].result()
        admin.create_topics([NewTopic(topic, Topic.DETECTIONS.value.partitions)])[topic].result()
        Field(connection).publish([detection() for _ in range(10)])
        assert len(client.sounds(13)) == 13
