"""Synthetic readings in the shapes that other programs write them."""

import numpy as np
from msgspec.structs import replace

from tests.support.models import movement

START_S = 1_780_000_000


def workout(seconds=10, seed=7):
    """Walking, running and rest, `seconds` of each, at 50 Hz."""
    moves = [movement(name, seconds, seed, START_S, utc=True) for name in ("walk", "run", "rest")]
    values = np.concatenate([move.values for move in moves])
    return replace(moves[0], stream="s", times=START_S + np.arange(len(values)) / 50, values=values)


def rows_of(readings):
    """Each reading's time in milliseconds, and its values by name."""
    return [
        (round(time * 1000), dict(zip(readings.names, values, strict=True)))
        for time, values in zip(readings.times.tolist(), readings.values.tolist(), strict=True)
    ]


def telegraf(device, ms, values):
    tags = {"device": device, "host": "gateway"}
    return {"fields": values, "name": "imu", "tags": tags, "timestamp": ms}
