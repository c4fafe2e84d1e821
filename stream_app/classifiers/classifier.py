"""What every C-step classifier provides."""

from typing import Protocol, Self

from features.arrays import Floats, Ints


class Classifier(Protocol):
    """A fitted classifier: a frozen dataclass of arrays and plain values, which a model stores."""

    @classmethod
    def fit(cls, vectors: Floats, labels: Ints, n_classes: int, weights: Floats) -> Self:
        """Learn from (inputs, dimensions), class indices, and how much each input counts."""

    def memberships(self, vectors: Floats) -> Floats:
        """Return (inputs, classes), rows summing to 1. A row never depends on the other rows."""
