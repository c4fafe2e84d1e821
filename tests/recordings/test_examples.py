import shutil
from datetime import UTC, datetime

import crowsetta
import guano
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.errors import InputError
from stream_app.model.inputs import Span
from stream_app.recordings.clips import original_name, safe_name, write_clip
from stream_app.recordings.examples import load_examples
from stream_app.recordings.folders import folder_entries
from stream_app.recordings.options import AS_STATED
from stream_app.recordings.remarks import Account
from stream_app.recordings.sources import open_source
from tests.support.environment import shared_data
from tests.support.recordings import all_samples, noise, write_audio

RAVEN = "Selection\tBegin Time (s)\tEnd Time (s)"


class Data:
    """A folder to fill, and what loading it says."""

    def __init__(self, root):
        self.root, self.skipped, self.notes, self.told = root, [], [], []

    def audio(self, *names):
        for seed, name in enumerate(names):
            write_audio(self.root / name, noise(2, seed=seed))

    def text(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text, encoding="utf-8")

    def load(self, *names, **options):
        paths = [self.root / name for name in names or [""]]
        examples = load_examples(
            paths,
            warn=self.skipped.append,
            note=self.notes.append,
            tell=self.told.append,
            **options,
        )
        return {example.name.removeprefix(f"{self.root}/"): example for example in examples}

    def spans(self, *names, **options):
        return {name: list(example.spans) for name, example in self.load(*names, **options).items()}


@pytest.fixture
def data(tmp_path):
    return Data(tmp_path)


def test_class_folders_with_strays_and_a_broken_file(data):
    data.audio("Cricket/a.wav", "Cricket/2023/b.flac", "Noise/a.wav")
    for stray in ("Cricket/._a.wav", "Cricket/log.csv", "Cricket/a.txt", "docs/list.txt"):
        data.text(stray, "time,rain\n1,2\n")
    data.text("notes.txt", "Batteries\n4,2\nspare,1\n")
    data.text("Cricket/gps.txt", "13.4,52.5\n")
    data.text("Noise/empty.wav", "")
    examples = data.load()
    assert {name: example.spans for name, example in examples.items()} == {
        "Cricket/2023/b.flac": (Span("Cricket"),),
        "Cricket/a.wav": (Span("Cricket"),),
        "Noise/a.wav": (Span("Noise"),),
    }
    assert len({example.group for example in examples.values()}) == 3
    assert "gps.txt: found no recording" in " ".join(data.notes)
    assert "and 2 more: left out, being neither labels nor" in " ".join(data.told)
    assert data.skipped == [f"{data.root}/Noise/empty.wav: the file is empty"]


def test_class_folders_of_sensor_tables(data):
    for name in ("walk/1.csv", "run/1.csv"):
        data.text(name, "time,ax\n0,1\n1,2\n")
    data.text("run/people.csv", "name,age\nA,30\n")
    assert data.spans() == {"run/1.csv": [Span("run")], "walk/1.csv": [Span("walk")]}


def test_a_manifest_saved_on_windows(data):
    data.audio("clips/Müller.WAV", "clips/b.wav")
    data.text(
        "Manifest.csv",
        "My clips\n\nPath;Label;start_s;end_s;group;fold\n"
        "clips\\müller.wav;frog;0,5;1;x;1\nclips\\Müller.WAV;toad;1;1,5;x;1,0\n"
        "clips/b.wav;Frog ;;;;\nclips/gone.wav;frog;;;;\n",
    )
    first, second = data.load().values()
    assert first.spans == (Span("frog", 0.5, 1), Span("toad", 1, 1.5))
    assert (first.group, first.fold, second.spans, second.fold) == ("x", "1", (Span("frog"),), None)
    assert data.skipped == [f"{data.root}/clips/gone.wav: No such file or directory"]


def test_groups_join_through_a_shared_file_but_not_across_manifests(data):
    data.audio("a.wav", "b.wav", "c.wav", "d.wav")
    data.text("one.csv", "path,label,group\na.wav,x,1\nb.wav,x,2\nc.wav,x,1\nc.wav,y,2\n")
    data.text("two.csv", "path,label,group\nd.wav,x,1\n./a.wav,x,9\n")
    groups = {name: example.group for name, example in data.load("one.csv", "two.csv").items()}
    assert groups["a.wav"] == groups["b.wav"] == groups["c.wav"] != groups["d.wav"]
    assert len(groups) == 4


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.wav,,,,", "line 2: .*both a path and a label"),
        ("a.wav,x,1,,", "line 2: .*both a start and an end"),
        ("a.wav,x,2,1,", "line 2: .*from 2 s to 1 s"),
        ("a.wav,x,0,1,1\na.wav,x,1,2,2", "folds 1 and 2"),
        ("gone.wav,x,,,", "none of the recordings can be used"),
        ("", "found no labelled recordings"),
    ],
)
def test_faults_in_a_manifest_are_named(data, rows, message):
    data.audio("a.wav")
    data.text("manifest.csv", f"path,label,start_s,end_s,fold\n{rows}\n")
    with pytest.raises(InputError, match=message):
        data.load()


@pytest.mark.parametrize(
    "table", ["r.1.txt", "R.1.wav.TXT", "r.1_labels.txt", "r.1.Table.1.selections.txt", "t/r.1.txt"]
)
def test_a_table_is_paired_with_its_recording_by_name(data, table):
    data.audio("r.wav", "r.1.wav", "r.10.wav")
    data.text(table, "0.5\t1\tfrog\n1\t1\tpoint\n5\t6\tlate\n")
    assert data.spans() == {"r.1.wav": [Span("frog", 0.5, 1)]}
    assert "r.10.wav and 1 more: left out" in data.notes[0]
    assert "past its end are left out (2)" in data.notes[1]


def test_a_table_over_several_files_from_another_computer(data):
    data.audio("north/a.wav", "south/a.wav", "south/b.flac", "south/unmarked.wav", "noise/n.wav")
    data.text(
        "all.txt",
        f"{RAVEN}\tBegin Path\tFile Offset (s)\tSpecies\n"
        "1\t0.5\t1\tD:\\2024\\north\\a.wav\t0.5\tfrog\n"
        "2\t3\t3.5\tD:\\2024\\south\\A.WAV\t1\ttoad\n"
        "3\t4.25\t5\t/Volumes/x/b.wav\t0.25\tfrog\n"
        "4\t7\t8\t/Volumes/x/gone.wav\t1\tfrog\n",
    )
    marked = {
        "north/a.wav": [Span("frog", 0.5, 1)],
        "south/a.wav": [Span("toad", 1, 1.5)],
        "south/b.flac": [Span("frog", 0.25, 1)],
    }
    assert data.spans() == {**marked, "noise/n.wav": [Span("noise")]}
    assert data.skipped == [f"{data.root}/all.txt: found no gone.wav for its labels"]
    assert data.spans("all.txt") == marked


def test_a_table_without_labels_marks_the_calls_in_a_class_folder(data):
    data.audio("frog/a.wav", "frog/b.wav", "frog/quiet.wav", "toad/a.wav")
    data.text("frog/a.selections.txt", f"{RAVEN}\n1\t0.5\t1\n")
    data.text("frog/quiet.selections.txt", f"{RAVEN}\n")
    assert data.spans() == {
        "frog/a.wav": [Span("frog", 0.5, 1)],
        "frog/b.wav": [Span("frog")],
        "toad/a.wav": [Span("toad")],
    }


def test_results_of_classify_are_labels_only_where_the_user_has_no_table(data):
    data.audio("a.wav", "b.wav")
    data.text("a.txt", "0\t1\tfrog\n")
    for name in ("a.stridula.txt", "b.stridula.txt"):
        data.text(name, "1\t2\ttoad\n")
    assert data.spans() == {"a.wav": [Span("frog", 0, 1)], "b.wav": [Span("toad", 1, 2)]}
    assert len(data.notes) == 1 and "b.stridula.txt" in data.notes[0]


def test_one_recording_may_be_named(data):
    data.audio("a.wav", "b.wav")
    data.text("a.txt", "0\t1\tfrog\n")
    data.text("b.txt", "0\t1\ttoad\n")
    assert data.spans("b.wav") == {"b.wav": [Span("toad", 0, 1)]}


def test_clips_train_again_under_their_names_and_in_their_source_group(data):
    labels = ["=SUM(A1)", "../up", "frog/toad", "nul", "50% rain."]
    data.audio("raw/frog/source.wav")
    source = str((data.root / "raw/frog/source.wav").resolve())
    for label in labels:
        write_clip(data.root / "clips" / safe_name(label) / "1.wav", noise(1), 8000, source=source)
    write_clip(data.root / "clips/frog/2.wav", noise(1, seed=5), 8000, source="elsewhere")
    examples = {example.spans[0].label: example for example in data.load("clips").values()}
    assert set(examples) == {*labels, "frog"}
    assert len({example.group for example in examples.values()}) == 2
    both = data.load("clips", "raw")
    assert both["raw/frog/source.wav"].group == both["clips/frog%2Ftoad/1.wav"].group


def test_a_clip_opens_in_other_tools_with_its_own_start(tmp_path):
    path, start = tmp_path / "20200101T000000Z_1.wav", datetime(2024, 9, 3, 1, 2, 3, 500, UTC)
    write_clip(path, noise(1, channels=2), 8000, source="s", start=start)
    np.testing.assert_array_equal(soundfile.read(path, dtype="int16")[0], noise(1, channels=2))
    assert guano.GuanoFile(str(path))["Timestamp"] == open_source(path).start == start
    write_clip(path, noise(1), 8000, source="s")
    assert open_source(path).start is None


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(min_size=1, max_size=12) | st.text("./\\%2F con", min_size=1, max_size=6))
def test_any_name_is_one_visible_folder_and_comes_back(name):
    folder = safe_name(name)
    assert not set(folder) & set('/\\:*?"<>|\0\n')
    assert not folder.startswith((".", "=")) and not folder.endswith((".", " "))
    assert original_name(folder) == name


def test_long_names_stay_apart():
    one, other = safe_name("蟋" * 200 + "a"), safe_name("蟋" * 200 + "b")
    assert one != other and len(one.encode()) <= 180


def test_copies_of_a_recording_share_a_group(data):
    data.audio("frog/a.wav", "frog/b.wav")
    shutil.copy(data.root / "frog/a.wav", data.root / "frog/a (copy).wav")
    groups = {name: example.group for name, example in data.load().items()}
    assert groups["frog/a.wav"] == groups["frog/a (copy).wav"] != groups["frog/b.wav"]


@pytest.mark.parametrize(
    ("name", "files", "groups"), [("insects", 256, 187), ("finch", 30, 30), ("smartwatch", 140, 10)]
)
def test_real_manifests(name, files, groups):
    examples = load_examples([shared_data(name)])
    assert (len(examples), len({example.group for example in examples})) == (files, groups)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("path,label,start_time,end_time", "a.wav,frog,0.5,1.25"),
        ("path,label,Begin (ms),Stop (ms)", "a.wav,frog,500,1250"),
        ("file,species,tmin,tmax", "a.wav,frog,0.5,1.25"),
        ("path,label,onset,duration", "a.wav,frog,0.5,0.75"),
        ("filename,event_label,onset,offset", "a.wav,frog,0.5,1.25"),
        ("path,label,from,to", "a.wav,frog,0:00.5,0:00:01.25"),
        ("path,label,start_sample,end_sample", "a.wav,frog,4000,10000"),
        (
            "label,onset_s,offset_s,onset_sample,offset_sample,notated_path,annot_path,annotation",
            "frog,0.5,1.25,4000,10000,/home/x/a.wav,/home/x/a.mat,0",
        ),
        (
            "INDIR,FOLDER,IN FILE,CHANNEL,OFFSET,DURATION,TIME,AUTO ID*,Fmin,MANUAL ID",
            "D:\\bats,,a.wav,0,0.5,0.75,21:30:00,toad,40,frog",
        ),
        (
            "Start (s),End (s),Scientific name,Common name,Confidence,File",
            "0.5,1.25,frog,frog,0.9,C:\\x\\a.wav",
        ),
    ],
)
@pytest.mark.parametrize("given", ["", "labels.csv"])
def test_other_tools_tables_give_the_same_label(data, header, row, given):
    data.audio("a.wav", "b.wav")
    data.text("labels.csv", f"{header}\n{row}\n")
    assert data.spans(given) == {"a.wav": [Span("frog", 0.5, 1.25)]}


def test_what_crowsetta_writes_is_read(data):
    data.audio("a.wav")
    times = {"onsets_s": np.array([0.5, 1.5]), "offsets_s": np.array([1, 1.75])}
    sequence = crowsetta.Sequence.from_keyword(labels=["a", "b"], **times)
    annotation = crowsetta.Annotation("a.mat", data.root / "a.wav", seq=sequence)
    crowsetta.formats.seq.GenericSeq([annotation]).to_file(data.root / "all.csv")
    crowsetta.formats.seq.SimpleSeq(*times.values(), np.array(["a", "b"]), "a").to_file(
        data.root / "a.wav.csv"
    )
    for table in ("all.csv", "a.wav.csv"):
        assert data.spans(table) == {"a.wav": [Span("a", 0.5, 1), Span("b", 1.5, 1.75)]}


def test_birdnets_two_names_are_one_class(data):
    data.audio("a.wav")
    header = "Start (s),End (s),Scientific name,Common name,Confidence"
    data.text("a.BirdNET.results.csv", f"{header}\n0,1,Bufo bufo,Toad,0.9\n")
    assert data.spans() == {"a.wav": [Span("Bufo bufo_Toad", 0, 1)]}
    assert "results of a model" in data.notes[0]


def test_notes_among_class_folders_change_no_label(data):
    data.audio("frog/a.wav", "toad/b.wav")
    data.text("notes.csv", "file,category\na.wav,night\n")
    data.text("more.csv", "file,species,time\na.wav,newt,dusk\n")
    data.text("visits.csv", "site,start,end\npond,2024-05-01,2024-06-01\n")
    assert data.spans() == {"frog/a.wav": [Span("frog")], "toad/b.wav": [Span("toad")]}
    said = " ".join(data.notes + data.told)
    assert all(f"{name}.csv: left out" in said for name in ("notes", "more", "visits"))
    assert data.spans("notes.csv") == {"frog/a.wav": [Span("night")]}


def test_a_models_results_do_not_outrank_class_folders(data):
    data.audio("frog/a.wav", "toad/b.wav")
    data.text("out.csv", "path,start_s,end_s,label,confidence,continues\nfrog/a.wav,0,1,toad,1,\n")
    assert data.spans() == {"frog/a.wav": [Span("frog")], "toad/b.wav": [Span("toad")]}
    assert "out.csv: left out" in data.notes[0]


@pytest.mark.parametrize("columns", ["t0,t1", "StartPos,EndPos", "time,x", "start_frame,end_frame"])
def test_a_time_that_is_not_understood_is_never_ignored(data, columns):
    data.audio("a.wav")
    data.text("manifest.csv", f"path,label,{columns}\na.wav,frog,1,2\n")
    with pytest.raises(InputError, match=f"'{columns.split(',')[0]}' looks like a time"):
        data.load()
    assert data.spans(ignore_columns=tuple(columns.split(","))) == {"a.wav": [Span("frog")]}


def test_boxes_overlaps_and_several_tags_are_all_kept(data):
    data.audio("a.wav", "b.wav")
    rows = "a.wav,x,0,1,100,900\na.wav,y,0.5,2,,\na.wav,z,,,,\nb.wav,x,,,,\nb.wav,y,,,,"
    data.text("manifest.csv", f"path,label,start_s,end_s,low_hz,high_hz\n{rows}")
    assert data.spans() == {
        "a.wav": [Span("x", 0, 1, 100, 900), Span("y", 0.5, 2), Span("z")],
        "b.wav": [Span("x"), Span("y")],
    }


def test_a_selection_is_heard_on_its_own_channel(data):
    samples = noise(2, channels=3)
    write_audio(data.root / "a.wav", samples)
    data.text("a.txt", f"{RAVEN}\tChannel\tSpecies\n1\t0\t1\t1\tfrog\n2\t0\t1\t3\ttoad\n")
    frog, toad = data.load().values()
    assert (frog.spans, toad.spans) == ((Span("frog", 0, 1),), (Span("toad", 0, 1),))
    assert frog.group == toad.group
    np.testing.assert_array_equal(all_samples(toad.source), samples[:, 2:])
    assert data.spans(channel=3) == {"a.wav": [Span("toad", 0, 1)]}
    assert "labels on other channels" in data.notes[0]


def test_raven_shows_a_time_expanded_file_as_it_plays(data):
    data.audio("a.wav")
    data.text("a.txt", f"{RAVEN}\tLow Freq (Hz)\tHigh Freq (Hz)\tTags\n1\t0.5\t1\t2000\t3000\tbat")
    assert data.spans(time_expansion=10) == {"a.wav": [Span("bat", 0.05, 0.1, 20_000, 30_000)]}


@pytest.mark.parametrize(
    ("column", "cell"),
    [("Observer", "AB"), ("old.selec", "7"), ("Quality", "A"), ("Checked by", "X"), ("K", "3")],
)
def test_bookkeeping_is_no_class(data, column, cell):
    data.audio("frog/a.wav")
    data.text("frog/a.txt", f"{RAVEN}\t{column}\n1\t0\t1\t{cell}\n")
    assert data.spans() == {"frog/a.wav": [Span("frog", 0, 1)]}
    assert f"left out: 'Selection', '{column}'" in data.told[0]
    assert data.spans(label_column=column) == {"frog/a.wav": [Span(cell, 0, 1)]}


def test_an_unknown_column_in_a_class_folder_is_asked_about(data):
    data.audio("frog/a.wav")
    data.text("frog/a.txt", f"{RAVEN}\tWer\n1\t0\t1\tAB\n")
    with pytest.raises(InputError, match=r"'Wer' or its folder.*--label-column or --ignore-column"):
        data.load()
    assert data.spans(ignore_columns=("wer",)) == {"frog/a.wav": [Span("frog", 0, 1)]}


def test_folders_of_negatives_and_mixtures(data):
    expected = {
        "a": [Span("a")],
        "b": [Span("b")],
        "-a": [Span("a", absent=True)],
        "a,c": [Span("a"), Span("c")],
        "a, b": [Span("a"), Span("b")],
        "Warbler, Yellow": [Span("Warbler, Yellow")],
        "-10": [Span("-10")],
        safe_name("-x,y"): [Span("-x,y")],
    }
    data.audio(*(f"{name}/1.wav" for name in expected))
    entries = folder_entries(data.root, AS_STATED, Account(print))
    found = {name: [e.span for e in entries if e.path.parent.name == name] for name in expected}
    assert found == expected


def test_audacity_labels_have_no_quoting_and_may_have_a_confidence(data):
    data.audio("a.wav")
    data.text("a.txt", '0\t0.5\t"chirp\t0.9\n0.5\t1\tfar "song"\t0.8\n1\t2\tend"\t0.7\n')
    assert [span.label for span in data.spans()["a.wav"]] == ['"chirp', 'far "song"', 'end"']


def movement(header, *tails, rows=20):
    lines = (f"{n / 10},{n % 7}.5,{tails[n * len(tails) // rows]}" for n in range(rows))
    return "\n".join([header, *lines])


@pytest.mark.parametrize("column", ["label", "Activity_ID", "anomaly", "subject", "Q7"])
def test_a_column_with_the_answer_is_no_channel(data, column):
    for number, name in enumerate(("walk", "run")):
        data.text(f"{name}/1.csv", movement(f"time,x,{column}", number))
    assert {example.source.names for example in data.load().values()} == {("x",)}
    assert f"1.csv and 1 more: the column '{column}'" in data.notes[0]


@pytest.mark.parametrize(
    ("column", "cells", "labels", "options"),
    [
        ("anomaly", ("0.0", "1.0"), ("normal", "anomaly"), {}),
        ("activity", ("walk", "run"), ("walk", "run"), {}),
        ("mode", (3, 4), ("3", "4"), {"label_column": "Mode"}),
    ],
)
def test_a_column_can_be_the_labels(data, column, cells, labels, options):
    data.text("a.csv", movement(f"time,x,{column}", *cells))
    for name in ("", "a.csv"):
        (example,) = data.load(name, **options).values()
        assert example.spans == (Span(labels[0], 0, 1), Span(labels[1], 1, pytest.approx(2)))
        assert example.source.names == ("x",)


def test_the_real_pump_tables_do_not_give_their_answers_away():
    examples = load_examples([shared_data("pump")], note=print)
    assert {span.label for one in examples for span in one.spans} == {"normal", "anomaly"}
    assert {len(one.source.names) for one in examples} == {8}
