"""Synthetic sounds of the outdoors: to mix into examples, and to learn as none of the classes."""

from collections.abc import Callable

import numpy as np

from features.arrays import Floats

Random = np.random.Generator


def hiss(length: int, random: Random) -> Floats:
    """Steady noise of any colour, from white to a deep rumble."""
    return _coloured(random.standard_normal(length, np.float32), random)


def gusts(length: int, random: Random) -> Floats:
    """Noise that swells and fades, like wind or surf."""
    return hiss(length, random) * _wander(length, 0.6, random)


def patter(length: int, random: Random) -> Floats:
    """Irregular drops over some noise, from a drip to a downpour."""
    count = int(10 ** random.uniform(0.3, 3.5))
    hits = np.bincount(random.integers(length, size=count), random.lognormal(0, 1, count), length)
    times = np.arange(int(10 ** random.uniform(1, 3.2)))
    ringing = np.sin(times * 10 ** random.uniform(-1.3, 0.3)) * random.choice([0, 3])
    drop = (random.standard_normal(len(times)) + ringing) * np.exp(-6 * times / len(times))
    drops = np.fft.irfft(np.fft.rfft(hits.astype("f4")) * np.fft.rfft(drop.astype("f4"), length))
    floor = random.standard_normal(length, np.float32) * 10 ** random.uniform(-2, 0.3)
    return _coloured(_unit(drops) + floor, random)


def crackle(length: int, random: Random) -> Floats:
    """Irregular bursts over some noise, each unlike the others, as of fire or leaves."""
    drops = random.standard_normal(length, np.float32) * np.float32(10 ** random.uniform(-2, 0))
    decay = np.exp(-np.linspace(0, 6, int(10 ** random.uniform(1.5, 3.2))))
    for start in random.integers(0, length - len(decay), int(10 ** random.uniform(0.3, 2.7))):
        drop = random.standard_normal(len(decay)) * decay * random.lognormal(0.5, 1)
        drops[start : start + len(decay)] += drop
    return _coloured(drops, random)


def hum(length: int, random: Random) -> Floats:
    """The steady harmonics of mains or an engine, over faint noise."""
    spectrum = np.zeros(length // 2 + 1, np.complex64)
    fundamental = max(round(length * 10 ** random.uniform(-3.1, -2.2)), 1)
    harmonics = np.arange(1, 10 ** random.uniform(0.1, 1.8) + 1).astype(int)
    strengths = harmonics ** -random.uniform(0.5, 2.5) * random.lognormal(0, 0.7, len(harmonics))
    spectrum[harmonics * fundamental] = strengths * np.exp(7j * random.random(len(harmonics)))
    floor = hiss(length, random) * np.float32(10 ** random.uniform(-4, -0.5))
    return _unit(np.fft.irfft(spectrum, length)) + floor


def wail(length: int, random: Random) -> Floats:
    """A gliding pitch with harmonics that comes and goes, like a siren, a voice or a saw."""
    pitch = 10 ** random.uniform(-2.6, -1.5) * _wander(length, 0.12, random)
    cycles = np.cumsum(pitch, dtype=float) % 1
    period = np.linspace(0, 1, 256)
    harmonics = np.arange(1, random.integers(2, 16))
    shape = (
        random.lognormal(0, 1, len(harmonics))
        / harmonics
        @ np.sin(2 * np.pi * np.outer(harmonics, period))
    )
    voice = _unit(shape[(cycles * 255).astype(int)]) + hiss(length, random) * 10 ** random.uniform(
        -2, 0
    )
    loudness = _wander(length, random.uniform(0.2, 3), random)
    return _unit(voice * loudness) + random.standard_normal(
        length, np.float32
    ) * 10 ** random.uniform(-4, -1.5)


def strange_calls(length: int, window: int, random: Random) -> Floats:
    """A made-up animal that repeats one whistle, sweep or buzz. `window` sets its time scale."""
    size = min(int(window * 10 ** random.uniform(-1.8, -0.1)) + 8, length // 2)
    pitch = 10 ** random.uniform(-1.9, -0.6) * _wander(size, random.uniform(0, 0.3), random)
    times = np.arange(size, dtype=np.float32) / size
    pulses = np.sin(times * (size / window * 10 ** random.uniform(1.7, 3.2)))
    phases = (np.cumsum(pitch * (1 + random.choice([0, 0, 0.1]) * pulses)) % 1 * 2 * np.pi).astype(
        "f4"
    )
    call = np.sin(phases)
    for harmonic in range(2, min(int(random.integers(1, 6)), int(0.5 / pitch.max())) + 1):
        call += np.sin(harmonic * phases) * np.float32(random.uniform(0, 0.7))
    call *= np.sin(np.pi * times) * (1 + np.float32(random.choice([0, 1])) * pulses)
    calls, pause = np.zeros(length, np.float32), size * 10 ** random.uniform(-0.7, 1)
    start = random.integers(length - size)
    for at in np.arange(start % (size + pause), length - size, size + pause).astype(int):
        calls[at : at + size] = call * np.float32(random.uniform(0.5, 1))
    return calls


WEATHER: tuple[Callable[[int, Random], Floats], ...] = (hiss, gusts, patter)
NOISES = (*WEATHER, crackle, hum, wail)


def _coloured(samples: Floats, random: Random) -> Floats:
    spectrum = np.fft.rfft(samples)
    knots = np.geomspace(0.002, 1, 8)
    decibels = min(random.uniform(-8, 2), 0) * np.log2(knots)
    decibels += random.normal(0, random.uniform(0, 6), len(knots))
    decibels[-1] -= random.choice([0, 0, 10, 30])
    places = np.log(np.linspace(knots[0], 1, len(spectrum), dtype=np.float32))
    spectrum *= np.exp(np.interp(places, np.log(knots), decibels).astype(np.float32) / 8.686)
    return _unit(np.fft.irfft(spectrum, len(samples)))


def _wander(length: int, depth: float, random: Random) -> Floats:
    """A positive factor that drifts through a few turns."""
    turns = int(random.integers(2, 13))
    logs = np.interp(
        np.linspace(0, turns - 1, length), range(turns), random.normal(0, depth, turns)
    )
    gains: Floats = np.exp(logs.astype(np.float32))
    return gains


def _unit(samples: Floats) -> Floats:
    scaled: Floats = (samples / samples.std()).astype(np.float32)
    return scaled
