"""Synthetic classifier outputs."""

import numpy as np

from stream_app.fusion.examples import make_held_out
from stream_app.fusion.rows import one_hot, softmax


def noisy_held_out(n_inputs=400, skills=(2.0, 1.5, 1.0, 1.2), n_classes=6, seed=0, kept=None):
    """Independent classifiers of the given skills, which give zero to all but `kept` classes."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(n_inputs) % n_classes
    logits = rng.normal(size=(n_inputs, len(skills), n_classes))
    logits += np.array(skills)[:, None] * one_hot(labels, n_classes)[:, None]
    if kept:
        logits[logits < np.sort(logits, axis=2)[..., -kept, None]] = -np.inf
    return make_held_out(softmax(logits), labels)
