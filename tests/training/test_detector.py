from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

from stream_app.api import classify, load_model, save_model
from stream_app.classifiers.network import Bags, Network, best_of
from stream_app.model.inputs import Example, Sound, Span
from stream_app.synthetic import SPECIES, cricket_song
from stream_app.training import finding, scenes
from stream_app.training.design import design_extractor
from stream_app.training.learn import Settings, describe, refuse, train
from stream_app.training.marks import Mark, bagged
from stream_app.training.mixing import Mixer
from tests.support.models import CRICKET_RATE, NOTE_S, NOTES, cricket_examples, example, singing


def song(index, seed=9, seconds=4):
    return cricket_song(SPECIES[index], seconds, CRICKET_RATE, seed)


def detections(model, samples):
    return list(classify(model, Sound(samples, CRICKET_RATE), "event"))


def test_a_network_is_its_formula_and_finds_the_place_that_holds_the_class():
    random = np.random.default_rng(0)

    def draw():
        values = random.standard_normal((64, 5, 8), np.float32)
        targets = random.integers(2, size=(64, 2))
        for label in range(2):
            values[np.arange(64), random.integers(5, size=64), label] += 6 * targets[:, label]
        return Bags(values, targets.astype(np.int8))

    network = Network.fit(draw, 16, 300)
    values, targets = draw()
    odds = network.log_odds(values)
    units = np.maximum(values @ network.hidden + network.hidden_bias, 0)
    assert odds == pytest.approx(units @ network.output + network.output_bias, abs=1e-4)
    assert best_of(odds) == pytest.approx(logsumexp(odds, axis=1) - np.log(5), abs=1e-4)
    assert ((best_of(odds) > 0) == targets).mean() > 0.95
    holding = targets[:, 0] == 1
    assert (odds[holding, :, 0].argmax(axis=1) == values[holding, :, 0].argmax(axis=1)).all()


def test_each_kind_of_label_becomes_targets():
    centres_s = np.arange(10) + 0.5
    marks = [Mark(0, 0, 5), Mark(1, 3.4, 3.6), Mark(2, 7, 10, loose=True)]
    sizes, targets = bagged(marks, True, centres_s, 0, 3)
    assert sizes.tolist() == [1] * 7 + [3]
    assert targets.T.tolist() == [[0, 1, 1, 1, 0, 0, 0, 0], [0, 0, 0, 1, 0, 0, 0, 0], [0] * 7 + [1]]
    _, targets = bagged([Mark(1, 0, 2, absent=True)], False, centres_s[:3], 0, 2)
    assert targets.tolist() == [[-1, 0], [-1, 0], [-1, -1]]


@pytest.mark.parametrize(
    ("call_s", "window_s", "moments"), [(0.004, 0.032, 24), (0.08, 1, 24), (1, 2, 24), (10, 1, 1)]
)
def test_time_scales_follow_the_labels(call_s, window_s, moments):
    sound = Sound(np.zeros(10), 384_000)
    extractor = design_extractor([Example("a", sound, (Span("x", 1, 1 + call_s),), "a")])
    assert (extractor.window_s, extractor.moments) == (window_s, moments)


def test_two_singers_are_both_present_and_no_less_sure(cricket_model):
    alone = next(classify(cricket_model, Sound(song(1), CRICKET_RATE), "file"))
    both = next(classify(cricket_model, Sound(song(1) + song(2), CRICKET_RATE), "file"))
    assert set(both.present) == set(SPECIES[1:3])
    assert both.present[SPECIES[1]] > alone.confidence - 0.1
    found = {one.label: one for one in detections(cricket_model, song(1) + song(2))}
    assert found[SPECIES[1]].low_hz < 3000 < found[SPECIES[1]].high_hz < 6400
    assert 3000 < found[SPECIES[2]].low_hz < 6400 < found[SPECIES[2]].high_hz


def test_each_note_is_one_event_with_its_band_from_the_first_to_the_last(note_model):
    unseen = singing(9)
    found = detections(note_model, unseen.source.samples)
    assert len(found) == len(unseen.spans)
    for name, (hertz, slope) in NOTES.items():
        own = [one for one in found if one.label == name]
        starts = [span.start_s for span in unseen.spans if span.label == name]
        assert [one.start_s for one in own] == pytest.approx(starts, abs=NOTE_S / 2)
        middle = hertz + slope * NOTE_S / 2
        assert all(middle - 1200 < one.low_hz < middle < one.high_hz < middle + 1200 for one in own)


def test_a_detection_shows_what_decided_it(note_model):
    one, detector = detections(note_model, singing(9).source.samples)[3], note_model.detector
    assert set(one.profile) == set(one.template) == set(one.weights) == set(detector.rows)
    assert list(one.weights.values()) == pytest.approx(
        detector.weights / detector.weights.sum(), abs=1e-3
    )
    assert one.confidence >= one.threshold


def test_the_d_step_is_a_comparison_with_two_templates(note_model):
    count = len(note_model.detector.rows)
    detector = replace(
        note_model.detector, present=np.arange(count) + 1.0, absent=np.full(count, -2)
    )
    rows = np.random.default_rng(0).normal(0, 3, len(detector.rows))
    odds = detector.fuse([np.full((1, 1), row) for row in rows], np.zeros(1, int), np.zeros(1))
    scales = detector.weights / (2 * (detector.present - detector.absent))
    nearer = scales @ ((rows - detector.absent) ** 2 - (rows - detector.present) ** 2)
    assert odds[0, 0] == pytest.approx(nearer + detector.bias, abs=1e-3)


def test_an_unknown_result_says_why(cricket_model):
    def reason(samples, model=cricket_model):
        return next(classify(model, Sound(samples, CRICKET_RATE), "file")).reason

    assert reason(song(0)) is None
    assert reason(np.zeros(CRICKET_RATE)) == "silent"
    assert reason(np.sin(np.arange(CRICKET_RATE) ** 1.3)) == "unfamiliar"
    assert reason(song(0), cricket_model.with_thresholds({}, 1)) == "unsure"


def test_tags_negatives_and_a_site_are_learned_without_crossing_folds(monkeypatch):
    """Species 0 is never heard alone, and species 3 is given only as not being it."""
    tagged = [
        Example(f"t{n}", Sound(song(0, n) + song(1 + n % 2, n), CRICKET_RATE), spans, f"t{n}")
        for n in range(4)
        for spans in [(Span(SPECIES[0]), Span(SPECIES[1 + n % 2]))]
    ]
    denied = [
        replace(
            example(f"d{n}", Sound(song(3, n), CRICKET_RATE), ""),
            spans=(Span(SPECIES[0], absent=True),),
        )
        for n in range(2)
    ]
    mixed, left_out = [], []
    mixture, fit_network = Mixer.mixture, finding.fit_network

    def watched_mixture(mixer, first, others, random):
        mixed.append(frozenset(take.group for take in [first, *others]))
        return mixture(mixer, first, others, random)

    def watched_fit(staged, view, chosen):
        left_out.append(
            frozenset(t.group for t, c in zip(staged.takes, chosen, strict=False) if not c)
        )
        return fit_network(staged, view, chosen)

    monkeypatch.setattr(scenes.Mixer, "mixture", watched_mixture)
    monkeypatch.setattr(finding, "fit_network", watched_fit)
    model = train(tagged + denied + cricket_examples(SPECIES[1:3], 2))
    assert set(mixed) == set(left_out)
    assert sum(map(len, set(mixed))) == 10
    assert next(classify(model, Sound(song(0), CRICKET_RATE), "file")).label == SPECIES[0]
    assert SPECIES[0] not in {one.label for one in detections(model, song(3))}


def test_a_stored_detector_decides_the_same(note_model, tmp_path):
    save_model(note_model, tmp_path / "model")
    samples = singing(9).source.samples
    assert detections(load_model(tmp_path / "model"), samples) == detections(note_model, samples)


@pytest.mark.parametrize("drift", [0, 0.3])
def test_an_offset_is_not_sound(cricket_model, drift):
    samples = song(1) / 10
    moved = samples + 0.3 + np.linspace(0, drift, len(samples), dtype=np.float32)
    clean, offset = (
        list(classify(cricket_model, Sound(s, CRICKET_RATE))) for s in (samples, moved)
    )
    assert [r.confidence for r in offset] == pytest.approx([r.confidence for r in clean], abs=1e-3)


def test_a_call_at_the_rim_of_a_recording_is_learned():
    spans = Span("first", 0.01, 0.09), Span("last", 1.8, 1.9)
    rims = Example("a", Sound(song(0, seconds=1.93), CRICKET_RATE), spans, "a")
    table = describe([rims], Settings(), lambda _: None, refuse).table
    assert {0, 1} <= set(table.labels[table.original & table.learnable])
