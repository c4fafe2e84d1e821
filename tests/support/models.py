"""Small synthetic recordings, and models trained on them."""

import numpy as np

from stream_app.model.inputs import Example, Readings, Sound, Span
from stream_app.model.store import save_model
from stream_app.synthetic import SPECIES, cricket_song
from stream_app.training.learn import train

CRICKET_RATE = 16_000
SENSOR_RATE = 50
SENSOR_CHANNELS = ("ax", "ay", "az")
MOVEMENTS = {"rest": (0.3, 0.03), "walk": (1.8, 0.6), "run": (3.0, 1.5)}


def example(name, source, label):
    return Example(name, source, (Span(label),), group=name)


def cricket_examples(species=SPECIES, recordings=4, rate=CRICKET_RATE):
    return [
        example(f"{name} {seed}", Sound(cricket_song(name, 4, rate, seed), rate), name)
        for name in species
        for seed in range(recordings)
    ]


def movement(name, seconds, seed, start_s=0.0, utc=False):
    """Synthetic accelerometer readings of one of MOVEMENTS."""
    random = np.random.default_rng([seed, list(MOVEMENTS).index(name)])
    times = np.arange(round(seconds * SENSOR_RATE)) / SENSOR_RATE
    hertz, size = np.array(MOVEMENTS[name]) * random.uniform(0.9, 1.1, 2)
    swing = size * np.sin(2 * np.pi * hertz * times[:, None] + [0, 1, 2]) * [1, 0.5, 0.8]
    values = swing + np.array([0, 0, 1]) + random.normal(0, 0.05, (len(times), 3))
    return Readings(
        stream=name, times=times + start_s, values=values.round(4), names=SENSOR_CHANNELS, utc=utc
    )


def sensor_examples():
    return [
        example(f"{name} {seed}", movement(name, 20, seed), name)
        for name in MOVEMENTS
        for seed in range(4)
    ]


def save_cricket_model(path):
    """Trained on seeds 0 to 3, so any other seed is a new individual."""
    save_model(train(cricket_examples()), path)
    return path


def save_sensor_model(path):
    save_model(train(sensor_examples()), path)
    return path
