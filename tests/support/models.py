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


NOTES = {"up": (3000, 9000), "down": (5600, -9000)}  # where each begins, and its hertz a second
NOTE_S = 0.08


def singing(seed, seconds=4.3, rate=CRICKET_RATE):
    """Synthetic notes with timed labels. Each singer keeps its own time, so some notes overlap."""
    random, spans = np.random.default_rng(seed), []
    samples = random.standard_normal(round(seconds * rate), np.float32) / 100
    times = np.arange(round(NOTE_S * rate)) / rate
    for name, (hertz, slope) in NOTES.items():
        note = (
            np.sin(2 * np.pi * (hertz + slope * times / 2) * times) * np.hanning(len(times)) ** 0.3
        )
        start = random.uniform(0.02, 0.1)
        while start < seconds - NOTE_S - 0.01:
            samples[round(start * rate) :][: len(note)] += note * random.uniform(0.05, 0.3)
            spans.append(Span(name, start, start + NOTE_S))
            start += NOTE_S + random.choice([0.02, 0.1, 0.3])
    return Example(str(seed), Sound(samples, rate), tuple(spans), str(seed))
