"""A model of timed calls keeps the rule too: any reader of the same samples says the same."""

from dataclasses import replace as changed

import numpy as np
import pytest
from msgspec.structs import replace

from stream_app.engine.engine import Engine
from stream_app.engine.replay import plan_parts, replay
from stream_app.model.inputs import Position, Sound
from tests.engine.test_engine import chunks, run
from tests.support.models import CRICKET_RATE, singing


@pytest.fixture(scope="module", params=[1, 5])
def model(note_model, request):
    detector = changed(note_model.detector, span=request.param)
    return changed(note_model, detector=detector, span=1 + (request.param > 1))


@pytest.fixture(scope="module")
def notes():
    return singing(9, seconds=12.3).source.samples


@pytest.mark.parametrize("seed", range(3))
def test_any_chunking_gives_identical_records(model, notes, seed):
    random = np.random.default_rng(seed)
    cuts = np.unique(random.integers(1, len(notes), 10 ** (seed + 1))).tolist()
    whole = run(model, chunks(notes, []))
    assert run(model, chunks(notes, cuts), lambda: random.random() < 0.5) == whole
    assert whole[0][-1].end_s == 12.3
    assert len(whole[1]) > 50


def test_a_reader_from_the_held_offset_gives_every_later_record_and_invents_none(model, notes):
    messages = chunks(notes, range(3000, len(notes), 3000))
    messages = [replace(chunk, position=Position(0, n)) for n, chunk in enumerate(messages)]
    everything = [record for records in run(model, messages) for record in records]
    engine, told = Engine(model), []
    for number, message in enumerate(messages[:-1]):
        engine.push(message)
        told += [record for records in engine.drain() for record in records]
        if number % 9 == 8:
            (held,) = engine.open_runs()
            again = [r for records in run(model, messages[held.held_from :]) for r in records]
            assert all(record in everything for record in again)
            assert all(record in told or record in again for record in everything)


@pytest.mark.parametrize("per", ["window", "event"])
def test_parts_add_up_to_the_whole(model, notes, per):
    sound = Sound(notes, CRICKET_RATE)
    parts = plan_parts(model.extractor, sound, 2.5)
    in_parts = [record for part in parts for record in replay(model, sound, "x", per, part)]
    assert in_parts == list(replay(model, sound, "x", per))


def test_a_clip_shorter_than_the_window_has_its_notes_on_time(note_model):
    clip = singing(9, seconds=0.4)
    found = sorted(replay(note_model, clip.source, "x", "event"), key=lambda one: one.label)
    spans = sorted(clip.spans, key=lambda span: span.label)
    assert [one.start_s for one in found] == pytest.approx([s.start_s for s in spans], abs=0.04)
