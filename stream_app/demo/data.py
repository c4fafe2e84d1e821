"""What the demo learns from, and what it keeps back to play."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from stream_app.errors import StridulaError
from stream_app.model.inputs import Example, Sound, Span
from stream_app.synthetic import SPECIES, cricket_song, pump_readings

ALARM = "a fault"
_RATE = 16_000  # enough for these songs, and quick to learn from
_ONE_IN = 5

type Split = tuple[list[Example], list[Example]]


def synthetic_songs() -> Split:
    """Solos to learn from; solos and duets to play. Each seed stands for another animal."""

    def song(seconds: int, seed: int, *species: str) -> Example:
        voices = [cricket_song(name, seconds, _RATE, seed) for name in species]
        samples, name = np.mean(voices, axis=0), f"{' and '.join(species)} {seed}"
        return Example(name, Sound(samples, _RATE), tuple(map(Span, species)), name)

    # Unequal lengths keep the stations from all changing their song at once.
    solos = [song(7 + place % 2, 5, name) for place, name in enumerate(SPECIES)]
    duets = [song(9 + n % 2, 6 + n, *two) for n, two in enumerate(pairwise(SPECIES + SPECIES[:1]))]
    return [song(3, seed, name) for name in SPECIES for seed in range(4)], solos + duets


def synthetic_pump() -> Split:
    """Normal running to learn from, and a fault to play."""
    spans = Span("normal", 0, 3), Span(ALARM, 3, 7), Span("normal", 7, 10)
    return (
        [Example(f"{n}", pump_readings(15, n), (Span("normal"),), f"{n}") for n in range(2)],
        [Example("fault", pump_readings(10, 3, (3, 7)), spans, "fault")],
    )


def hold_out(examples: Sequence[Example]) -> Split:
    """Split into examples to learn from and to play: about a fifth of each class's groups.

    A group is never split, and every class keeps at least half of its groups for learning.
    """
    labels: dict[str, set[str]] = defaultdict(set)
    for example in examples:
        labels[example.group] |= {span.label for span in example.spans}
    total = Counter(label for found in labels.values() for label in found)
    taken: Counter[str] = Counter()
    held = set()
    for group in random.Random(0).sample(list(labels), len(labels)):
        is_wanted = any(taken[label] < max(1, total[label] // _ONE_IN) for label in labels[group])
        if is_wanted and all(taken[label] < total[label] // 2 for label in labels[group]):
            held.add(group)
            taken.update(labels[group])
    if not held:
        raise StridulaError(
            "the demo plays recordings that it has not learned from, so it needs a class with "
            "two recordings or more, in different groups"
        )
    return (
        [example for example in examples if example.group not in held],
        [example for example in examples if example.group in held],
    )
