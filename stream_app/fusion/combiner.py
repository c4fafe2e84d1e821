"""What every combiner is given and must provide."""

from dataclasses import dataclass
from typing import Protocol, Self

from features.arrays import Floats, Ints


@dataclass(frozen=True)
class HeldOut:
    """Decision profiles of inputs that the classifiers were not trained on.

    `profiles` is (inputs, classifiers, classes); `labels` holds class indices. Inputs that share
    a value in `groups` are not independent, and `weights` says how much each input counts.
    """

    profiles: Floats
    labels: Ints
    groups: Ints
    weights: Floats


class Combiner(Protocol):
    """A fitted combiner: a frozen dataclass of arrays and plain values, so a model can store it."""

    @classmethod
    def fit(cls, held_out: HeldOut) -> Self: ...

    def fuse(self, profiles: Floats) -> Floats:
        """Return (inputs, classes), higher is better. A row never depends on the other rows."""
