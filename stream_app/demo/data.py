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
_SONG_S = 6
_SONGS_PER_SPECIES = 6
_ONE_IN = 5


@dataclass(frozen=True)
class SyntheticSong:
    """An `inputs.Audio` that is made when it is read."""

    species: str
    seed: int
    rate: float = _RATE
    frames: int = _RATE * _SONG_S
    start: datetime | None = None

    def blocks(self, first: int = 0, stop: int | None = None) -> Iterator[Array]:
        yield cricket_song(self.species, _SONG_S, _RATE, self.seed)[first:stop, None]


def synthetic_examples() -> list[Example]:
    """Each song has a seed of its own, and so stands for another animal."""
    songs = [SyntheticSong(name, seed) for seed, name in enumerate([*SPECIES] * _SONGS_PER_SPECIES)]
    return [
        Example(f"{song.species} {song.seed}", song, (Span(song.species),), group=str(song.seed))
        for song in songs
    ]


def hold_out(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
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
