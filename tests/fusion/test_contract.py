"""What must hold for every combiner."""

import dataclasses
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stream_app.fusion import registry
from stream_app.fusion.examples import make_held_out, select
from stream_app.fusion.ranking import top_n_accuracy
from tests.support.profiles import noisy_held_out

EVERY = registry.COMBINERS | registry.REDUCTIONS
every = pytest.mark.parametrize("name", EVERY)
with_and_without_ties = pytest.mark.parametrize("kept", [None, 2])


@cache
def training(kept=None):
    held_out = noisy_held_out(kept=kept)
    weights = np.random.default_rng(5).uniform(0.5, 2, len(held_out.labels))
    return dataclasses.replace(held_out, groups=held_out.groups // 3, weights=weights)


@cache
def fitted(name, kept=None):
    return EVERY[name].fit(training(kept))


def unseen(kept=None):
    return noisy_held_out(200, seed=1, kept=kept)


@pytest.mark.parametrize("name", registry.MEMBERSHIP_COMBINERS)
@with_and_without_ties
def test_memberships_lie_on_the_simplex(name, kept):
    memberships = fitted(name, kept).fuse(unseen(kept).profiles)
    assert memberships.shape == (200, 6)
    assert memberships.min() >= 0
    assert_allclose(memberships.sum(axis=1), 1)


@pytest.mark.parametrize("name", registry.COMBINERS)
def test_it_beats_the_average_classifier(name):
    test = unseen()
    fused = top_n_accuracy(fitted(name).fuse(test.profiles), test.labels, (2,))
    assert fused[0] > top_n_accuracy(test.profiles, test.labels, (2,)).mean()


@every
@with_and_without_ties
def test_class_order_does_not_matter(name, kept):
    order, train, profiles = np.array([3, 5, 0, 1, 4, 2]), training(kept), unseen(kept).profiles
    moved = dataclasses.replace(
        train, profiles=train.profiles[..., order], labels=np.argsort(order)[train.labels]
    )
    expected = fitted(name, kept).fuse(profiles)[:, order]
    assert_allclose(EVERY[name].fit(moved).fuse(profiles[..., order]), expected, atol=1e-7)


@every
@with_and_without_ties
def test_classifier_order_does_not_matter(name, kept):
    order, train, profiles = [2, 0, 3, 1], training(kept), unseen(kept).profiles
    moved = dataclasses.replace(train, profiles=train.profiles[:, order])
    expected = fitted(name, kept).fuse(profiles)
    assert_allclose(EVERY[name].fit(moved).fuse(profiles[:, order]), expected, atol=1e-7)


@every
def test_classes_that_nothing_tells_apart_stay_tied(name):
    profiles = np.full((12, 3, 4), 0.25)
    fused = EVERY[name].fit(make_held_out(profiles, np.arange(12) % 4)).fuse(profiles)
    assert np.isfinite(fused).all()
    assert_allclose(fused, np.repeat(fused[:, :1], 4, axis=1), atol=1e-9)


@every
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_is_bit_identical_in_any_batch(name, dtype):
    train = noisy_held_out(150, skills=(2.0,) * 9, n_classes=19, kept=7)
    combiner, profiles = EVERY[name].fit(train), train.profiles[:41].astype(dtype)
    whole = combiner.fuse(profiles)
    for size in (1, 2, 7):
        parts = [combiner.fuse(profiles[i : i + size].copy()) for i in range(0, 41, size)]
        assert_array_equal(np.concatenate(parts), whole)
    assert_array_equal(combiner.fuse(profiles[::-1])[::-1], whole)
    assert combiner.fuse(profiles[:0]).shape == (0, 19)


@every
def test_one_good_classifier_is_followed(name):
    train = noisy_held_out(120, skills=(8.0,))
    fused = EVERY[name].fit(train).fuse(train.profiles)
    assert top_n_accuracy(fused, train.labels, (1,))[0] == 1


@every
@pytest.mark.parametrize("by_weight", [False, True])
def test_a_class_absent_from_training_can_still_win(name, by_weight):
    full = noisy_held_out(120, skills=(9.0, 8.0, 8.0))
    present = full.labels != 2
    weighted = dataclasses.replace(full, weights=present.astype(float))
    fused = EVERY[name].fit(weighted if by_weight else select(full, present)).fuse(full.profiles)
    assert top_n_accuracy(fused, full.labels, (1,))[0] == 1


@every
@pytest.mark.parametrize(("n_inputs", "n_classes"), [(1, 2), (2, 2), (3, 1)])
def test_the_smallest_training_sets_give_finite_output(name, n_inputs, n_classes):
    train = noisy_held_out(n_inputs, n_classes=n_classes)
    assert np.isfinite(EVERY[name].fit(train).fuse(train.profiles)).all()


@every
def test_the_scale_of_the_weights_does_not_matter(name):
    scaled = dataclasses.replace(training(), weights=training().weights / 1024)
    profiles = unseen().profiles
    assert_allclose(EVERY[name].fit(scaled).fuse(profiles), fitted(name).fuse(profiles), atol=1e-9)


@pytest.mark.parametrize("name", registry.RANK_COMBINERS | registry.REDUCTIONS)
def test_rank_methods_read_only_the_order(name):
    def rescale(profiles):
        with np.errstate(divide="ignore"):
            return np.log(profiles) * np.array([1, 50, 0.01, 3])[:, None]

    train = dataclasses.replace(training(2), profiles=rescale(training(2).profiles))
    profiles = unseen(2).profiles
    assert_array_equal(
        EVERY[name].fit(train).fuse(rescale(profiles)), fitted(name, 2).fuse(profiles)
    )


def test_the_registries_import_nothing_heavy():
    code = (
        "import sys, stream_app.fusion.registry, stream_app.classifiers.registry;"
        "print(*{'scipy', 'sklearn', 'numba', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
