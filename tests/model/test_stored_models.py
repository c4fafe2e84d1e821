"""Files of every format version must keep opening, and keep giving their results.

They were trained on the synthetic examples of stored_cases.py, or of tests/support/models.py for
the two outside a folder. Never write them again.
"""

import json
from pathlib import Path

import pytest

from features.extractor import Stretch
from stream_app.api import Sound, classify, load_model, save_model
from stream_app.combine.fitted import load_combiner, save_combiner
from stream_app.synthetic import SPECIES, cricket_song
from tests.model.stored_cases import MODELS, combined, decisions
from tests.support.models import CRICKET_RATE, movement

STORED = Path(__file__).with_name("stored")
RELEASE_GAVE = json.loads((STORED / "format-1/results.json").read_text())
SONGS = [cricket_song(species, 2, CRICKET_RATE, 9) for species in SPECIES[:2]]
INPUTS = {
    "crickets": [Sound(SONGS[0], CRICKET_RATE), Sound(SONGS[0] + SONGS[1], CRICKET_RATE)],
    "movements": [movement("walk", 6, 9), movement("run", 6, 9)],
}


def figures(name, model):
    results = [result for source in INPUTS[name] for result in classify(model, source)]
    # Such clear inputs have memberships of 0 and 1, so the numbers behind them are checked too.
    last = INPUTS[name][-1]
    samples = last.samples if isinstance(last, Sound) else last.values
    vectors, *_ = model.extractor.describe([Stretch(samples, model.rate, 0, 0, 1)])
    profiles, strangeness = model.ensemble.assess(vectors)
    return [
        *(
            value
            for result in results
            for value in (result.confidence, *result.memberships.values())
        ),
        *map(float, [*vectors[0, ::3], *profiles.ravel(), *strangeness]),
    ]


@pytest.mark.parametrize("name", INPUTS)
def test_version_1(name):
    expected = json.loads((STORED / "results-1.json").read_text())[name]
    model = load_model(STORED / f"{name}-1.stridula")
    assert figures(name, model) == pytest.approx(expected, abs=0.01)


def assert_holds(now, then, tolerance):
    """Everything in `then` is in `now`, up to rounding. Records may have gained fields."""
    if isinstance(then, dict):
        for key, part in then.items():
            if key != "template":  # the release showed templates that decided nothing
                # Tables of memberships leave out what rounds to zero.
                assert_holds(now.get(key, 0), part, tolerance)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair, tolerance)
    else:
        assert now == pytest.approx(then, abs=tolerance)


@pytest.mark.parametrize("name", MODELS)
def test_a_released_model_keeps_its_hash_and_decisions_in_either_format(name, tmp_path):
    then = RELEASE_GAVE[f"{name}.stridula"]
    migrated = load_model(STORED / f"format-1/{name}.stridula")
    save_model(migrated, tmp_path / "again")
    for model in (migrated, load_model(tmp_path / "again")):
        now = decisions(name, model)
        assert_holds(now, then, 0.011)
        for window, old in zip(now["window"], then["window"], strict=True):
            assert window["present"].keys() == old["present"].keys()


@pytest.mark.parametrize("name", [name for name in RELEASE_GAVE if name.endswith(".combiner")])
def test_a_released_combiner_keeps_its_scores_in_either_format(name, tmp_path):
    save_combiner(load_combiner(STORED / "format-1" / name), tmp_path / name)
    for path in (STORED / "format-1" / name, tmp_path / name):
        assert_holds(combined(path, tmp_path), RELEASE_GAVE[name], 1e-6)


def test_format_2_stays_as_it_is(tmp_path):
    stored = STORED / "format-2/sensors.stridula"
    model = load_model(stored)
    assert model.hash == RELEASE_GAVE["sensors.stridula"]["hashes"][0]
    save_model(model, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == stored.read_bytes()
    assert b"classifier/fuzzy-knn" in stored.read_bytes()
