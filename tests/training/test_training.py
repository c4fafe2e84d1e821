from dataclasses import dataclass, replace

import numpy as np
import pytest

from stream_app.api import classify
from stream_app.classifiers.registry import CLASSIFIERS
from stream_app.errors import InputError, StridulaError
from stream_app.fusion.registry import MEMBERSHIP_COMBINERS
from stream_app.model.inputs import Readings, Sound
from stream_app.model.store import load_model, save_model
from stream_app.synthetic import SPECIES, cricket_song
from stream_app.training import fitting
from stream_app.training.design import design_extractor
from stream_app.training.folds import deal_folds
from stream_app.training.learn import Settings, describe, fit, refuse, train
from tests.support.models import CRICKET_RATE, cricket_examples, example, movement, sensor_examples


def song(index, seed=9, seconds=4, rate=CRICKET_RATE):
    return Sound(cricket_song(SPECIES[index], seconds, rate, seed), rate)


def noise(seed, seconds=4, rate=CRICKET_RATE):
    return Sound(np.random.default_rng(seed).standard_normal(seconds * rate, np.float32) / 30, rate)


def verdict(model, source):
    return next(classify(model, source, "file"))


@pytest.fixture(scope="module")
def movements():
    return describe(sensor_examples(), Settings(), lambda _: None, refuse)


@pytest.mark.parametrize("recordings", [1, 2])
def test_one_or_two_recordings_a_class_are_enough(recordings):
    model = train(cricket_examples(recordings=recordings))
    assert [verdict(model, song(index)).top for index in range(4)] == list(SPECIES)
    assert [row.held_out for row in model.summary] == [0 if recordings == 1 else 2] * 4


@pytest.mark.parametrize("background", [False, True])
def test_one_class_knows_what_it_is_not(background):
    noises = [example(f"noise {seed}", noise(seed), "Noise") for seed in range(3 * background)]
    model = train(cricket_examples(SPECIES[:1], 6) + noises)
    silence = Sound(np.zeros(CRICKET_RATE), CRICKET_RATE)
    labels = [verdict(model, source).label for source in (song(0), song(1), noise(9), silence)]
    assert labels == [SPECIES[0], "unknown", "unknown", "unknown"]
    assert not list(classify(model, noise(9, 60), "event"))


def test_the_quiet_part_of_a_clip_is_not_learned_as_the_animal():
    def mostly_rain(index, seed):
        samples = noise(seed, 12).samples * (1 + index)
        samples[: 3 * CRICKET_RATE] += 4 * song(index, seed, 3).samples
        return example(f"{index} {seed}", Sound(samples, CRICKET_RATE), SPECIES[index])

    model = train([mostly_rain(index, seed) for index in range(2) for seed in range(4)])
    assert {result.label for result in classify(model, noise(9, 20))} == {"unknown"}
    assert verdict(model, mostly_rain(1, 9).source).label == SPECIES[1]


def test_the_sample_rate_does_not_give_a_class_away():
    def recorded(rate, name):
        return [example(f"{name} {seed}", song(0, seed, 3, rate), name) for seed in range(4)]

    assert design_extractor(recorded(16_000, "low") + recorded(44_100, "high")).rate == 16_000


def test_ultrasound_keeps_its_rate_among_slower_recordings():
    bats = [example(f"bat {i}", replace(song(2, i, 12), rate=192_000), "bat") for i in range(2)]
    assert design_extractor(bats + cricket_examples(SPECIES[:1], 2)).rate == 192_000


@pytest.mark.parametrize(("rate", "window_s"), [(1, 32), (50, 2.56), (20_000, 0.2048)])
def test_sensor_windows_follow_the_rate(rate, window_s):
    def series(name, seed):
        values = np.tile(movement(name, 20, seed).values, (1 + rate // 1000, 1))
        return Readings(
            stream="", times=np.arange(len(values)) / rate, values=values, names=("a", "b", "c")
        )

    model = train([example(f"{n} {s}", series(n, s), n) for n in ("walk", "run") for s in range(3)])
    assert (model.rate, model.window_s) == (rate, window_s)
    assert verdict(model, series("run", 9)).top == "run"


@pytest.mark.parametrize(
    "settings",
    [Settings(fusion=name) for name in MEMBERSHIP_COMBINERS]
    + [Settings(classifier=name) for name in CLASSIFIERS]
    + [Settings(integration="product"), Settings(integration="vote"), Settings(span=1)],
)
def test_every_method_makes_a_model_that_can_be_stored(movements, settings, tmp_path):
    model, _ = fit(movements, settings)
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert loaded.hash == model.hash
    for name in ("rest", "walk", "run"):
        results = list(classify(loaded, movement(name, 8, 9)))
        assert results == list(classify(model, movement(name, 8, 9)))
        assert results[-1].top == name


def test_no_group_is_assessed_by_an_ensemble_that_learned_from_it(movements, monkeypatch):
    real, overlaps = fitting.fit_ensemble, []

    @dataclass
    class Watched:
        ensemble: object
        groups: set

        def assess(self, vectors):
            rows = np.isin(movements.table.vectors[:, 0], vectors[:, 0])
            overlaps.append(self.groups & set(movements.table.groups[rows]))
            return self.ensemble.assess(vectors)

    def watched(extractor, table, rows, *rest):
        return Watched(real(extractor, table, rows, *rest), set(table.groups[rows]))

    monkeypatch.setattr(fitting, "fit_ensemble", watched)
    fitting.out_of_fold(movements.extractor, movements.table, 3, CLASSIFIERS["fuzzy-knn"])
    assert overlaps == [set()] * 4


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_groups_whole_and_spread_each_class(seed):
    random = np.random.default_rng(seed)
    groups = random.integers(30, size=300)
    labels = random.integers(8, size=30)[groups]
    folds = deal_folds(labels, groups, 4)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    for label in set(labels):
        assert len(set(folds[labels == label])) == min(4, len(set(groups[labels == label])))


def test_training_is_repeatable(cricket_model):
    assert train(cricket_examples()).hash == cricket_model.hash


def test_an_unreadable_recording_is_named_and_skipped():
    broken = example(
        "broken.wav", Sound(np.full(CRICKET_RATE * 4, np.nan), CRICKET_RATE), SPECIES[0]
    )
    examples, skipped = [*cricket_examples(SPECIES[:1], 2), broken], []
    with pytest.raises(InputError, match=r"broken\.wav.*NaN"):
        train(examples)
    assert train(examples, skip=skipped.append).summary[0].clips == 2
    assert len(skipped) == 1


@pytest.mark.parametrize(
    ("examples", "cause"),
    [
        ([example("a", noise(0), "noise")], "nothing to learn"),
        (
            [example("a", song(0), "x"), example("b.csv", movement("run", 9, 0), "y")],
            "b.csv is a sensor",
        ),
        (
            [example("a", Sound(np.zeros(CRICKET_RATE), CRICKET_RATE), "x")],
            "'x' has no usable window",
        ),
        ([example("a", song(0), str(number)) for number in range(501)], "501 classes"),
    ],
)
def test_hopeless_data_gets_a_clear_error(examples, cause):
    with pytest.raises(StridulaError, match=cause):
        train(examples)
