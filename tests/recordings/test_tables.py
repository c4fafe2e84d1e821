import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.errors import InputError
from stream_app.recordings.tables import as_text, from_text, has_columns, read_table, write_csv

CLEAN = "name,value\nGrünes Heupferd,1234.5\nGrillon champêtre,-0.25\n"


@pytest.fixture
def table_of(tmp_path):
    def read(text, encoding="utf-8", header=None):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "t.csv", header)

    return read


@pytest.mark.parametrize("header", [None, has_columns("name", "value")])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[(CLEAN, encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")],
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace(",", ";").replace(".", ","), "cp1252"),
        (CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"), "utf-8"),
        (CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1\u202f234"), "utf-8"),
        (CLEAN.replace("1234.5", '"1,234.5"').replace("-", "−"), "utf-8"),
        (CLEAN.replace(",", ", ").replace("name", " NAME "), "utf-8"),
        ("sep=;\nSurvey, 2024\n\n" + CLEAN.replace(",", ";") + ";\n;\n", "utf-8"),
        ("Survey,\n,\n# Exported: today\n" + CLEAN.replace("\n", ",\n\n"), "utf-8"),
    ],
)
def test_every_way_of_saving_reads_the_same(table_of, text, encoding, header):
    table = table_of(text, encoding, header)
    assert table.texts(table.find("name")) == ["Grünes Heupferd", "Grillon champêtre"]
    assert table.numbers(table.find("value")).tolist() == [1234.5, -0.25]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n1.234,x\n", [1.234]),
        ("a;b\n1,234;x\n", [1.234]),
        ("a;b\n1.234;0,5\n", [1234]),
        ('a,b\n"1,234",0.5\n', [1234]),
        ("a;b\n1.234;0,5\n0.5;1\n", [1.234, 0.5]),
        ("a;b\n1,5E-03;x\nn/a;x\n;x\n", [0.0015, np.nan, np.nan]),
    ],
)
def test_the_cells_around_a_number_decide_its_decimal_mark(table_of, text, expected):
    np.testing.assert_array_equal(table_of(text).numbers(0), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,b\n"1,234",x\n', "line 2: .*could be 1.234 or 1234"),
        ("Title\n\na,b\n1,x\n\nabout 2,x\n", "line 6: in column 'a', 'about 2' is not a number"),
        ("a,b\n1,x\n2,x\n3,5,x\n", "line 4: 3 cells under 2 columns"),
        ('a,b\n1,"x\n2,y\n3,z\n', "line 2: a quote is never closed"),
    ],
)
def test_a_fault_is_named_with_its_line(table_of, text, message):
    with pytest.raises(InputError, match=message):
        table_of(text, header=has_columns("a")).numbers(0)


def test_an_index_may_lack_a_name_and_classes_may_be_numbers(table_of):
    assert table_of(",0,1\nx,0.5,0.5\ny,0.1,0.9\n").names == ("", "0", "1")


def test_a_workbook_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match="save its sheet as CSV"):
        read_table(tmp_path / "labels.xlsx")


def test_written_text_is_never_a_formula_but_numbers_stay_numbers():
    file = io.StringIO()
    write_csv(file, [["=1+1", "@x", "-a", "a,b", -1.5, None]])
    assert list(csv.reader([file.getvalue()])) == [["'=1+1", "'@x", "'-a", "a,b", "-1.5", ""]]


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("'=+ a", max_size=5))
def test_guarding_text_can_be_undone(text):
    assert from_text(as_text(text)) == text
