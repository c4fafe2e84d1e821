"""A run that the group meets in mid-run gives results at once, whoever reads it and when."""

import json
import random

import pytest
from msgspec.structs import replace

from stream_app.model.inputs import Position
from stream_app.synthetic import SPECIES, cricket_song
from stream_app.worker.acks import Ledger, Note
from tests.support.bench import Bench, in_order
from tests.support.models import CRICKET_RATE
from tests.support.traffic import Recording, synthetic_night, undisturbed

NIGHT = synthetic_night(CRICKET_RATE, seed=5)
CHUNK = NIGHT.chunks("s", 0.5)[4]


def first_at(ledger, offset, stream="s"):
    ledger.note_read(0, offset)
    return ledger.marked(replace(CHUNK, stream=stream, position=Position(0, offset)), False).start


def test_a_song_that_is_met_in_mid_run_is_detected_from_its_beginning(cricket_model):
    song = Recording(
        (cricket_song(SPECIES[0], 8, CRICKET_RATE, 99) * 32767).astype("int16"), CRICKET_RATE
    )
    chunks = [replace(c, offset=c.offset + 60 * CRICKET_RATE) for c in song.chunks("s", 0.5)]
    found = [r for r in Bench(cricket_model).append(*chunks).work().records() if "continues" in r]
    assert {detection["label"] for detection in found} == {SPECIES[0]}
    assert min(detection["start_s"] for detection in found) == pytest.approx(60, abs=0.5)


@pytest.mark.parametrize("seed", range(3))
def test_restarts_change_nothing_of_runs_that_lack_their_start(cricket_model, seed):
    chance, bench = random.Random(seed), Bench(cricket_model)
    runs = {name: NIGHT.chunks(name, 0.5)[chance.randrange(1, 9) :] for name in "abc"}
    turns = [
        (10 * n + at, name, chunk)
        for n, name in enumerate(runs)
        for at, chunk in enumerate(runs[name])
    ]
    for _, _, chunk in sorted(turns, key=lambda turn: turn[:2]):
        bench.append(chunk)
        if chance.random() < 0.4:
            bench.work(limit=chance.choice([None, 3]))
        if chance.random() < 0.15:
            bench.restart()
    bench.work()
    for name, chunks in runs.items():
        assert bench.records(name) == in_order(undisturbed(cricket_model, chunks))


def test_the_end_of_a_run_that_comes_again_is_no_new_run(cricket_model):
    chunks = NIGHT.chunks("s", 0.5)
    bench = Bench(cricket_model).append(*chunks, *chunks[-6:]).work()
    assert bench.records() == in_order(NIGHT.replayed(cricket_model))


def test_a_note_holds_for_its_own_model_only():
    ledger = Ledger("old")
    assert first_at(ledger, 7)
    ledger.note_read(0, 20)
    notes = {0: Note.parse(str(ledger.commits({0: 5})[0].note))}
    assert [first_at(Ledger("old", notes), at) for at in (5, 7, 20, 21)] == [
        False,
        True,
        False,
        True,
    ]
    assert first_at(Ledger("new", notes), 5)


def test_a_note_fits_a_commit_and_keeps_the_newest_firsts():
    ledger = Ledger("m")
    for offset in range(0, 50_000, 10):
        first_at(ledger, offset)
    text = str(ledger.commits({0: 0})[0].note)
    assert 3000 < len(text) <= 4096
    assert json.loads(text)["read_to"] == 49_991
    assert first_at(Ledger("m", {0: Note.parse(text)}), 49_990)


@pytest.mark.parametrize("text", ["", "other tool", "{}", "[1]"])
def test_another_programs_metadata_is_no_note(text):
    assert Note.parse(text) is None
