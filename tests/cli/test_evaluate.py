import json
import re
import shlex
from itertools import product

import numpy as np
import pytest
import soundfile

from stream_app.fusion.registry import COMBINERS
from stream_app.model.store import load_model
from tests.support.environment import run_stridula, shared_data
from tests.support.models import MOVEMENTS, movement


def evaluated(*arguments):
    run = run_stridula("evaluate", *arguments, "--json")
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def test_mislabelled_and_duplicated_recordings_are_found(write_songs, tmp_path):
    names = ("Field cricket", "<img src=x>", "Marsh cricket")
    data = write_songs(tmp_path / "data", range(8), names)
    (data / names[1] / "7.wav").rename(data / names[0] / "stray.wav")
    samples, rate = soundfile.read(data / names[2] / "0.wav")
    soundfile.write(data / names[2] / "copy.flac", samples / 2, rate)
    found = evaluated(data, "--folds", 2, "--report", tmp_path / "report.html")
    assert found["combiners"][found["fusion"]] > 0.9
    confusion = np.array(found["confusion"])
    assert found["accuracy"] == confusion.trace() / 25 > 0.9
    assert set(found["combiners"]) == set(COMBINERS)
    assert confusion.sum(axis=1).tolist() == [7, 9, 9]
    assert found["classes"][names[1]]["precision"] == confusion[0, 0] / confusion[:, 0].sum() < 1
    stray = found["mislabelled"][0]
    assert (stray["recording"], stray["seems"]) == (str(data / names[0] / "stray.wav"), names[1])
    (twins,) = found["duplicated"]
    assert twins["recordings"] == [str(data / names[2] / name) for name in ("0.wav", "copy.flac")]
    page = (tmp_path / "report.html").read_text()
    assert "&lt;img src=x&gt;" in page
    assert not re.search("<img|<script|<link|https?://", page)


def test_a_trained_model_is_tested_on_new_data(cricket_model_path, write_songs, tmp_path):
    data = write_songs(tmp_path / "right", [8, 9], ("Meadow chirper", "Hedge triller"))
    found = evaluated(data, "--model", cricket_model_path, "--report", tmp_path / "report.html")
    assert (found["accuracy"], found["folds"], found["per_file"]["count"]) == (1, None, 4)
    swapped = write_songs(tmp_path / "wrong", [8, 9], ("Hedge triller", "Meadow chirper"))
    assert "0.0%" in run_stridula("evaluate", swapped, "--model", cricket_model_path).stdout


def test_thresholds_are_printed_as_options_and_stored(sensor_model_path, tmp_path):
    for name, seed in product(MOVEMENTS, range(3)):
        readings = movement(name, 20, seed)
        (tmp_path / "data" / name).mkdir(parents=True, exist_ok=True)
        table, header = np.column_stack([readings.times, readings.values]), "time,ax,ay,az"
        np.savetxt(
            tmp_path / f"data/{name}/{seed}.csv", table, "%g", ",", header=header, comments=""
        )
    stored = tmp_path / "strict.stridula"
    run = run_stridula(
        "evaluate", tmp_path / "data", "--folds", 2, "--precision", 0.9, "-o", stored
    )
    assert "Too few detections or groups to show it" in run.stdout, run.stderr
    options = shlex.split(run.stdout.splitlines()[-1])
    adjusted = json.loads(run_stridula("info", sensor_model_path, *options, "--json").stdout)
    assert tuple(adjusted["thresholds"].values()) == load_model(stored).thresholds


@pytest.mark.parametrize(
    ("rows", "cause"),
    [(["a,1", "a,2"], "keep a group in one fold"), (["a,1", "b,1"], "two groups or folds")],
)
def test_folds_that_cannot_be_honest_are_refused(write_songs, tmp_path, rows, cause):
    write_songs(tmp_path, range(2))
    lines = [f"Field cricket/{number}.wav,cricket,{row}" for number, row in enumerate(rows)]
    (tmp_path / "manifest.csv").write_text("\n".join(["path,label,group,fold", *lines]))
    assert cause in run_stridula("evaluate", tmp_path).stderr


def test_one_class_can_be_evaluated(write_songs, tmp_path):
    found = evaluated(
        write_songs(tmp_path, names=["cricket"]), "--folds", 2, "--report", tmp_path / "report.html"
    )
    assert (found["named"], found["confusion"]) == (1, [[4]])


def test_accuracy_on_public_sensor_recordings():
    assert evaluated(shared_data("smartwatch"), "--folds", 2)["accuracy"] >= 0.85
