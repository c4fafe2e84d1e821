import numpy as np
from numpy.testing import assert_allclose

from stream_app.fusion.examples import make_held_out
from stream_app.fusion.templates import DecisionTemplates
from stream_app.fusion.weighted_templates import WeightedTemplates


def test_similarity_by_hand():
    templates = np.array([[[1, 0], [1, 0]], [[0, 1], [0, 1]]], float)
    combiner = WeightedTemplates(templates, weights=np.array([1.5, 0.5]))
    # The squared differences are 1.5 × 0.08 + 0.5 × 2 = 1.12 and 1.5 × 1.28 + 0 = 1.92, of 4 cells.
    assert_allclose(combiner.fuse(np.array([[[0.8, 0.2], [0, 1]]])), [[0.72 / 1.24, 0.52 / 1.24]])


def test_one_strong_classifier_is_not_outvoted_by_weak_ones():
    random = np.random.default_rng(0)
    labels = random.integers(4, size=2000)
    reliable = random.random((2000, 6)) < [0.2, 0.2, 0.2, 0.2, 0.2, 0.9]
    choices = np.where(reliable, labels[:, None], random.integers(4, size=(2000, 1)))
    profiles = np.eye(4)[choices]
    held_out = make_held_out(profiles[:1000], labels[:1000])
    weighted, plain = (
        (kind.fit(held_out).fuse(profiles[1000:]).argmax(axis=1) == labels[1000:]).mean()
        for kind in (WeightedTemplates, DecisionTemplates)
    )
    assert weighted > 0.9 > plain
