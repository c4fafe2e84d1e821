"""SKAB's pump experiments, and its protocol."""

import numpy as np
from msgspec.structs import replace

from stream_app.api import Readings, classify, train
from tests.support.environment import SHARED
from tests.support.models import example

PUMP = SHARED / "data" / "pump"
LEARNED_ROWS = 400


def experiments():
    """Each file's readings, timed from its first, and which of its rows are marked as faulty."""
    for path in sorted(PUMP.glob("*.csv")):
        head, *rows = (line.split(";") for line in path.read_text().splitlines())
        cells = np.array(rows)
        times, values = (
            cells[:, 0].astype("datetime64[s]").astype(float),
            cells[:, 1:].astype(float),
        )
        readings = Readings(
            stream=path.stem, times=times - times[0], values=values[:, :8], names=tuple(head[1:9])
        )
        yield readings, values[:, 8] > 0


def learned_from_start(readings):
    rows = slice(LEARNED_ROWS)
    start = replace(readings, times=readings.times[rows], values=readings.values[rows])
    return train([example(readings.stream, start, "normal")])


def verdicts(model, readings):
    """For each row, whether the last result to have ended by its time is an alarm."""
    results = list(classify(model, readings))
    ended = np.searchsorted([result.end_s for result in results], readings.times, "right")
    return np.array([False, *(result.label == "unknown" for result in results)])[ended]


def scores():
    """F1 and the share of false alarms, pooled over all rows that were not learned."""
    called, faulty = np.hstack(
        [
            np.array([verdicts(learned_from_start(readings), readings), anomaly])[:, LEARNED_ROWS:]
            for readings, anomaly in experiments()
        ]
    )
    return 2 * (called & faulty).sum() / (called.sum() + faulty.sum()), called[~faulty].mean()
