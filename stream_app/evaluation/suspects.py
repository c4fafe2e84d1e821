"""Recordings that deserve a second listen."""

from typing import Any

import numpy as np

from stream_app.classifiers.neighbours import nearest
from stream_app.evaluation.trial import Clips

_SURE = 0.9
_TWIN_DISTANCE = 0.002  # mean squared difference of standardised features; unrelated clips have 2
_NEIGHBOURS = 4


def mislabelled(clips: Clips, classes: tuple[str, ...]) -> list[dict[str, Any]]:
    """Clips that a model which never saw them confidently takes for another class."""
    tops = clips.tops
    rows = np.flatnonzero((tops != clips.labels) & (clips.confidence >= _SURE))
    return [
        {
            "recording": str(clips.names[row]),
            "label": classes[clips.labels[row]],
            "seems": classes[tops[row]],
            "confidence": round(float(clips.confidence[row]), 4),
        }
        for row in rows[np.argsort(-clips.confidence[rows])].tolist()
    ]


def duplicated(clips: Clips) -> list[dict[str, Any]]:
    """Clips of different recordings whose features are all but the same."""
    standard = clips.vectors / (clips.vectors.std(axis=0) + 0.01)
    others, squared = nearest(standard, standard, _NEIGHBOURS)
    rows, places = np.nonzero(squared / standard.shape[1] < _TWIN_DISTANCE)
    pairs = {
        (clips.examples[a], clips.examples[b]): (a, b)
        for a, b in zip(rows.tolist(), others[rows, places].tolist(), strict=True)
        if clips.examples[a] < clips.examples[b]
    }
    return [
        {
            "recordings": [str(clips.names[a]), str(clips.names[b])],
            "same_label": bool(clips.labels[a] == clips.labels[b]),
            "same_group": bool(clips.groups[a] == clips.groups[b]),
        }
        for _, (a, b) in sorted(pairs.items())
    ]
