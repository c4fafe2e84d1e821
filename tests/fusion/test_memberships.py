"""The combiners of memberships, against examples worked by hand and other libraries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from stream_app.errors import InputError
from stream_app.fusion import linear, mappings
from stream_app.fusion.examples import make_held_out
from stream_app.fusion.multiple_templates import MultipleTemplates
from stream_app.fusion.registry import COMBINERS
from stream_app.fusion.rows import one_hot, onto_simplex
from stream_app.fusion.templates import DecisionTemplates
from tests.support.profiles import noisy_held_out

PROFILE = np.array([[[0.5, 0.3, 0.2], [0.1, 0.6, 0.3], [0.4, 0.4, 0.2]]])


def shares(*values):
    return np.array(values) / sum(values)


def with_errors(*n_errors):
    """Crisp classifiers that get the given numbers of 100 inputs wrong."""
    choices = np.arange(100)[:, None] < np.array(n_errors)
    return make_held_out(np.eye(2)[choices.astype(int)], np.zeros(100, int))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mean", shares(1.0, 1.3, 0.7)),
        ("product", shares(0.020, 0.072, 0.012)),
        ("minimum", shares(0.1, 0.3, 0.2)),
        ("maximum", shares(0.5, 0.6, 0.3)),
        ("median", shares(0.4, 0.4, 0.2)),
        ("vote", shares(1.5, 1.5, 0)),
    ],
)
def test_static_rules(name, expected):
    assert_allclose(COMBINERS[name]().fuse(PROFILE), [expected])


def test_the_least_vetoed_class_wins_a_product():
    assert COMBINERS["product"]().fuse(np.eye(3)[None, [0, 2, 2]]).argmax() == 2


def test_projection_finds_the_nearest_point_of_the_simplex():
    assert_allclose(onto_simplex(np.array([[0.9, 0.5, -0.3]])), [[0.7, 0.3, 0]])
    for point in np.random.default_rng(0).normal(size=(5, 6)):
        nearest = minimize(
            lambda x, point=point: np.sum((x - point) ** 2),
            np.full(6, 1 / 6),
            tol=1e-12,
            bounds=[(0, 1)] * 6,
            constraints={"type": "eq", "fun": lambda x: x.sum() - 1},
        )
        assert_allclose(onto_simplex(point), nearest.x, atol=1e-4)


def test_weights_are_inverse_to_the_smoothed_errors():
    fitted = linear.WeightedAverage.fit(with_errors(0, 2, 7))
    assert_allclose(fitted.weights, shares(1 / 0.5, 1 / 2.5, 1 / 7.5))
    assert_allclose(fitted.fuse(PROFILE), fitted.weights @ PROFILE)


def test_least_squares_weights_solve_the_papers_system():
    held_out = noisy_held_out()
    design = held_out.profiles.transpose(0, 2, 1).reshape(-1, 4)
    expected = np.linalg.lstsq(design, one_hot(held_out.labels, 6).ravel())[0]
    assert_allclose(linear.LeastSquaresAverage.fit(held_out).weights, expected)


def test_ahp_on_one_common_sample_is_weighted_averaging():
    fitted = linear.AhpAverage.fit(noisy_held_out(), sample_size=None)
    assert_allclose(fitted.weights, linear.WeightedAverage.fit(noisy_held_out()).weights)
    assert fitted.consistency_index == pytest.approx(0, abs=1e-12)


def test_ahp_priorities_of_a_circular_preference():
    weights, index = linear.ahp_priorities(np.array([[1, 2, 0.5], [0.5, 1, 2], [2, 0.5, 1]]))
    assert_allclose(weights, 1 / 3)
    assert index == pytest.approx((3.5 - 3) / 2)


def test_ahp_grows_consistent_as_its_samples_grow():
    fits = [linear.AhpAverage.fit(noisy_held_out(), sample_size=n) for n in (20, 500, 100_000)]
    assert fits[0].consistency_index > fits[1].consistency_index > fits[2].consistency_index > 0
    assert_allclose(
        fits[2].weights, linear.WeightedAverage.fit(noisy_held_out()).weights, atol=0.01
    )


def test_associative_memory():
    fitted = mappings.AssociativeMemory.fit(make_held_out([[[0.8, 0.2]], [[0.4, 0.6]]], [0, 1]))
    assert_allclose(fitted.fuse(np.array([[[0.75, 0.25]]])), [shares(0.65, 0.45)])


def test_the_pseudo_inverse_follows_its_formula():
    held_out = noisy_held_out()
    targets = one_hot(held_out.labels, 6)
    mapped = [c @ np.linalg.pinv(c) @ targets for c in held_out.profiles.transpose(1, 0, 2)]
    fused = mappings.PseudoInverse.fit(held_out).fuse(held_out.profiles)
    assert_allclose(fused, onto_simplex(np.mean(mapped, axis=0)), atol=1e-9)


def test_naive_bayes():
    # Right 4 times of 6, smoothed to 5/8; so each row gains 1.25 right and 0.75 wrong choices.
    held_out = make_held_out(np.eye(2)[[0, 0, 0, 1, 0, 1]][:, None], [0, 0, 0, 0, 1, 1])
    fused = mappings.NaiveBayes.fit(held_out).fuse(np.array([[[0.1, 0.9]]]))
    assert_allclose(fused, [shares(5 / 8 * 1.75 / 6, 3 / 8 * 2.25 / 4)])


@pytest.mark.parametrize("name", ["polynomial", "multiple-templates"])
def test_nonlinear_mappings_learn_exclusive_or(name):
    choices = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (20, 1))
    held_out = make_held_out(np.eye(2)[choices], choices[:, 0] ^ choices[:, 1])
    fused = COMBINERS[name].fit(held_out).fuse(held_out.profiles)
    assert np.array_equal(fused.argmax(axis=1), held_out.labels)


def test_one_template_per_class_is_the_plain_method():
    held_out = noisy_held_out()
    single = MultipleTemplates.fit(held_out, per_class=1).fuse(held_out.profiles)
    assert_allclose(single, DecisionTemplates.fit(held_out).fuse(held_out.profiles))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.ones((2, 3)), [0, 1]), "inputs, classifiers, classes"),
        ((np.ones((2, 1, 3)), [0]), "one value for each"),
        ((np.ones((2, 1, 3)), [0, 3]), "class indices"),
        ((np.ones((2, 1, 3)), ["a", "b"]), "class indices"),
        ((np.full((2, 1, 3), np.nan), [0, 1]), "NaN"),
        ((np.ones((2, 1, 3)), [0, 1], None, [1, -1]), "weights"),
    ],
)
def test_bad_examples_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        make_held_out(*arguments)
