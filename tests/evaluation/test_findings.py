from dataclasses import replace

import numpy as np
import pytest

from stream_app.api import classify
from stream_app.evaluation import text
from stream_app.evaluation.events import detected_events, times_of
from stream_app.evaluation.findings import findings
from stream_app.evaluation.listening import listen
from stream_app.evaluation.report import report_page
from stream_app.evaluation.sweep import THRESHOLDS, events_at_thresholds, variants
from stream_app.evaluation.thresholds import _choose
from stream_app.evaluation.validation import cross_validate, validate_model
from stream_app.model.inputs import Example, Sound, Span
from stream_app.model.overview import facts, full_text, lacks_site
from stream_app.synthetic import SPECIES, cricket_song, pump_readings
from stream_app.training.learn import Settings, refuse, train
from tests.support.models import CRICKET_RATE, example, sensor_examples

CHIRPER, TRILLER = SPECIES[:2]


def song(seed, *species, noise=0.0):
    voices = sum(cricket_song(name, 3, CRICKET_RATE, seed) for name in species)
    hiss = np.random.default_rng(seed).normal(0, noise, len(voices))
    return Sound((voices + hiss).astype(np.float32), CRICKET_RATE)


def notes(seed, loudness=1.0):
    """Rising and falling notes of 80 ms, each with a timed label."""
    random, spans = np.random.default_rng(seed), []
    samples, times = random.normal(0, 0.01, 4 * CRICKET_RATE), np.arange(1280) / CRICKET_RATE
    for start_s in np.arange(0.3, 3.5, 0.4) + random.uniform(0, 0.2, 8):
        name, sweep = [("up", 12_000), ("down", -12_000)][len(spans) % 2]
        note = np.sin(2 * np.pi * (3500 + sweep * times) * times) * np.hanning(1280) ** 0.3
        samples[round(start_s * CRICKET_RATE) :][:1280] += (
            note * loudness * random.uniform(0.02, 0.3)
        )
        spans.append(Span(name, float(start_s), float(start_s) + 0.08))
    return Example(f"{seed}", Sound(samples.astype("f4"), CRICKET_RATE), tuple(spans), f"{seed}")


@pytest.fixture(scope="module")
def notes_model():
    return train([notes(seed) for seed in range(3)])


def judged(model, examples, precision=None):
    found = findings(validate_model(model, examples, lambda _: None, refuse), precision)
    assert found["detection"]["classes"].keys() - {"unknown"} <= set(model.classes)
    for shown in ("\n".join(text.lines(found)), report_page(found, model)):
        assert "False an hour" in shown
    return found


@pytest.mark.parametrize("kind", ["notes", "cricket"])
def test_the_sweep_gives_the_engines_events(request, kind):
    model = request.getfixturevalue(f"{kind}_model")
    faint = notes(9, 0.3) if kind == "notes" else example("", song(9, *SPECIES, noise=0.1), "")
    hearing = listen(model, faint)
    _, tracks = next(variants(model, hearing))
    count = 0
    for place in range(0, len(THRESHOLDS), 6):
        detected = detected_events(model.with_thresholds({}, THRESHOLDS[place]), faint)
        for name, track in zip(model.classes, tracks.T, strict=True):
            events, trials = events_at_thresholds(model, hearing, track)
            assert events[trials == place] == pytest.approx(times_of(detected, name), abs=1e-4)
        count += len(detected)
    assert count


def test_clip_accuracy_is_that_of_classify(cricket_model):
    clips = [
        example(f"{n}", song(n, SPECIES[n % 4], noise=n / 8), SPECIES[n % 4]) for n in range(12)
    ]
    results = [next(classify(cricket_model, clip.source, "file")) for clip in clips]
    confusion = np.zeros((4, 4), int)
    for clip, result in zip(clips, results, strict=True):
        confusion[tuple(map(cricket_model.classes.index, (clip.spans[0].label, result.top)))] += 1
    found = judged(cricket_model, clips)
    assert found["confusion"] == confusion.tolist()
    assert found["named"] == np.mean([result.label != "unknown" for result in results]) < 1


def test_tags_labels_that_the_model_lacks_and_absences(cricket_model):
    def tagged(name, sound, *spans):
        return Example(name, sound, spans, name)

    found = judged(
        cricket_model,
        [
            tagged("duet", song(8, CHIRPER, TRILLER), Span(CHIRPER), Span(TRILLER.upper())),
            tagged("owl", song(9, TRILLER), Span("Owl")),
            tagged("refuted", song(10, CHIRPER), Span(CHIRPER, absent=True)),
            tagged("unjudged", song(11, CHIRPER), Span(TRILLER, absent=True)),
        ],
    )
    assert (found["other_labels"], found["per_file"]["count"], found["accuracy"]) == (["Owl"], 1, 1)
    false = {(one["recording"], one["label"]) for one in found["detection"]["false_alarms"]}
    assert false == {("owl", TRILLER), ("refuted", CHIRPER)}
    row = found["detection"]["classes"][TRILLER]
    assert (row["precision"], row["recall"], row["false_per_hour"]) == pytest.approx((0.5, 1, 400))


def test_recordings_of_other_animals_only_give_false_detections(cricket_model):
    found = judged(cricket_model, [example("owl", song(9, TRILLER), "Owl")], 0.9)
    assert "accuracy" not in found
    assert found["detection"]["all"]["false_per_hour"] == pytest.approx(1200)
    assert found["thresholds"][TRILLER]["verdict"] == "no labels"


def test_timed_calls_with_their_mistakes_and_steps(notes_model):
    heard = notes(8, 3)
    unmarked, *spans = heard.spans
    found = judged(notes_model, [replace(heard, spans=(*spans, Span("down", 3.85, 3.93)))])
    detection = found["detection"]
    assert [detection["all"][key] for key in ("labelled", "found", "wrong")] == [8, 7, 1]
    assert [(miss["label"], miss["start_s"]) for miss in detection["misses"]] == [("down", 3.85)]
    assert detection["false_alarms"][0]["start_s"] == pytest.approx(unmarked.start_s, abs=0.05)
    rows = {f"{way} {row}" for way in ("only", "without") for row in notes_model.detector.rows}
    assert rows | {"as trained", "a plain mean as D-step"} < detection["steps"].keys()
    assert detection["steps"]["only nearest neighbours"]["change"] < 0


def test_a_precision_is_claimed_only_with_enough_detections(notes_model):
    many = [notes(seed, 3) for seed in range(10, 18)]
    assert judged(notes_model, many, 0.7)["thresholds"]["up"]["verdict"] == "shown"
    assert judged(notes_model, many[:1], 0.7)["thresholds"]["up"]["verdict"] == "too few to tell"


def test_the_threshold_keeps_the_most_recall_that_the_interval_allows():
    counts = np.zeros((50, len(THRESHOLDS), 2))
    counts[:, :10], counts[:, 10], counts[:, 11:20] = (9, 3), (8, 0), (6, 0)
    assert _choose(0.9, counts, 0.5) == THRESHOLDS[10] < 0.5
    assert _choose(0.9, counts[:2], 0.5) == 0.5


def test_sensor_classes_are_detected(sensor_model):
    found = judged(sensor_model, sensor_examples()[::2], 0.9)
    assert (found["detection"]["all"]["recall"], found["accuracy"]) == (1, 1)
    assert found["detection"]["curves"].keys() == set(sensor_model.classes)


def test_alarms_are_scored_against_faults():
    normal = [example(f"{n}", pump_readings(30, n), "normal") for n in range(4)]
    validation = cross_validate(normal, Settings(), lambda _: None, refuse, 2)
    assert findings(validation)["detection"]["classes"]["unknown"]["false_per_hour"] == 0
    spans = (
        Span("normal", 0, 20),
        Span("rattle", 20, 30),
        Span("normal", 30, 50),
        Span("leak", 50, 60),
    )
    faulty = Example("faulty", pump_readings(60, 9, (20, 30)), spans, "faulty")
    detection = judged(validation.model, [faulty], 0.9)["detection"]
    assert (detection["all"]["precision"], detection["all"]["recall"]) == (1, 0.5)
    assert [miss["start_s"] for miss in detection["misses"]] == [50]


def test_the_overview_counts_calls_and_names_small_classes(notes_model):
    shown = full_text(notes_model)
    assert "Held-out calls found" in shown
    assert "of 24)" in shown
    assert "Too few examples, under 20 calls from 3 recordings or groups: down (12 from 3)" in shown
    assert sum(facts(notes_model)["detector"].values()) == pytest.approx(1)


def test_the_site_is_heard_in_background_or_between_labels():
    clip = example("clip", song(0, CHIRPER), CHIRPER)
    assert lacks_site([clip])
    assert not lacks_site([clip, notes(0)])
    assert not lacks_site([clip, replace(clip, spans=(Span("Noise"),))])
