"""A network of one hidden layer that says, for each class apart, whether it is at a place.

It learns from bags of places: a label says only that the class is at one of them. A bag's log
odds are the log of the mean of its places' odds, so the best place speaks.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from features.arrays import Array, Floats
from features.kernels import LANES
from features.products import product

_RATE = 6e-3
_DECAY = 0.05
_WARM_UP = 40
_KEPT_INPUTS, _KEPT_UNITS = 0.9, 0.8
_MASKS = 2048  # drawing dropout masks anew would cost more than the products


class Bags(NamedTuple):
    """`values` is (bags, places, size). `targets` is (bags, classes): 1, 0, or -1 for unknown."""

    values: Array
    targets: Array


@dataclass(frozen=True)
class Network:
    """Log odds are relu(x `hidden` + `hidden_bias`) `output` + `output_bias`."""

    hidden: Floats
    hidden_bias: Floats
    output: Floats
    output_bias: Floats

    @classmethod
    def fit(cls, draw: Callable[[], Bags], units: int, updates: int, seed: int = 0) -> Self:
        """By AdamW with dropout, on a batch from `draw` for each update, which it overwrites."""
        random, first = np.random.default_rng(seed), [draw() for _ in range(12)]
        seen = np.concatenate([np.concatenate(bags.values) for bags in first], dtype=np.float32)
        centre, scale = seen.mean(axis=0), 1 / (seen.std(axis=0) + np.float32(0.02))
        usual = np.concatenate([bags.targets > 0 for bags in first]).mean(axis=0).clip(2e-3, 0.9)
        size = len(centre)
        learned = [
            random.standard_normal((size, units), np.float32) / np.float32(size**0.5),
            np.zeros(units, np.float32),
            random.standard_normal((units, len(usual)), np.float32) / 100,
            np.log(usual / (1 - usual), dtype=np.float32),
        ]
        input_masks = _masks(size, _KEPT_INPUTS, random) * scale
        unit_masks = _masks(units, _KEPT_UNITS, random)
        moments = [(np.zeros_like(part), np.zeros_like(part)) for part in learned]
        for update in range(updates):
            values, targets = draw()
            inputs = values.reshape(-1, size)
            one, other = random.integers(_MASKS - len(inputs), size=2)
            inputs -= centre
            inputs *= input_masks[one : one + len(inputs)]
            slopes = _slopes(learned, inputs, unit_masks[other : other + len(inputs)], targets)
            rate = _RATE * min((update + 1) / _WARM_UP, 1) * (1 - update / updates)
            for part, slope, (mean, square) in zip(learned, slopes, moments, strict=True):
                _adam(part, slope, mean, square, rate, update)
        hidden = learned[0] * scale[:, None]
        return cls(hidden, learned[1] - centre @ hidden, learned[2], learned[3])

    def log_odds(self, values: Array) -> Floats:
        """From (rows, places, size) to (rows, places, classes), each row by itself."""
        units = product(values.reshape(-1, values.shape[2]), self.hidden)
        units += self.hidden_bias
        odds = product(np.maximum(units, 0, out=units), self._wide_output)
        odds = odds[:, : len(self.output_bias)] + self.output_bias
        return odds.reshape(*values.shape[:2], -1)

    @cached_property
    def _wide_output(self) -> Floats:
        return np.pad(self.output, ((0, 0), (0, max(LANES - self.output.shape[1], 0))))


def best_of(odds: Floats) -> Floats:
    """From the log odds of (bags, places, classes) to those of (bags, classes)."""
    if odds.shape[1] == 1:
        return odds[:, 0]
    highest, shares = _shares(odds)
    pooled: Floats = highest + np.log(shares.mean(axis=1))
    return pooled


def _shares(odds: Floats) -> tuple[Floats, Floats]:
    highest = odds.max(axis=1)
    return highest, np.exp(np.maximum(odds - highest[:, None], -20))


def _masks(size: int, kept: float, random: np.random.Generator) -> Floats:
    return (random.integers(256, size=(_MASKS, size), dtype="u1") < kept * 256) / np.float32(kept)


def _slopes(
    learned: list[Floats], inputs: Floats, mask: Floats, targets: Array
) -> Iterator[Floats]:
    hidden, hidden_bias, output, output_bias = learned
    units = inputs @ hidden
    units += hidden_bias
    np.maximum(units, 0, out=units)
    units *= mask
    odds = (units @ output + output_bias).reshape(len(targets), -1, len(output_bias))
    highest, shares = _shares(odds)
    total = shares.sum(axis=1)
    chances = 1 / (1 + np.exp(-highest.clip(-25, 25)) * shares.shape[1] / total)
    shares *= ((chances - targets) * (targets >= 0) / (total * len(targets)))[:, None]
    at_output = shares.reshape(len(inputs), -1)
    at_units = at_output @ output.T
    at_units *= units > 0
    ones = np.ones(len(inputs), np.float32)
    return iter([inputs.T @ at_units, ones @ at_units, units.T @ at_output, ones @ at_output])


def _adam(part: Floats, slope: Floats, mean: Floats, square: Floats, rate: float, at: int) -> None:
    slope += np.float32(1e-12)  # keeps the means of dead units from turning subnormal, and slow
    mean *= 0.9
    mean += slope
    square *= 0.99
    square += np.square(slope, out=slope)
    np.sqrt(square, out=slope)
    slope += np.float32(1e-6)
    np.divide(mean, slope, out=slope)
    slope *= rate * (1 - 0.99 ** (at + 1)) ** 0.5  # the sums are 10 and 100 times the means
    part *= 1 - rate * _DECAY
    part -= slope
