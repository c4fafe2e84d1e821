import csv
import io
import json
import os
import re
import shutil
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import crowsetta
import numpy as np
import pytest
from click.testing import CliRunner

from stream_app.batch.formats import FORMATS
from stream_app.cli.batch_options import FORMAT_NAMES
from stream_app.cli.classify import classify
from stream_app.engine.replay import replay
from stream_app.errors import StridulaError
from stream_app.model.inputs import Example, Span
from stream_app.model.store import load_model, save_model
from stream_app.recordings.examples import load_examples
from stream_app.recordings.sources import open_source
from stream_app.synthetic import SPECIES, cricket_song
from stream_app.training.learn import train
from tests.support.environment import run_stridula
from tests.support.models import CRICKET_RATE, Sound, movement
from tests.support.recordings import write_audio

CHIRPER, TRILLER = SPECIES[:2]


def record(path, *stretches, rate=CRICKET_RATE):
    """Write stretches of (species, seconds); None is silence."""
    pieces = [
        cricket_song(name, seconds, rate, seed=9) if name else np.zeros(round(seconds * rate))
        for name, seconds in stretches
    ]
    return write_audio(path, np.concatenate(pieces).astype(np.float32), rate)


@pytest.fixture
def cards(tmp_path, monkeypatch):
    """Three recordings of 10, 7 and 32 s; nothing sings in the second."""
    monkeypatch.chdir(tmp_path)
    record(tmp_path / "cards/a/20240903T195955Z.wav", (None, 3), (CHIRPER, 4), (None, 3))
    record(tmp_path / "cards/a/20240903T220000Z.flac", (None, 7))
    record(tmp_path / "cards/b/c.WAV", (None, 4), (TRILLER, 25), (None, 3))
    return tmp_path / "cards"


def invoke(*arguments):
    return CliRunner().invoke(classify, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def run(cricket_model_path):
    return lambda *arguments: invoke(cricket_model_path, *arguments)


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def rows(text, separator=","):
    return list(csv.DictReader(io.StringIO(text), delimiter=separator))


def test_every_format_is_offered():
    assert tuple(FORMATS) == FORMAT_NAMES


def test_windows_are_those_of_the_engine_with_utc_times(run, cards, cricket_model):
    path = cards / "a/20240903T195955Z.wav"
    results = lines(run(path).stdout)
    expected = replay(cricket_model, open_source(path), str(path))
    assert [result["memberships"] for result in results] == [one.memberships for one in expected]
    began = datetime(2024, 9, 3, 19, 59, 55, tzinfo=UTC)
    for result in results:
        late = datetime.fromisoformat(result["start"]) - began
        assert late.total_seconds() == pytest.approx(result["start_s"], abs=1e-3)


@pytest.mark.parametrize("per", ["window", "event", "file"])
def test_csv_holds_what_jsonl_holds(run, cards, per):
    records = lines(run("cards", "--per", per).stdout)
    table = rows(run("cards", "--per", per, "--format", "csv").stdout)
    assert records
    for row, one in zip(table, records, strict=True):
        assert (row["path"], row["label"]) == (one["path"], one["label"])
        assert row["start"] == one.get("start", "")
        assert float(row["end_s"]) == one["end_s"]
        for name, degree in one.get("memberships", {}).items():
            assert float(row[f"membership:{name}"]) == degree


def test_a_run_goes_on_past_bad_files_and_says_so(cricket_model_path, cards):
    (cards / "a/empty.wav").touch()
    (cards / "a/text.mp3").write_text("not sound")
    cut = record(cards / "b/cut.wav", (CHIRPER, 8))
    os.truncate(cut, 44 + 2 * 4 * CRICKET_RATE)
    record(cards / "b/short.wav", (CHIRPER, 0.05))
    run = run_stridula("classify", cricket_model_path, "cards", "gone.wav", "--per", "file")
    results = {result["path"].rpartition("/")[2]: result for result in lines(run.stdout)}
    assert list(results)[2:] == ["c.WAV", "cut.wav", "short.wav"]
    assert (results["cut.wav"]["end_s"], results["cut.wav"]["top"]) == (4, CHIRPER)
    assert run.returncode == 1
    for said in ("empty.wav: the file is empty", "text.mp3: not audio", "gone.wav: No such"):
        assert said in run.stderr
    assert "cut.wav: truncated" in run.stderr
    assert "Classified 5 of 8 recordings" in run.stderr.splitlines()[-1]


def test_another_rate_and_a_missing_zone_are_each_disclosed_once(run, tmp_path):
    for minute in range(3):
        record(tmp_path / f"20240903_190{minute}00.wav", (CHIRPER, 2), rate=48_000)
    plain = run(tmp_path, "--per", "file")
    assert [plain.stderr.count(word) for word in ("48,000 Hz", "--timezone", "2 more")] == [1, 1, 2]
    assert not any("start" in result for result in lines(plain.stdout))
    zoned = run(tmp_path, "--per", "file", "--timezone", "Europe/Berlin")
    assert lines(zoned.stdout)[1]["start"] == "2024-09-03T17:01:00Z"


def test_a_channel_can_be_chosen(run, tmp_path):
    songs = [cricket_song(name, 3, CRICKET_RATE, seed=9) for name in (CHIRPER, TRILLER)]
    path = write_audio(tmp_path / "a.wav", np.stack(songs, axis=1), CRICKET_RATE)
    tops = [lines(run(path, "--per", "file", "--channel", n).stdout)[0]["top"] for n in (1, 2)]
    assert tops == [CHIRPER, TRILLER]


def test_raven_offsets_run_on_across_a_file_without_detections(run, cards):
    run("cards", "-o", "all.selections.txt")
    first, second = crowsetta.formats.bbox.Raven.from_file("all.selections.txt").to_bbox()
    assert (first.label, second.label) == (CHIRPER, TRILLER)
    assert (first.onset, first.offset) == pytest.approx((3, 7), abs=0.8)
    assert (second.onset, second.offset) == pytest.approx((17 + 4, 17 + 29), abs=0.8)
    row = rows((cards.parent / "all.selections.txt").read_text(), "\t")[1]
    assert float(row["Begin Time (s)"]) - float(row["File Offset (s)"]) == pytest.approx(17)
    assert (row["Selection"], row["Begin Path"]) == ("2", str(cards / "b/c.WAV"))
    (_, again) = load_examples([cards.parent / "all.selections.txt"])
    assert again.spans[0].start_s == pytest.approx(second.onset - 17)


def test_raven_offsets_use_the_decoded_length_of_an_mp3(run, cards):
    cut = record(cards / "b/a.mp3", (None, 20))
    os.truncate(cut, cut.stat().st_size // 2)
    (row,) = rows(run("cards/b", "--format", "raven").stdout, "\t")
    assert float(row["Begin Time (s)"]) - float(row["File Offset (s)"]) == pytest.approx(
        10, abs=0.3
    )


def test_audacity_labels_get_a_file_per_recording(run, cards):
    shutil.copy(cards / "b/c.WAV", cards / "b/c.flac")
    with pytest.raises(StridulaError, match="give -o FOLDER/"):
        run("cards", "--format", "audacity")
    run("cards", "--format", "audacity", "-o", "labels/")
    folder = cards.parent / "labels"
    assert sorted(str(path.relative_to(folder)) for path in folder.rglob("*.*")) == [
        "a/20240903T195955Z.stridula.txt",
        "a/20240903T220000Z.stridula.txt",
        "b/c.WAV.stridula.txt",
        "b/c.flac.stridula.txt",
    ]
    table = crowsetta.formats.bbox.AudBBox.from_file(folder / "b/c.WAV.stridula.txt")
    (box,) = table.to_bbox()
    assert (box.label, 0 <= box.low_freq < box.high_freq <= CRICKET_RATE / 2) == (TRILLER, True)
    assert (box.onset, box.offset) == pytest.approx((4, 29), abs=0.8)


def test_birdnet_csv_joins_the_pieces_of_a_long_event(run, cards):
    pieces = lines(run("cards/b", "--per", "event").stdout)
    assert [piece["continues"] for piece in pieces] == [False, True, True]
    assert all(one["end_s"] == other["start_s"] for one, other in pairwise(pieces))
    assert rows(run("cards/b", "--format", "birdnet").stdout) == [
        {
            "Start (s)": str(pieces[0]["start_s"]),
            "End (s)": str(pieces[-1]["end_s"]),
            "Scientific name": TRILLER,
            "Common name": TRILLER,
            "Confidence": str(max(piece["confidence"] for piece in pieces)),
            "File": "cards/b/c.WAV",
        }
    ]


@pytest.mark.parametrize("per", ["window", "event", "file"])
def test_the_summary_tells_absence_from_not_listening(run, cards, per):
    assert (
        run("cards", "--per", per, "--summary", "hours.csv").stdout
        == run("cards", "--per", per).stdout
    )
    table = rows((cards.parent / "hours.csv").read_text())
    assert Counter(row["class"] for row in table) == dict.fromkeys(SPECIES, 4)
    assert [
        (row["hour_utc"][11:13], row["detections"], row["analysed_s"])
        for row in table
        if row["class"] == CHIRPER
    ] == [("19", "1", "5.0"), ("20", "0", "5.0"), ("22", "0", "7.0"), ("", "0", "32.0")]


def test_hostile_class_names_do_no_harm_and_clips_train_again(cards):
    names = {CHIRPER: "=cmd|x", TRILLER: "../frog/toad"}
    examples = [
        Example(
            "",
            Sound(cricket_song(species, 4, CRICKET_RATE, seed), CRICKET_RATE),
            (Span(name),),
            name + str(seed),
        )
        for species, name in names.items()
        for seed in range(4)
    ]
    save_model(train(examples), cards.parent / "m")
    for format in ("csv", "birdnet", "raven"):
        text = invoke("m", "cards", "--format", format).stdout
        table = csv.reader(io.StringIO(text), delimiter="\t" if format == "raven" else ",")
        cells = {cell for row in table for cell in row}
        assert "'=cmd|x" in cells and not any(cell.startswith("=") for cell in cells)
    invoke("m", "cards", "--clips", "clips")
    assert sorted(path.name for path in cards.parent.iterdir()) == ["cards", "clips", "m"]
    clips = load_examples([cards.parent / "clips"])
    assert (len(clips), len({clip.group for clip in clips})) == (4, 2)
    assert run_stridula("train", "clips", "-o", "again").returncode == 0
    assert set(load_model(cards.parent / "again").classes) == set(names.values())


def test_clips_inside_the_input_folder_are_not_classified(run, cards):
    first = run("cards", "--per", "file", "--clips", "cards/clips").stdout
    assert run("cards", "--per", "file", "--clips", "cards/clips", "--overwrite").stdout == first


@pytest.mark.parametrize(
    "option", [("-o", "out.csv"), ("-o", "out/"), ("--summary", "s.csv"), ("--clips", "clips")]
)
def test_earlier_results_are_replaced_only_when_asked(run, cards, option):
    def written():
        return {path: path.read_bytes() for path in cards.parent.rglob("*") if path.is_file()}

    run("cards", *option)
    before = written()
    with pytest.raises(StridulaError, match=r"already exists; .* --overwrite"):
        run("cards", *option, "--threshold", "0")
    assert written() == before
    assert run("cards", *option, "--overwrite").exit_code == 0
    assert written() == before


def test_inputs_are_never_replaced(run, cards, cricket_model_path):
    (cards / "link.txt").symlink_to(cards / "b/c.WAV")
    for target in ("cards/b/c.WAV", "cards/link.txt", "cards/a/20240903T220000Z.flac"):
        with pytest.raises(StridulaError, match="choose another name"):
            run("cards/b", "-o", target, "--overwrite")
    with pytest.raises(StridulaError, match="is an input"):
        run("cards", "--summary", cricket_model_path, "--overwrite")
    with pytest.raises(StridulaError, match="two outputs"):
        run("cards", "-o", "x.csv", "--summary", "./x.csv")


def test_a_name_that_is_not_unicode_is_classified(run, cards):
    (cards / "b/c.WAV").rename(cards / os.fsdecode(b"b/gr\xfcn.wav"))
    run("cards/b", "--per", "file", "-o", "out.jsonl", "--clips", "clips")
    (result,) = lines((cards.parent / "out.jsonl").read_text())
    assert (result["path"], result["top"]) == ("cards/b/gr\\xfcn.wav", TRILLER)


def test_sensor_tables(sensor_model_path, tmp_path):
    began = datetime(2024, 9, 3, 12, tzinfo=UTC)
    readings = movement("walk", 60, seed=9)
    kept = (readings.times < 20) | (readings.times >= 30)
    text = "".join(
        f"{began + timedelta(seconds=time)},{z},{y},{x}\n"
        for time, (x, y, z) in zip(readings.times[kept], readings.values[kept], strict=True)
    )
    (tmp_path / "a.csv").write_text("time,AZ,ay,ax\n" + text)
    (tmp_path / "b.csv").write_text("time,other\n0,1\n0.02,1\n")
    (tmp_path / "c.csv").write_text(
        "time_s,ax,ay,az\n" + "".join(f"{20 * n},0,0,1\n" for n in range(500))
    )
    run = invoke(sensor_model_path, tmp_path, "--format", "raven", "--summary", tmp_path / "s.csv")
    events = rows(run.stdout, "\t")
    assert [(event["Annotation"], round(float(event["File Offset (s)"]))) for event in events] == [
        ("walk", 0),
        ("walk", 30),
    ]
    walking = next(row for row in rows((tmp_path / "s.csv").read_text()) if row["class"] == "walk")
    assert walking["hour_utc"] == "2024-09-03T12:00:00Z"
    assert 48 < float(walking["analysed_s"]) <= 50
    assert re.search(r"a.csv: no results from (19|20)[.\d]* to 30[.\d]* s", run.stderr)
    assert "b.csv: the model needs the channels" in run.stderr
    assert "c.csv: has no unbroken" in run.stderr


def test_mistakes_are_named(run, cards, tmp_path):
    with pytest.raises(StridulaError, match="leave out --per file"):
        run("cards", "--format", "raven", "--per", "file")
    (tmp_path / "nothing").mkdir()
    with pytest.raises(StridulaError, match="nothing: found no audio files"):
        run("nothing")


@pytest.mark.parametrize("format", ["csv", "raven", "audacity", "birdnet"])
@pytest.mark.parametrize("expansion", [1, 4])
def test_every_table_reads_back_as_labels(run, tmp_path, format, expansion):
    song = record(tmp_path / "song.wav", (None, 3), (CHIRPER, 4), (None, 3))
    samples = np.concatenate(list(open_source(song).blocks()))
    path = write_audio(tmp_path / "in/a.wav", samples, CRICKET_RATE // expansion)
    options = ("--per", "event", "--time-expansion", expansion)
    (event,) = lines(run(path, *options).stdout)
    run(path, *options, "--format", format, "-o", f"{path.parent}/")
    (example,) = load_examples([path.parent], time_expansion=expansion, note=print)
    (span,) = example.spans
    assert (span.label, example.source.channel) == (CHIRPER, None)
    assert (span.start_s, span.end_s) == pytest.approx((event["start_s"], event["end_s"]))
    assert 2 < span.start_s < 4


def test_each_channel_has_its_own_rows_and_clips(run, tmp_path):
    both = np.column_stack([cricket_song(name, 15, CRICKET_RATE, 9) for name in SPECIES[:2]])
    path = write_audio(tmp_path / "a.wav", both, CRICKET_RATE)
    each = (path, "--channel", "each", "--format")
    table = rows(run(*each, "raven", "--clips", tmp_path / "clips").stdout, "\t")
    expected = [("1", CHIRPER), ("2", TRILLER)]
    assert sorted((row["Channel"], row["Annotation"]) for row in table) == expected
    table = rows(run(*each, "csv", "--per", "file").stdout)
    assert [(row["channel"], row["label"]) for row in table] == expected
    assert list((tmp_path / "clips" / TRILLER).glob("*_ch2_*.wav"))


def test_an_unknown_start_is_said_once(run, tmp_path):
    for name in ("a.wav", "b.wav"):
        record(tmp_path / name, (CHIRPER, 1))
    assert "a.wav and 1 more: neither its name nor its metadata" in run(tmp_path).stderr


@pytest.mark.parametrize("per", ["window", "event", "file"])
def test_results_on_sensors_read_back_from_another_folder(sensor_model_path, tmp_path, per):
    readings = movement("walk", 20, seed=9, start_s=5)
    table = np.c_[readings.times, readings.values, readings.times]
    np.savetxt(tmp_path / "a.csv", table, "%g", ",", header="time,ax,ay,az,battery", comments="")
    out = tmp_path / "out/results.csv"
    run = invoke(sensor_model_path, tmp_path / "a.csv", "--per", per, "-o", out)
    assert "a.csv: the model does not use 'battery'" in run.stderr
    (example,) = load_examples([out], note=print)
    assert {span.label for span in example.spans} == {"walk"}
    assert example.spans[0].start_s < 1.5 and 18 < example.spans[-1].end_s < 20.1
