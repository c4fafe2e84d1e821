"""Files of every format version must keep opening, and keep giving their results.

They were trained on the synthetic examples of tests/support/models.py. Never write them again.
"""

import json
from pathlib import Path

import pytest

from features.extractor import Stretch
from stream_app.api import Sound, classify, load_model
from stream_app.synthetic import SPECIES, cricket_song
from tests.support.models import CRICKET_RATE, movement

STORED = Path(__file__).with_name("stored")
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
    vectors, _ = model.extractor.describe([Stretch(samples, model.rate, 0, 0, 1)])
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
