import numpy as np
import pytest
from numpy.testing import assert_allclose

from stream_app.temporal.events import Cutting, EventBuilder
from stream_app.temporal.rules import integrate, sum_last

WINDOWS = np.array([[0.6, 0.4], [0.6, 0.4], [0.1, 0.9]])
PRODUCTS = np.cbrt([0.036, 0.144])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("mean", [1.3 / 3, 1.7 / 3]),
        ("vote", [2 / 3, 1 / 3]),
        ("product", PRODUCTS / PRODUCTS.sum()),
    ],
)
def test_rules_by_hand(rule, expected):
    assert_allclose(integrate(WINDOWS, np.zeros(3, int), np.ones(3), rule), [expected], atol=1e-5)


def test_clips_and_weights():
    integrated = integrate(WINDOWS, np.array([1, 0, 0]), np.array([5.0, 1, 3]))
    assert_allclose(integrated, [[0.225, 0.775], [0.6, 0.4]])


def test_sums_of_the_last_rows():
    rows = np.array([[1.0], [10], [100], [1000]])
    assert sum_last(rows, np.array([0, 2, 3]), np.array([1, 2, 4]), 3).tolist() == [
        [1],
        [110],
        [1110],
    ]


def pieces(labels, first=0, start_known=True):
    """The pieces that a reader from window `first` gives, and what it needs after each window."""
    builder, found, needed = EventBuilder(Cutting(every=6, after=2), start_known), [], []
    for window in range(first, len(labels)):
        label = None if labels[window] == "." else int(labels[window])
        found.append((window, builder.add(window, label, 1.0, np.ones(1))))
        needed.append(builder.needed_window)
    found.append((len(labels), builder.finish()))
    return [(at, p.label, p.first, p.stop, p.continues) for at, p in found if p], needed


def test_long_events_are_cut_at_the_grid_and_young_ones_are_not():
    found, _ = pieces("00.111111..22.")
    assert [piece[1:] for piece in found] == [
        (0, 0, 2, False),
        (1, 3, 6, False),
        (1, 6, 9, True),
        (2, 11, 13, False),
    ]


def test_a_piece_needs_its_beginning():
    found, _ = pieces("000000000", first=2, start_known=False)
    assert [piece[1:] for piece in found] == [(0, 6, 9, True)]


@pytest.mark.parametrize("seed", range(20))
def test_a_reader_from_the_needed_window_gives_every_later_piece(seed):
    random = np.random.default_rng(seed)
    labels = "".join(".01"[random.integers(3)] * int(random.integers(1, 12)) for _ in range(10))
    whole, needed = pieces(labels)
    for window, first in enumerate(needed):
        assert window - first <= 6 + 2 * 2
        again, _ = pieces(labels, max(first, 0), start_known=first < 0)
        assert {piece for piece in whole if piece[0] > window} <= set(again) <= set(whole)
