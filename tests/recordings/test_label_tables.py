import crowsetta
import pytest

from stream_app.errors import InputError
from stream_app.model.inputs import Span
from stream_app.recordings.label_tables import read_audacity, read_labels
from stream_app.recordings.options import ReadOptions
from tests.support.environment import shared_data


def spans_in(table):
    return {file: [entry.span for entry in entries] for file, entries in table.entries.items()}


def raven(path, columns, *rows, label_column=None):
    lines = [["Selection", "Begin Time (s)", "End Time (s)", *columns]]
    lines += [[number, *row] for number, row in enumerate(rows, 1)]
    path.write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))
    return read_labels(path, ReadOptions(label_column=label_column))


@pytest.mark.parametrize(
    ("name", "files", "count", "first"),
    [
        ("annotation-column", 1, 1, ("CSWA", 1.8976, 4.1106)),
        ("crlf", 1, 6, ("EATO", 154.3878, 154.9116)),
        ("short-rows", 1, 10, ("WOTH", 1.8976, 4.1106)),
        ("two-views", 1, 5, ("CE", 23.3765, 27.183)),
        ("many-files", 6, 100, ("bowhead", 6.0075, 6.204)),
    ],
)
def test_real_raven_tables(name, files, count, first):
    table = read_labels(shared_data("formats") / f"raven-{name}.selections.txt")
    spans = [span for spans in spans_in(table).values() for span in spans]
    assert (len(spans_in(table)), len(spans)) == (files, count)
    assert (spans[0].label, round(spans[0].start_s, 4), round(spans[0].end_s, 4)) == first


def test_a_table_with_no_rows_is_valid():
    assert spans_in(read_labels(shared_data("formats") / "raven-no-rows.selections.txt")) == {
        "": []
    }


def test_real_audacity_labels():
    plain = shared_data("formats") / "audacity-plain.txt"
    reference = crowsetta.formats.seq.AudSeq.from_file(plain)
    spans = spans_in(read_audacity(plain))[""]
    assert [span.label for span in spans] == list(reference.labels)
    assert [span.end_s for span in spans] == pytest.approx(reference.end_times)
    spans = spans_in(read_audacity(plain.with_name("audacity-with-frequencies.txt")))[""]
    assert (len(spans), spans[1]) == (
        18,
        Span("CRER", 0.506924, 3.041545, 2593.156006, 8866.920898),
    )


@pytest.mark.parametrize(
    "text",
    [
        "1.5\t2.5\tsong, far\n",
        "1,500000\t2,500000\tsong, far\r\n\\\t100,5\t900,5\r\n",
        "Site 4\n\n1,5;2,5;song, far\n",
        "start\tend\tlabel\n1.5\t2.5\tsong, far",
    ],
)
def test_audacity_labels_as_they_are_saved(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    band = (100.5, 900.5) if "\\" in text else ()
    assert spans_in(read_audacity(tmp_path / "a.txt")) == {"": [Span("song, far", 1.5, 2.5, *band)]}


@pytest.mark.parametrize("text", ["", "Windy night\n", "rain,wind\n1,2\n3,4\n", "1, go north\n"])
def test_other_text_is_not_a_label_table(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    assert read_labels(tmp_path / "a.txt") is read_audacity(tmp_path / "a.txt") is None


def test_a_faulty_first_label_is_not_taken_for_a_title(tmp_path):
    (tmp_path / "a.txt").write_text("1\tabout 2\tsong\n3\t4\tsong\n")
    with pytest.raises(InputError, match="line 1"):
        read_audacity(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("columns", "cells", "label"),
    [
        (["Tier", "Notes", "Peak Freq (Hz)", "SNR"], ["frog", "faint", 200, 3.5], "frog"),
        (["Annotation", "Species"], ["", "frog"], "frog"),
        (["Common Name", "Tags"], ["frog", "frog"], "frog"),
        (["Call type"], [3], "3"),
        (["Notes"], ["faint"], ""),
    ],
)
def test_the_label_column_is_found(tmp_path, columns, cells, label):
    assert spans_in(raven(tmp_path / "t", columns, [1, 2, *cells])) == {"": [Span(label, 1, 2)]}


@pytest.mark.parametrize("columns", [["Annotation", "Species"], ["Tier", "Ruf"]])
def test_an_ambiguous_label_column_lists_the_candidates(tmp_path, columns):
    with pytest.raises(InputError, match=f"--label-column from: '{columns[0]}', '{columns[1]}'"):
        raven(tmp_path / "t", columns, [1, 2, "a", "b"])
    table = raven(tmp_path / "t", columns, [1, 2, "a", "b"], label_column=columns[1].lower())
    assert spans_in(table) == {"": [Span("b", 1, 2)]}


def test_several_files_need_their_offsets(tmp_path):
    with pytest.raises(InputError, match="File Offset"):
        raven(tmp_path / "t", ["Begin File"], [1, 2, "a.wav"], [61, 62, "b.wav"])


def test_a_manifest_marks_negatives_with_a_minus(tmp_path):
    (tmp_path / "m.csv").write_text("path,label\na,-frog\na,'-toad\na,'-12\na,-5\n")
    absent = [Span(name, absent=True) for name in ("frog", "toad", "12")]
    assert spans_in(read_labels(tmp_path / "m.csv")) == {"a": [*absent, Span("-5")]}


def test_labels_that_a_script_quoted_throughout_lose_their_quotes(tmp_path):
    (tmp_path / "a.txt").write_text('0\t1\t"frog"\n1\t2\t"toad"\n')
    assert read_audacity(tmp_path / "a.txt").labels == {"frog", "toad"}
