import json
import subprocess
import sys

import pytest

from tests.support.environment import run_stridula


def test_train_then_info_then_classify(write_songs, tmp_path):
    model = tmp_path / "new folder" / "model"
    trained = run_stridula("train", write_songs(tmp_path / "data"), "-o", model, "--fusion", "mean")
    assert (trained.returncode, trained.stdout) == (0, "")
    assert "100.0% (8 of 8 clips)" in trained.stderr
    assert "Too few examples, under 5 clips" in trained.stderr
    assert "none of your site" in trained.stderr
    facts = json.loads(
        run_stridula("info", model, "--json", "--threshold", "Tree cricket=0,9").stdout
    )
    assert (facts["classes"], facts["rate"]) == (["Field cricket", "Tree cricket"], 16_000)
    assert (facts["fusion"], facts["thresholds"]["Tree cricket"]) == ("mean", 0.9)
    shown = run_stridula("info", model).stdout
    assert "pulse rhythm" in shown
    assert f"nearest neighbours {facts['detector']['nearest neighbours']:.0%}" in shown
    unseen = write_songs(tmp_path / "new", [9])
    lines = run_stridula("classify", model, unseen, "--per", "file").stdout.splitlines()
    assert [json.loads(line)["label"] for line in lines] == facts["classes"]


def test_a_bad_file_is_named_and_the_model_still_written(write_songs, tmp_path):
    data = write_songs(tmp_path / "data")
    (data / "Tree cricket" / "empty.wav").touch()
    trained = run_stridula("train", data, "-o", tmp_path / "model")
    assert trained.returncode == 1
    assert "empty.wav" in trained.stderr
    assert run_stridula("info", tmp_path / "model").returncode == 0


def test_a_recording_is_not_replaced_by_the_model(write_songs, tmp_path):
    recording = write_songs(tmp_path) / "Tree cricket" / "0.wav"
    before = recording.read_bytes()
    assert "is not a model" in run_stridula("train", tmp_path, "-o", recording).stderr
    assert recording.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", ".", "-o", "x", "--fusion", "borda"], "no fusion 'borda'; choose from"),
        (["train", ".", "-o", "x", "--window", "nan"], "the window must last"),
        (["info", "MODEL", "--threshold", "Cat=0.5"], "no class 'Cat'"),
        (["info", "MODEL", "--threshold", "50"], "between 0 and 1"),
        (["info", "MODEL", "--threshold", "high"], "give a number"),
        (["info", "missing"], "cannot read the model missing"),
    ],
)
def test_a_mistake_is_one_line(cricket_model_path, tmp_path, arguments, cause):
    arguments = [cricket_model_path if word == "MODEL" else word for word in arguments]
    run = run_stridula(*arguments, cwd=tmp_path)
    assert run.returncode == 1
    assert cause in run.stderr
    assert run.stderr.count("\n") == 1


def test_help_and_classify_load_no_slow_library(cricket_model_path, write_songs, tmp_path):
    def loaded(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "stream_app", *arguments]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        return {line.rpartition("|")[2].strip() for line in lines.splitlines()}

    slow = {"librosa", "sklearn", "scipy", "numba", "pandas", "faust", "av"}
    arguments = ["classify", cricket_model_path, write_songs(tmp_path, [9]), "-j", "1"]
    loaded(*arguments)  # the first run may have to compile
    assert loaded(*arguments) & {*slow, "numpy"} == {"numpy"}
    assert loaded("--help") & {*slow, "numpy", "click"} == {"click"}
