"""Searches of synthetic nights, in which the places of all calls are known."""

import csv
import io
import json
import shlex
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from stream_app.batch import job, schedule
from stream_app.cli.main import stridula
from stream_app.dashboard.reviewing import review_results
from stream_app.engine.replay import WHOLE, Part, plan_parts
from stream_app.errors import StridulaError
from stream_app.history import search
from stream_app.recordings.hit_tables import read_hits
from stream_app.recordings.options import AS_STATED
from stream_app.recordings.sources import open_source
from stream_app.search import query as queries
from stream_app.search.asking import ask
from stream_app.search.clips import clips_among
from tests.cli.test_documentation import commands
from tests.support.encoders import write_onnx
from tests.support.environment import ROOT
from tests.support.recordings import write_audio

RATE, CALL_S = 16_000, 0.2
OWLS = {"a.wav": (3.1, 17.65), "b.flac": (0.02, 11.3), "c.wav": (), "d.wav": (8.4, 19.77)}
WRENS = {"a.wav": (8, 12), "b.flac": (5, 16), "c.wav": (2, 9, 14), "d.wav": (4,)}


def night(owls, wrens, seed, seconds=20):
    """An owl's call rises from 2 to 3 kHz, and a wren's, which is louder, falls from 5 to 4."""
    random, times = np.random.default_rng(seed), np.arange(round(CALL_S * RATE)) / RATE
    samples = random.normal(0, 0.01, round(seconds * RATE))
    for starts, hertz, sweep, level in ((owls, 2000, 2500, 0.06), (wrens, 5000, -2500, 0.2)):
        for start_s in starts:
            phase = 2 * np.pi * (hertz + sweep * times) * times * random.uniform(0.98, 1.02)
            at = round(start_s * RATE)
            samples[at : at + len(times)] += level * np.sin(phase) * np.hanning(len(times)) ** 0.5
    return samples.astype(np.float32)


@pytest.fixture(autouse=True)
def season(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(OWLS):
        write_audio(tmp_path / "season" / name, night(OWLS[name], WRENS[name], seed), RATE)
    write_audio(tmp_path / "owl.wav", night([0], [], 9, CALL_S), RATE)


def run(line, status=0):
    result = CliRunner().invoke(stridula, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def found(line):
    return [json.loads(row) for row in run(f"find {line}").stdout.splitlines()]


def is_call(path, start_s, end_s, calls=OWLS):
    middle_s = (start_s + end_s - CALL_S) / 2
    return any(abs(middle_s - at_s) < CALL_S for at_s in calls[Path(path).name])


def are_calls(hits, calls=OWLS):
    return [is_call(hit["path"], hit["start_s"], hit["end_s"], calls) for hit in hits]


def test_one_tight_clip_finds_every_call_first_with_its_band():
    hits = found("owl.wav season --top 10")
    assert are_calls(hits) == [True] * 6 + [False] * 4
    assert [hit["confidence"] for hit in hits] == sorted(hit["confidence"] for hit in hits)[::-1]
    assert all(1500 < hit["low_hz"] < 2500 < hit["high_hz"] < 3500 for hit in hits[:6])
    assert {hit["label"] for hit in hits} == {"owl"}


def test_timed_labels_are_sought_class_by_class():
    write_audio(Path("both.wav"), night([1], [3], 8, 5), RATE)
    Path("m.csv").write_text("path,label,start_s,end_s\nboth.wav,owl,1,1.2\nboth.wav,wren,3,3.2\n")
    hits = found("m.csv season --top 6")
    for label, calls in (("owl", OWLS), ("wren", WRENS)):
        assert are_calls([hit for hit in hits if hit["label"] == label], calls) == [True] * 6


def test_a_folder_of_clips_at_any_rate_is_one_class():
    soxr = pytest.importorskip("soxr")
    clip = soxr.resample(night([0.6], [], 7, 1.5), RATE, 44_100)
    write_audio(Path("tawny/1.wav"), np.column_stack([clip, clip]), 44_100)
    hits = found("tawny season --top 6")
    assert {hit["label"] for hit in hits} == {"tawny"}
    for hit in hits:
        assert any(hit["start_s"] <= at + 0.1 < hit["end_s"] for at in OWLS[Path(hit["path"]).name])


@pytest.mark.parametrize("format", ["csv", "raven", "birdnet"])
def test_every_table_has_the_same_hits_best_first(format):
    run(f"find owl.wav season --top 8 --format {format} -o out.txt")
    hits, _ = read_hits(Path("out.txt"), Path("out.txt"))
    assert [(Path(hit.path).name, hit.start_s, hit.confidence) for hit in hits] == [
        (Path(hit["path"]).name, hit["start_s"], hit["confidence"])
        for hit in found("owl.wav season --top 8")
    ]


def test_raven_gives_each_recording_one_place_in_the_sequence():
    table = run("find owl.wav season --top 6 --format raven").stdout
    begins = {
        (row["Begin File"], round(float(row["Begin Time (s)"]) - float(row["File Offset (s)"])))
        for row in csv.DictReader(io.StringIO(table), delimiter="\t")
    }
    assert sorted(begin_s for _, begin_s in begins) == [0, 20, 40]


def test_audacity_has_a_file_for_each_recording():
    run("find owl.wav season --top 6 --format audacity -o labels/")
    counts = [path.read_text().count("owl") for path in sorted(Path("labels").iterdir())]
    assert counts == [2, 2, 0, 2]


def test_hits_do_not_depend_on_how_a_recording_is_divided(monkeypatch):
    clips = clips_among(Path("owl.wav"), AS_STATED, None, print)
    query = ask(clips, [Path("season/a.wav")], AS_STATED, 100, None, print)
    audio = open_source(Path("season/a.wav"))

    def hits(*parts):
        return sorted(repr(hit) for part in parts for hit in query.detections(audio, "", part))

    whole = hits(WHOLE)
    monkeypatch.setattr(queries, "_WINDOWS_AT_ONCE", 3)
    assert hits(WHOLE) == hits(Part(0, 6), Part(6, 7), Part(7, 37), Part(37)) == whole
    assert len(whole) > 20


def test_processes_give_the_same_hits(monkeypatch):
    alone = found("owl.wav season -j 1")
    monkeypatch.setattr(schedule, "WEIGHT_PER_PROCESS", 2**18)
    monkeypatch.setattr(schedule, "plan_parts", partial(plan_parts, seconds=6))
    assert found("owl.wav season -j 2") == alone


def test_a_stopped_search_resumes(monkeypatch):
    whole, account = run("find owl.wav season").stdout, job.Run._account

    def stop_at_the_third(self, number, resumed):
        if number == 3:
            raise KeyboardInterrupt
        account(self, number, resumed)

    with monkeypatch.context() as patch:
        patch.setattr(job.Run, "_account", stop_at_the_third)
        run("find owl.wav season -o hits.jsonl", status=130)
    assert "resuming with 3 of 4" in run("find owl.wav season -o hits.jsonl").stderr
    assert Path("hits.jsonl").read_text() == whole


def test_bad_files_are_named_and_odd_ones_searched():
    Path("season/bad.wav").write_bytes(b"not sound")
    write_audio(Path("season/silent.wav"), np.zeros(3 * RATE, np.int16), RATE)
    write_audio(Path("season/tiny.wav"), night([], [], 0, 0.001), RATE)
    result = run("find owl.wav season --top 999", status=1)
    hits = list(map(json.loads, result.stdout.splitlines()))
    assert "Skipped: season/bad.wav" in result.stderr
    assert "6 of 7 recordings" in result.stderr
    assert all(are_calls(hits[:6]))
    assert "season/silent.wav" not in {hit["path"] for hit in hits}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("silent.wav season", "none of the examples can be used"),
        ("owl.wav empty", "found no audio files"),
        ("owl.wav season -o owl.wav --overwrite", "not a file of results"),
        ("owl.wav season --encoder-rate 8000", "is that of an --encoder"),
    ],
)
def test_mistakes_are_explained(line, message):
    write_audio(Path("silent.wav"), np.zeros(RATE, np.int16), RATE)
    Path("empty").mkdir()
    with pytest.raises(StridulaError, match=message):
        run(f"find {line}")


def test_an_encoder_takes_part():
    write_onnx(Path("tiny.onnx"))
    hits = found(f"owl.wav season --top 6 --encoder tiny.onnx --encoder-rate {RATE}")
    assert all(are_calls(hits))
    assert hits[0]["confidence"] != found("owl.wav season --top 1")[0]["confidence"]


def test_the_guide_leads_from_one_clip_to_a_detector():
    for words in commands(ROOT / "docs" / "find.md"):
        if words[0] == "review":
            review(Path(words[1]))
        elif "--encoder" not in words:
            run(shlex.join(words))
    owls, _ = read_hits(Path("owls.csv"), Path("owls.csv"))
    assert [is_call(hit.path, hit.start_s, hit.end_s) for hit in owls] == [True] * 6
    more, _ = read_hits(Path("more.csv"), Path("more.csv"))
    assert all(is_call(hit.path, hit.start_s, hit.end_s) for hit in more[:6])


def review(results):
    with review_results(results, port=0) as hub:
        with hub.history.database.reading() as db:
            sounds = search.in_order(db, search.Filter(show="unreviewed"), "best", 20, 0)
        for sound in sounds:
            right = is_call(sound.station, sound.start_ms / 1e3, sound.end_ms / 1e3)
            hub.history.review(sound.id, "owl" if right else "-owl")
