"""Runs in aeon's own environment: writes the data sets that it ships, and MiniRocket's figures."""

import json
import sys
import time
from pathlib import Path

import numpy as np

SETS = (
    *("GunPoint", "ArrowHead", "ItalyPowerDemand"),
    *("PickupGestureWiimoteZ", "JapaneseVowels", "BasicMotions"),
)
SEEDS = 5


def seconds_to_predict(classifier, cases):
    """Processor time: the best of five, so that compiling does not count."""
    times = []
    for _ in range(5):
        began = time.process_time()
        classifier.predict(cases)
        times.append(time.process_time() - began)
    return min(times)


def padded(cases, length):
    """MiniRocket needs series of one length."""
    return np.array([np.pad(case, ((0, 0), (0, length - case.shape[1]))) for case in cases])


def measure(name):
    from aeon.classification.convolution_based import MiniRocketClassifier
    from aeon.datasets import load_classification

    (known, labels), (new, truth) = (load_classification(name, split=s) for s in ("train", "test"))
    length = max(case.shape[1] for case in [*known, *new])
    scores = []
    for seed in range(SEEDS):
        classifier = MiniRocketClassifier(random_state=seed).fit(padded(known, length), labels)
        scores.append(classifier.score(padded(new, length), truth))
    return {
        "train": [[case.tolist() for case in known], labels.tolist()],
        "test": [[case.tolist() for case in new], truth.tolist()],
        "accuracy": np.mean(scores),
        "seconds": seconds_to_predict(classifier, padded(new, length)),
    }


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps({name: measure(name) for name in SETS}))
