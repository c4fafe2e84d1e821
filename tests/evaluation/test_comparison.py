import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stream_app.errors import InputError
from stream_app.evaluation.comparison import compare_combiners
from stream_app.fusion.examples import select
from stream_app.fusion.ranking import top_n_accuracy
from tests.support.profiles import noisy_held_out


def test_a_static_rule_scores_as_it_does_without_folds():
    held_out = dataclasses.replace(noisy_held_out(), weights=np.arange(400.0))
    found = compare_combiners(held_out, np.arange(400) // 150, ["mean"])
    mean = held_out.profiles.mean(axis=1)
    assert_allclose(found["mean"], top_n_accuracy(mean, held_out.labels, weights=held_out.weights))


def test_no_combiner_learns_anything_from_noise():
    held_out = select(noisy_held_out(120, skills=(0, 0, 0)), np.repeat(np.arange(120), 3))
    for accuracy in compare_combiners(held_out, held_out.groups % 3).values():
        assert accuracy[0] < 0.28


def test_folds_may_not_split_a_group():
    held_out = select(noisy_held_out(), np.repeat(np.arange(100), 2))
    with pytest.raises(InputError, match="more than one fold"):
        compare_combiners(held_out, np.arange(200) % 2)
