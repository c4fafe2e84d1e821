"""`stridula review`, on what `classify` writes about synthetic recordings."""

import json
import shutil
import signal
import subprocess

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from playwright.sync_api import expect

from stream_app.cli.main import stridula
from stream_app.dashboard.reviewing import Recordings, review_results
from stream_app.errors import InputError
from stream_app.recordings.examples import load_examples
from stream_app.recordings.manifests import read_manifest
from stream_app.recordings.options import AS_STATED, ReadOptions
from stream_app.synthetic import SPECIES, cricket_song
from tests.support.environment import STRIDULA
from tests.support.field import RATE, Client, hiss, pcm
from tests.support.models import movement

FIRST, SECOND = list(SPECIES)[:2]
SONGS = {"cards/a/night.wav": FIRST, "cards/b/night.wav": SECOND}


@pytest.fixture(autouse=True)
def cards(tmp_path, monkeypatch):
    """Two recordings of one name, each with a song from 4 s to 8 s."""
    monkeypatch.chdir(tmp_path)
    for name, species in SONGS.items():
        (tmp_path / name).parent.mkdir(parents=True)
        song = cricket_song(species, 4, RATE, seed=10)
        soundfile.write(name, pcm(np.r_[hiss(4), song, hiss(4)]), RATE)


def classify(*arguments):
    ended = CliRunner().invoke(stridula, ["classify", *map(str, arguments), "-j", "1"])
    assert ended.exit_code == 0, ended.output


def write_hits(path, confidences, first=0):
    rows = [
        f"cards/a/night.wav,{at / 100},{at / 100 + 1},{FIRST},{confidence},3000,5000"
        for at, confidence in enumerate(confidences, first)
    ]
    path.write_text("\n".join(["path,start_s,end_s,label,confidence,low_hz,high_hz", *rows]))
    return path


@pytest.mark.parametrize(
    "options",
    [
        *(
            f"--format {kind} --per {per} -o out"
            for kind in ("jsonl", "csv")
            for per in ("window", "event", "file")
        ),
        *(
            "--format raven -o out",
            "--format birdnet -o out",
            "--format audacity -o out/",
            "--format csv -o out/",
        ),
    ],
)
def test_every_format_leads_to_the_songs_own_samples(options, cricket_model_path, tmp_path):
    classify(cricket_model_path, "cards", *options.split())
    places = [tmp_path / "cards"] if "audacity" in options else []
    with review_results(tmp_path / "out", places) as hub:
        client = Client(hub.address)
        for sound in client.sounds(2, order="best"):
            client.review(sound, sound["label"])
    entries = read_manifest(tmp_path / "out.reviews" / "manifest.csv")
    assert sorted(entry.span.label for entry in entries) == sorted(SONGS.values())
    for entry in entries:
        (name,) = [name for name, species in SONGS.items() if species == entry.span.label]
        clip, whole = (soundfile.read(path, dtype="int16")[0] for path in (entry.path, name))
        clip_start_s = whole.tobytes().index(clip.tobytes()) / 2 / RATE
        assert clip_start_s + entry.span.start_s < 5 < 7 < clip_start_s + entry.span.end_s


@pytest.mark.parametrize("kind", ["jsonl", "birdnet"])
def test_a_sensors_hits_are_found_on_either_clock(kind, sensor_model_path, tmp_path):
    readings = movement("walk", 12, seed=10, start_s=1_780_347_600)
    table = np.c_[readings.times, readings.values]
    np.savetxt("wrist.csv", table, "%.4f", ",", header="time,ax,ay,az", comments="")
    classify(sensor_model_path, "wrist.csv", "--per", "event", "--format", kind, "-o", "out")
    with review_results(tmp_path / "out") as hub:
        hub.history.review(1, "walk")
    (example,) = load_examples([tmp_path / "out.reviews"])
    assert len(example.source.times) > 100
    assert example.spans[0].end_s > 2


@pytest.mark.parametrize("kind", ["csv", "raven"])
def test_a_hit_is_heard_in_its_own_channel_and_in_true_time(kind, cricket_model_path, tmp_path):
    song = soundfile.read("cards/a/night.wav", dtype="int16")[0]
    soundfile.write("slow.wav", np.c_[pcm(hiss(12)), song], RATE // 4)
    options = f"--channel each --time-expansion 4 --per event --format {kind} -o out"
    classify(cricket_model_path, "slow.wav", *options.split())
    with review_results(tmp_path / "out", reading=ReadOptions(time_expansion=4)) as hub:
        hub.history.review(1, FIRST)
    (entry,) = read_manifest(tmp_path / "out.reviews" / "manifest.csv")
    clip, rate = soundfile.read(entry.path, dtype="int16")
    assert rate == RATE
    assert 3 < song.tobytes().index(clip.tobytes()) / 2 / RATE + entry.span.start_s < 5


def test_every_order_pages_through_each_hit_once(tmp_path):
    confidences = np.random.default_rng(0).integers(1, 20, 120) / 20
    with review_results(write_hits(tmp_path / "hits.csv", confidences)) as hub:
        client, listed = Client(hub.address), {}
        for order in ("best", "unsure", "random"):
            sounds = listed[order] = client.get("sounds", order=order)["sounds"]
            while page := client.get("sounds", order=order, after_id=sounds[-1]["id"])["sounds"]:
                sounds += page
    assert [sound["start_ms"] // 10 for sound in listed["best"]] == np.argsort(
        -confidences, stable=True
    ).tolist()
    assert listed["unsure"] == listed["best"][::-1]
    assert sorted(listed["random"], key=str) == sorted(listed["best"], key=str)


def test_reviews_stay_when_the_results_are_written_again(tmp_path):
    hits = write_hits(tmp_path / "hits.csv", [0.9, 0.8, 0.7])
    with review_results(hits) as hub:
        client = Client(hub.address)
        for sound, label in zip(client.sounds(3, order="best"), [FIRST, "Frog"], strict=False):
            client.review(sound, label)
    with review_results(write_hits(hits, [0.6, 0.5, 0.4, 0.3], first=1)) as hub:
        client = Client(hub.address)
        listed = [(sound["label"], sound["confidence"]) for sound in client.sounds(4, order="best")]
        assert listed == [("Frog", 0.6), (FIRST, 0.5), (FIRST, 0.4), (FIRST, 0.3)]
        (found,) = client.get("precision", least=0)
        assert (found["hits"], found["reviewed"], found["right"]) == (4, 1, 0)
    entries = read_manifest(tmp_path / "hits.csv.reviews" / "manifest.csv")
    assert [entry.span.label for entry in entries] == [FIRST, "Frog"]


def test_recordings_that_have_moved_are_asked_for_and_never_guessed(tmp_path):
    hits = write_hits(tmp_path / "hits.csv", [0.9])
    shutil.move("cards", "disk")
    with pytest.raises(InputError, match="not found; say where it is"), review_results(hits):
        pass
    with review_results(hits, [tmp_path / "disk"]) as hub:
        assert hub.samples.locate("cards/a/night.wav") == tmp_path / "disk/a/night.wav"
    shutil.move("disk/a", "disk/c")
    recordings = Recordings(hits, [tmp_path / "disk/b"], AS_STATED)
    assert [fault.split(":")[0] for fault in recordings.faults(SONGS)] == ["cards/a/night.wav"]
    with pytest.raises(InputError, match="could be"), review_results(hits, [tmp_path / "disk"]):
        pass


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("field notes\n", "is not a file of results"),
        (json.dumps({"version": 1}), "line 1: not a result"),
        ("path,start_s,end_s,label\na.wav,3,2,Frog", "line 2: it needs a start and an end"),
    ],
)
def test_another_file_is_refused_and_leaves_nothing(text, message, tmp_path):
    (tmp_path / "other.txt").write_text(text)
    with pytest.raises(InputError, match=message), review_results(tmp_path / "other.txt"):
        pass
    assert not (tmp_path / "other.txt.reviews").exists()


def test_hits_are_reviewed_in_the_browser_and_become_training_data(page, tmp_path):
    write_hits(tmp_path / "hits.csv", [0.5, 0.9, 0.7, 0.8, 0.6])
    command = [*STRIDULA, "review", "hits.csv", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            page.goto(process.stdout.readline().strip())
            expect(page.locator(".list .row b")).to_have_text(["90%", "80%", "70%", "60%", "50%"])
            expect(page.locator(".detail .over")).to_be_hidden()
            for key in "ccxc":
                page.keyboard.press(key)
            expect(page.locator(".list .tag")).to_have_text(
                ["Confirmed", "Confirmed", "Rejected", "Confirmed"]
            )
            page.get_by_role("link", name="Precision").click()
            expect(page.locator(".estimate")).to_contain_text("75% 19% to 99%")
            page.get_by_role("link", name="Detections").click()
            page.get_by_role("combobox", name="Order").select_option("Least sure first")
            expect(page.locator(".list .row b").first).to_have_text("50%")
        finally:
            process.send_signal(signal.SIGTERM)
        assert "from confidence 0.6: precision 75%, between 19% and 99%" in process.stderr.read()
    examples = load_examples([tmp_path / "hits.csv.reviews"])
    spans = [(s.label, s.absent, s.low_hz, s.high_hz) for one in examples for s in one.spans]
    assert sorted(spans) == [(FIRST, absent, 3000, 5000) for absent in (False, False, False, True)]
    assert len({example.group for example in examples}) == 1
