from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest
from msgspec.structs import replace

from stream_app.engine.engine import Engine
from stream_app.engine.replay import plan_parts, replay, summarise, tally
from stream_app.errors import InputError
from stream_app.model.inputs import Chunk, Outcome, Position, Sound
from stream_app.synthetic import SPECIES, cricket_song
from tests.support.models import CRICKET_RATE, movement

START = datetime(2026, 6, 1, 21, 30, tzinfo=UTC)


def hiss(seconds, rate=CRICKET_RATE):
    return np.random.default_rng(0).standard_normal(int(seconds * rate), np.float32) / 300


def night(rate=CRICKET_RATE, seed=7):
    """3 s of quiet, 13 s of one species, 4 s of another, 3 s of quiet."""
    songs = [cricket_song(SPECIES[i], seconds, rate, seed) for i, seconds in enumerate((13, 4))]
    return np.concatenate([hiss(3, rate), *songs, hiss(3, rate)])


def chunks(samples, cuts, stream="a", rate=CRICKET_RATE):
    bounds = [0, *cuts, len(samples)]
    return [
        Chunk(
            stream=stream,
            samples=samples[first:stop],
            rate=rate,
            offset=first,
            time=START + timedelta(seconds=first / rate),
            end=stop == len(samples),
        )
        for first, stop in pairwise(bounds)
    ]


def seconds(samples):
    return chunks(samples, range(CRICKET_RATE, len(samples), CRICKET_RATE))


def run(model, messages, drain_after=lambda: True):
    engine, results, detections = Engine(model), [], []
    for number, message in enumerate(messages, 1):
        engine.push(message)
        if drain_after() or number == len(messages):
            output = engine.drain()
            results += output.results
            detections += output.detections
    return results, detections


def by_stream(records):
    return sorted(records, key=lambda record: (record.stream, record.start_s))


@pytest.mark.parametrize("seed", range(6))
def test_any_chunking_and_interleaving_gives_identical_records(cricket_model, seed):
    random = np.random.default_rng(seed)
    rates = {"a": CRICKET_RATE, "b": 44_100, "c": 15_999.5}
    sounds = {name: night(rate, seed) for name, rate in rates.items()}
    whole = run(cricket_model, [chunks(sounds[n], [], n, rates[n])[0] for n in rates])
    queues = []
    for name, sound in sounds.items():
        cuts = np.unique(random.integers(1, len(sound), random.choice([5, 60, 900]))).tolist()
        queues.append(chunks(sound, cuts, name, rates[name]))
    turns = random.permutation(np.repeat(range(3), [len(queue) for queue in queues]))
    mixed = run(
        cricket_model, [queues[turn].pop(0) for turn in turns], lambda: random.random() < 0.3
    )
    assert len(whole[0]) >= 3 * 44
    assert list(map(by_stream, mixed)) == list(map(by_stream, whole))


@pytest.mark.parametrize("rate", [CRICKET_RATE, 22_050])
@pytest.mark.parametrize("skipped", [1, 8, 17])
def test_a_reader_that_starts_in_mid_run_waits_for_full_history(cricket_model, rate, skipped):
    messages = chunks(night(rate), range(rate // 3, 22 * rate, rate // 3), rate=rate)
    messages = [replace(chunk, position=Position(0, n)) for n, chunk in enumerate(messages)]
    results, detections = run(cricket_model, messages)
    later_results, later_detections = run(cricket_model, messages[skipped:])
    first_s = np.ceil(skipped / 3 / 0.5) * 0.5 + (cricket_model.span - 1) * 0.5
    assert later_results == [result for result in results if result.start_s >= first_s]
    assert later_detections == detections[-len(later_detections) :]


@pytest.mark.parametrize("first", [{}, {"start": True, "position": Position(0, 40)}])
def test_a_run_that_nobody_has_seen_has_results_from_its_first_window(cricket_model, first):
    head, *rest = seconds(night())[5:]
    results, detections = run(cricket_model, [replace(head, **first), *rest])
    assert (results[0].start_s, detections[0].start_s) == (5, 5)


def test_results_and_events_of_a_night(cricket_model):
    results, detections = run(cricket_model, seconds(night()))
    assert [result.start_s for result in results] == [window / 2 for window in range(45)]
    assert [results[i].label for i in (2, 20, 38)] == ["unknown", *SPECIES[:2]]
    assert results[20].start == START + timedelta(seconds=10)
    assert all(sum(result.memberships.values()) == pytest.approx(1, abs=1e-9) for result in results)
    assert len({record.id for record in results + detections}) == 49
    expected = [(SPECIES[0], False), (SPECIES[0], True), (SPECIES[1], False), (SPECIES[1], True)]
    assert [(piece.label, piece.continues) for piece in detections] == expected
    edges = [edge for piece in detections for edge in (piece.start_s, piece.end_s)]
    assert edges == pytest.approx([3, 10, 10, 16, 16, 20, 20, 20], abs=0.26)
    assert min(detections[-1].profile["band songs"].values()) > 0.5


@pytest.mark.parametrize("seed", range(4))
def test_a_piece_that_continues_follows_the_one_before(cricket_model, seed):
    random = np.random.default_rng(seed)
    songs = [
        cricket_song(SPECIES[number % 2], random.uniform(0.3, 9), CRICKET_RATE, 9)
        * random.uniform(0.01, 0.2)
        for number in range(40)
    ]
    samples = np.concatenate(songs)
    sound = Sound(samples + np.resize(hiss(20), len(samples)), CRICKET_RATE)
    pieces = list(replay(cricket_model, sound, "", "event"))
    pieces.sort(key=lambda piece: piece.label)
    joins = [(before, after) for before, after in pairwise(pieces) if after.continues]
    assert joins
    assert all(
        (before.end_s, before.label) == (after.start_s, after.label) for before, after in joins
    )


def test_one_short_call_survives_the_t_step_on_time(cricket_model):
    samples = hiss(20)
    samples[8 * CRICKET_RATE : 9 * CRICKET_RATE] += cricket_song(SPECIES[1], 1, CRICKET_RATE, 9)
    (event,) = replay(cricket_model, Sound(samples, CRICKET_RATE), "", "event")
    assert event.label == SPECIES[1]
    assert (event.start_s, event.end_s) == pytest.approx((8, 9), abs=0.3)


def test_repeated_and_overlapping_chunks_change_nothing(cricket_model):
    samples = night()
    clean = seconds(samples)
    overlap = replace(clean[5], samples=samples[int(5.5 * CRICKET_RATE) : 7 * CRICKET_RATE])
    overlap = replace(overlap, offset=int(5.5 * CRICKET_RATE), time=START + timedelta(seconds=5.5))
    messy = [*clean[:6], clean[5], clean[3], overlap, *clean[6:]]
    assert run(cricket_model, messy) == run(cricket_model, clean)


def test_no_window_spans_a_gap_and_results_resume_at_once(cricket_model):
    messages = seconds(night())
    results, detections = run(cricket_model, messages[:7] + messages[9:])
    starts = [result.start_s for result in results]
    assert starts == [window / 2 for window in [*range(13), *range(18, 45)]]
    assert (detections[0].end_s, detections[1].start_s) == (7, 9)


def test_outcomes_and_an_absurd_offset(cricket_model):
    engine, messages = Engine(cricket_model), seconds(night())
    pushed = [*messages[:2], messages[1], replace(messages[2], offset=2**62), *messages[2:9]]
    outcomes = [engine.push(message) for message in pushed]
    assert outcomes[:5] == ["started", "continued", "repeat", "gap", "jumped_back"]
    assert engine.drain().results[-1].start_s == 8
    assert engine.push(replace(messages[9], rate=8000)) is Outcome.FORMAT_CHANGED


def test_the_id_tells_other_samples_and_settings_apart(cricket_model):
    song = cricket_song(SPECIES[0], 1, CRICKET_RATE, 9)
    strict = cricket_model.with_thresholds({}, 0.9)
    cases = [
        (cricket_model, song),
        (cricket_model, song),
        (cricket_model, song / 2),
        (strict, song),
    ]
    ids = [run(model, chunks(samples, []))[0][0].id for model, samples in cases]
    assert ids[0] == ids[1]
    assert len(set(ids)) == 3


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"samples": np.full(9, np.nan)}, "NaN"),
        ({"samples": np.zeros(9, np.int32)}, "int16 or floating"),
        ({"samples": np.zeros((9, 0))}, "shaped"),
        ({"rate": 5}, "rate is 5 Hz"),
        ({"offset": -1}, "negative"),
    ],
)
def test_a_bad_chunk_is_refused_and_changes_nothing(cricket_model, change, cause):
    engine, messages = Engine(cricket_model), seconds(night())
    engine.push(messages[0])
    with pytest.raises(InputError, match=cause):
        engine.push(replace(messages[1], **change))
    assert engine.push(messages[1]) is Outcome.CONTINUED


def test_a_caller_may_reuse_its_buffer(cricket_model):
    engine, buffer = Engine(cricket_model), np.empty(CRICKET_RATE, np.float32)
    for message in seconds(night()):
        buffer[:] = message.samples
        engine.push(replace(message, samples=buffer))
    assert tuple(engine.drain()) == run(cricket_model, seconds(night()))


def test_an_end_marker_closes_only_the_offset_it_names(cricket_model):
    engine, messages = Engine(cricket_model), seconds(night())
    for message in messages[:7]:
        engine.push(message)
    marker = replace(messages[6], samples=np.zeros(0, np.int16), end=True)
    engine.push(marker)
    assert (engine.drain().detections, engine.n_open) == ([], 1)
    engine.push(replace(marker, offset=7 * CRICKET_RATE))
    assert (engine.drain().detections[0].end_s, engine.n_open) == (7, 0)


def test_an_endless_song_holds_a_bounded_part_of_the_log(cricket_model):
    engine, song = Engine(cricket_model), cricket_song(SPECIES[0], 60, CRICKET_RATE, 9)
    for number, message in enumerate(seconds(song)[:-1]):
        engine.push(replace(message, position=Position(3, number)))
        engine.drain()
        (open_run,) = engine.open_runs()
        assert 0 <= number - open_run.held_from <= 19


@pytest.mark.parametrize("per", ["window", "event"])
@pytest.mark.parametrize("length_s", [2.5, 7, 10])
def test_parts_add_up_to_the_whole(cricket_model, per, length_s):
    sound = Sound(np.tile(night(22_050), 2)[: -3 * 22_050], 22_050, START)
    parts = plan_parts(cricket_model.extractor, sound, length_s)
    assert len(parts) > 3
    in_parts = [record for part in parts for record in replay(cricket_model, sound, "x", per, part)]
    assert in_parts == list(replay(cricket_model, sound, "x", per))
    tallies = [tally(cricket_model, sound, part) for part in parts]
    whole = summarise(cricket_model, tally(cricket_model, sound), "x", START)
    assert summarise(cricket_model, sum(tallies[1:], tallies[0]), "x", START) == whole


def test_a_clip_shorter_than_the_window_gets_an_answer(cricket_model):
    sound = Sound(cricket_song(SPECIES[1], 0.8, CRICKET_RATE, 9), CRICKET_RATE)
    (result,) = replay(cricket_model, sound, "x")
    assert (result.top, result.start_s, result.end_s) == (SPECIES[1], 0, 0.8)


def test_sound_and_sensors_are_not_taken_for_each_other(cricket_model, sensor_model):
    with pytest.raises(InputError, match="trained on sound"):
        Engine(cricket_model).push(movement("walk", 5, 9))
    with pytest.raises(InputError, match="trained on sensor"):
        list(replay(sensor_model, Sound(hiss(1), CRICKET_RATE), "x"))
