import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from stream_app.cli.combine import combine
from stream_app.combine.panel import read_labelled
from stream_app.errors import StridulaError
from stream_app.fusion.registry import COMBINERS, REDUCTIONS
from tests.support.environment import ROOT, run_stridula
from tests.support.profiles import noisy_held_out

CLASSES = np.array(["ant", "bee", "cicada", "dragonfly"])
EXAMPLES = noisy_held_out(60, (2, 1.5, 1), 4)
LABELS = CLASSES[EXAMPLES.labels]
RANKINGS = np.argsort(-EXAMPLES.profiles)
FILES = ("a.csv", "b.csv", "c.csv")


def save(name, rows, separator=","):
    with Path(name).open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)


def save_wide(name, header, cells, order=range(60)):
    save(name, [["id", "label", *header], *([f"x{i}", LABELS[i], *cells[i]] for i in order)])


def run(*arguments):
    result = CliRunner().invoke(combine, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def table(*arguments):
    return list(csv.reader(io.StringIO(run(*arguments))))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """One file per classifier, each with its own order of rows and columns."""
    monkeypatch.chdir(tmp_path)
    for index, name in enumerate(FILES):
        columns, rows = np.roll(range(4), index), np.roll(range(60), 7 * index)
        save_wide(name, CLASSES[columns], EXAMPLES.profiles[:, index, columns], rows)


def test_every_layout_of_scores_gives_the_same_profiles():
    rows = [(i, j, EXAMPLES.profiles[i, j]) for i in range(60) for j in range(3)]
    stacked = [[i, j, LABELS[i], *scores] for i, j, scores in rows]
    save("stacked.csv", [["ID", "Classifier", "Class", *CLASSES], *stacked], ";")
    long = [[i, j, *pair] for i, j, scores in rows for pair in zip(CLASSES, scores, strict=True)]
    save("long.csv", [["id", "classifier", "class", "score"], *long])
    save("labels.csv", [["id", "label"], [99, "bee"], *reversed(list(enumerate(LABELS)))])
    np.savez("all.npz", scores=EXAMPLES.profiles, labels=EXAMPLES.labels, classes=CLASSES)
    for arguments in (
        [FILES],
        [["stacked.csv"]],
        [["long.csv"], Path("labels.csv")],
        [["all.npz"]],
    ):
        held_out = read_labelled(*arguments).held_out("mean")
        assert_allclose(held_out.profiles, EXAMPLES.profiles)
        assert np.array_equal(held_out.labels, EXAMPLES.labels)


def test_every_layout_of_lists_gives_the_same_profiles():
    lists = RANKINGS[:, 0, :2]
    save_wide("wide.csv", ["Top 2", "Top 1"], CLASSES[lists[:, ::-1]])
    long = [[i, LABELS[i], CLASSES[lists[i, r]], r + 1] for i in range(60) for r in range(2)]
    save("long.csv", [["id", "label", "class", "rank"], *long])
    padded = np.column_stack([lists, [-1] * 60])
    np.savez("indices.npz", rankings=padded, labels=LABELS, classes=CLASSES)
    np.savez("names.npz", rankings=CLASSES[lists], labels=LABELS)
    expected = np.eye(4)[lists[:, 0]] * 2 / 3 + np.eye(4)[lists[:, 1]] / 3
    for name in ("wide.csv", "long.csv", "indices.npz", "names.npz"):
        assert_allclose(read_labelled([name]).memberships[:, 0], expected)


def test_a_data_frames_row_numbers_predictions_and_decimal_labels_are_understood():
    Path("frame.csv").write_text(",y_true,y_pred,0,1,note\n0,1.0,1,0.25,0.75,ok\n1,0.0,1,,1,\n")
    Path("bare.csv").write_text(",prediction\n1,0\n0,1\n")
    panel = read_labelled(["frame.csv", "bare.csv"])
    assert panel.classes == ("0", "1")
    assert_allclose(panel.memberships, [[[0.25, 0.75], [0, 1]], [[0, 1], [1, 0]]])


def test_rankings_logits_and_distances_rank_as_their_scores_do():
    expected = json.loads(run("compare", *FILES, "-m", "logistic", "-m", "borda", "--json"))
    save_wide("a.csv", ["top1", "top2", "top3", "top4"], CLASSES[RANKINGS[:, 0]])
    save_wide("b.csv", CLASSES, 5000 * np.log(EXAMPLES.profiles[:, 1]))
    save_wide("c.csv", CLASSES, 1 / EXAMPLES.profiles[:, 2])
    options = ("-m", "logistic", "-m", "borda", "--lower-is-better", "c", "--json")
    assert json.loads(run("compare", *FILES, *options)) == expected


def test_compare_reports_every_method():
    report = json.loads(run("compare", *FILES, "--json"))
    assert list(report["combiners"]) == list(COMBINERS)
    assert list(report["reductions"]) == list(REDUCTIONS)
    mean = np.mean(EXAMPLES.profiles.mean(axis=1).argmax(axis=1) == EXAMPLES.labels)
    assert report["combiners"]["mean"]["top1"] == pytest.approx(mean, abs=1e-6)
    assert re.search(rf"^mean +{mean:.1%}", run("compare", *FILES), re.MULTILINE)


@pytest.mark.parametrize("method", COMBINERS | REDUCTIONS)
def test_a_stored_combiner_gives_what_the_library_gives(method):
    run("fit", *FILES, "-m", method, "-o", "fitted")
    Path("b.csv").rename("new.csv")
    header, *rows = table("apply", "fitted", "a.csv", "c.csv", "b=new.csv", "--scores")
    expected = (COMBINERS | REDUCTIONS)[method].fit(EXAMPLES).fuse(EXAMPLES.profiles)
    assert header == ["id", *CLASSES]
    assert_allclose(np.array(rows)[:, 1:].astype(float), expected, atol=1e-7)


def test_lists_of_results_break_ties_by_the_scores_and_keep_names_as_text():
    Path("p.csv").write_text("id,label,ant,=bee\n@x,ant,0.6,0.4\ny,=bee,0.1,0.9\n")
    Path("q.csv").write_text("id,ant,=bee\n@x,0.1,0.9\ny,0.1,0.9\n")
    run("fit", "p.csv", "q.csv", "-m", "vote", "-o", "fitted")
    run("apply", "fitted", "p.csv", "q.csv", "--top", "9", "-o", "out.csv")
    assert Path("out.csv").read_text().splitlines() == [
        "id,top1,score1,top2,score2",
        "'@x,'=bee,0.5,ant,0.5",
        "y,'=bee,1.0,ant,0.0",
    ]
    assert read_labelled(["p.csv", "out.csv"]).classes == ("=bee", "ant")


def test_a_reduction_lists_its_candidates():
    run("fit", *FILES, "-m", "union", "--coverage", "0.8", "-o", "fitted")
    kept = REDUCTIONS["union"].fit(EXAMPLES, coverage=0.8).candidates(EXAMPLES.profiles)
    listed = [set(row[1::2]) - {""} for row in table("apply", "fitted", *FILES)[1:]]
    assert listed == [set(CLASSES[mask]) for mask in kept]


def test_new_lists_may_name_new_classes():
    save_wide("lists.csv", ["top1", "top2"], CLASSES[RANKINGS[:, 0, :2]])
    run("fit", "lists.csv", "-o", "fitted")
    Path("lists.csv").write_text("top1,top2\nwasp,bee\n")
    assert table("apply", "fitted", "lists.csv")[1][:2] == ["1", "wasp"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,label,a,b\n", "no rows"),
        ("id,a,b\n1,1,0\n", "no true classes"),
        ("id,label,a,b\n1,a,1,0\n2,b,x,1\n", "line 3.*not a number"),
        ("id,label,a,b\n1,a,1,0\n2,b,inf,1\n", "line 3.*infinite"),
        ("id,label,a,b\n1,a,1,0\n1,a,1,0\n", "line 3.*same id"),
        ("id,label,a,b\n1,a,1,0\n2,,0,1\n3,a,1,0\n", "input 2 has no label"),
        ("id,label,a,a\n1,a,1,0\n", "two columns"),
        ("label,top1\nant,ant\nAnt.,bee\n", "spelled 'ant'"),
        ("id,label,a,b\n1,c,1,0\n2,b,0,1\n", "column for the label 'c'"),
        ("id,label,p_a,p_b\n1,a,1,0\n2,b,0,1\n", "none of its classes"),
        ("id,label,time,a,b\n1,a,50,1,0\n2,b,60,0,1\n", "'time'.*never"),
        ("id,label,class,rank\n1,a,a,0\n1,a,b,1\n", "line 2.*rank"),
        ("label,class,score\na,a,1\n", "id column"),
        ("id,label,note\n1,a,b\n", "no outputs"),
        ("id,label,group,a,b\n1,a,g,1,0\n2,b,g,0,1\n", "only one input or group"),
        ("id,label,group,fold,a,b\n1,a,g,1,1,0\n2,b,g,2,0,1\n", "more than one fold"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(text, cause):
    Path("bad.csv").write_text(text)
    with pytest.raises(StridulaError, match=cause):
        run("compare", "bad.csv")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"labels": LABELS}, "scores or rankings"),
        ({"scores": np.ones((2, 2)), "labels": LABELS[:2].astype(object)}, "astype"),
        ({"scores": np.ones((2, 2)), "labels": LABELS}, r"shape \(60,\)"),
        ({"scores": np.ones((2, 2)), "classes": CLASSES}, r"shape \(4,\)"),
        ({"scores": np.ones((1, 101, 2))}, "more than 100 classifiers"),
        ({"rankings": np.ones((2, 2))}, "indices or names"),
        ({"rankings": [[0, 4]], "classes": CLASSES}, "indices into classes"),
        ({"rankings": np.arange(20_000)[:, None]}, "fewer inputs"),
    ],
)
def test_a_bad_archive_is_refused_with_its_cause(arrays, cause):
    np.savez("bad.npz", **arrays)
    with pytest.raises(StridulaError, match=cause):
        run("compare", "bad.npz")


def test_files_that_do_not_belong_together_are_refused():
    run("fit", *FILES, "-m", "mean", "-o", "fitted")
    save_wide("short.csv", CLASSES, EXAMPLES.profiles[:, 0], range(59))
    save_wide("logits.csv", CLASSES, np.log(EXAMPLES.profiles[:, 0]))
    save_wide("wasp.csv", [*CLASSES[:3], "wasp"], EXAMPLES.profiles[:, 0])
    save("labels.csv", [["id", "label"], *([f"x{i}", "ant"] for i in range(60))])
    for arguments, cause in {
        ("compare", "a.csv", "short.csv"): "short.csv: has no id 'x59'",
        ("compare", "short.csv", "a.csv"): "short.csv: has no id 'x59'",
        ("compare", "a.csv", "a.csv"): "two classifiers",
        ("compare", "a.csv", "--labels", "labels.csv"): "in an earlier file",
        ("compare", "a.csv", "-m", "best"): "no method",
        ("fit", "a.csv", "-m", "mean", "--depth", "3", "-o", "x"): "does not apply",
        ("apply", "fitted", "a.csv", "b.csv"): "needs the classifiers a, b, c",
        ("apply", "fitted", "a=logits.csv", "b.csv", "c.csv"): "below zero",
        ("apply", "fitted", "a=wasp.csv", "b.csv", "c.csv"): "'wasp'",
        ("apply", "a.csv", *FILES): "a.csv",
    }.items():
        with pytest.raises(StridulaError, match=cause):
            run(*arguments)


def test_the_documented_examples_run():
    pages = "".join((ROOT / "docs" / name).read_text() for name in ("combiners.md", "combine.md"))
    scope = {}
    for code in re.findall(r"```python\n(.*?)```", pages, re.DOTALL):
        exec(code, scope)
    commands = re.findall(r"^stridula (combine .*)", pages, re.MULTILINE)
    assert len(commands) >= 3
    for command in commands:
        result = run_stridula(*command.split())
        assert result.returncode == 0, result.stderr
