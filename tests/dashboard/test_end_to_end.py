"""The whole round, with the real worker: chunks in Kafka, the page, reviews, a better model."""

import json

import numpy as np
import soundfile
from msgspec.structs import replace
from playwright.sync_api import expect

from stream_app.recordings.examples import load_examples
from stream_app.recordings.manifests import read_manifest
from stream_app.synthetic import SPECIES, cricket_song
from tests.support.environment import run_stridula
from tests.support.field import RATE, chunks_of, hiss, wait_for, watching
from tests.support.models import movement
from tests.support.workers import WorkerProcess

MIMICKED = "Meadow chirper"


def squeaking_fan(seconds, seed):
    """Synthetic: the pitch and pulses of the meadow chirper, in longer bursts."""
    random = np.random.default_rng(seed)
    times = np.arange(seconds * RATE) / RATE + random.random()
    pulses = times * random.uniform(0.98, 1.02) % 0.36 * 30
    envelope = np.sin(np.pi * np.minimum(pulses % 1 / 0.65, 1)) ** 2 * (pulses < 6)
    tone = np.sin(2 * np.pi * 4600 * random.uniform(0.99, 1.01) * times)
    return 0.3 * (envelope * tone + random.normal(0, 0.015, len(times)))


def write(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, RATE)
    return path


def stridula(*arguments):
    ended = run_stridula(*arguments)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def detected(model, folder):
    """The pairs of a file's name and a class detected in it."""
    lines = stridula("classify", model, folder, "--per", "event", "--format", "jsonl").splitlines()
    return {(event["path"].rsplit("/")[-1], event["label"]) for event in map(json.loads, lines)}


def test_reviewing_false_detections_and_retraining_removes_them(page, connection, field, tmp_path):
    recordings, fresh, data = (tmp_path / name for name in ("recordings", "fresh", "data"))
    for name in SPECIES:
        for seed in range(4):
            write(recordings / name / f"{seed}.wav", cricket_song(name, 4, RATE, seed))
        write(fresh / f"{name}.wav", cricket_song(name, 6, RATE, seed=20))
    fans = [write(fresh / f"fan-{seed}.wav", squeaking_fan(6, seed)) for seed in range(20, 24)]
    songs = {(f"{name}.wav", name) for name in SPECIES}
    first, second = tmp_path / "first.stridula", tmp_path / "second.stridula"
    stridula("train", recordings, "-o", first)
    assert detected(first, fresh) == songs | {(fan.name, MIMICKED) for fan in fans}

    heard = {f"barn-{seed}": squeaking_fan(6, seed) for seed in range(3)}
    heard["meadow"] = cricket_song(MIMICKED, 6, RATE, seed=10)
    with (
        WorkerProcess(first, connection, tmp_path, "--no-metrics"),
        watching(connection, data) as (_, client),
    ):
        for station, samples in heard.items():
            chunks = chunks_of(station, np.r_[hiss(2), samples])
            field.send([*chunks[:-1], replace(chunks[-1], end=True)])
        page.goto(client.address)
        expect(page.locator(".station h2")).to_have_text(list(heard))
        wait_for(lambda: {sound["station"] for sound in client.sounds(0)} == set(heard))
        page.get_by_role("link", name="Detections").click()
        rows = page.locator(".list .row")
        expect(rows).to_contain_text([MIMICKED] * len(heard))
        for station in page.locator(".list .where").all_inner_texts():
            expect(page.locator(".detail .over")).to_be_hidden()  # the clip has been drawn
            page.keyboard.press("c" if station == "meadow" else "b")
        manifest = data / "reviews" / "manifest.csv"
        wait_for(lambda: manifest.exists() and len(read_manifest(manifest)) == rows.count())

    entries = read_manifest(manifest)
    assert {(entry.group.split("/")[0], entry.span.label) for entry in entries} == {
        (station, MIMICKED if station == "meadow" else "background") for station in heard
    }
    stridula("train", recordings, data / "reviews", "-o", second)
    assert detected(second, fresh) == songs


def test_a_sensors_detection_becomes_a_labelled_table(
    page, client, connection, field, sensor_model_path, tmp_path
):
    readings = movement("walk", 9, seed=10, start_s=1_780_347_600, utc=True)
    with WorkerProcess(sensor_model_path, connection, tmp_path, "--no-metrics"):
        field.send([replace(readings, stream="wrist", run="morning", end=True)])
        page.goto(f"{client.address}#detections")
        expect(page.locator(".detail h2")).to_have_text("walk")
    expect(page.locator(".detail .over")).to_be_hidden()
    expect(page.get_by_role("button", name="Play")).to_be_hidden()
    page.keyboard.press("c")
    expect(page.locator(".list .tag")).to_have_text(["Confirmed"])
    wait_for((tmp_path / "data" / "reviews" / "manifest.csv").exists)
    (example,) = load_examples([tmp_path / "data" / "reviews"])
    np.testing.assert_allclose(example.source.values, readings.values)
    (span,) = example.spans
    assert (span.label, span.start_s, round(span.end_s)) == ("walk", 0, 9)
