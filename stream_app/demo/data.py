"""What the demo learns from, and what it keeps back to play."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from features.arrays import Array
from stream_app.errors import StridulaError
from stream_app.model.inputs import Example, Span
from stream_app.synthetic import SPECIES, cricket_song

_RATE = 44_100
_ONE_IN = 5

Split = tuple[list[Example], list[Example]]


@dataclass(frozen=True)
class SyntheticSong:
    """An `inputs.Audio` that is made when it is read."""

    species: str
    seed: int
    frames: int
    rate: float = _RATE
    start: datetime | None = None

    def blocks(self, first: int = 0, stop: int | None = None) -> Iterator[Array]:
        yield cricket_song(self.species, self.frames / _RATE, _RATE, self.seed)[first:stop, None]


def synthetic_split() -> Split:
    """Songs to learn from and songs to play. Each seed stands for another animal."""

    def songs(seconds_by_seed: dict[int, int]) -> list[Example]:
        return [
            Example(name, SyntheticSong(species, seed, seconds * _RATE), (Span(species),), name)
            for species in SPECIES
            for seed, seconds in seconds_by_seed.items()
            for name in [f"{species} {seed}"]
        ]

    # Unequal lengths keep the stations from all changing their song at once.
    return songs(dict.fromkeys(range(5), 4)), songs({5: 7, 6: 9, 7: 10})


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
