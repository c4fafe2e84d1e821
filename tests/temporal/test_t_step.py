import numpy as np
import pytest
from numpy.testing import assert_allclose

from stream_app.temporal.events import Cutting, Events, Heard
from stream_app.temporal.rules import integrate, median_in_clips, sum_last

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


def pieces(*classes, first=0, start_known=True):
    """The pieces that a reader from moment `first` gives, and what it needs after each moment.

    Each class is a string, with # where it is sure and - where it is only likely.
    """
    events, found, needed = Events(Cutting(every=6, after=2), start_known), [], []
    for moment in range(first, len(classes[0])):
        heard = [
            Heard(moment, label, 1.0, marks[moment] == "#", np.ones(1), np.ones(1))
            for label, marks in enumerate(classes)
            if marks[moment] != "."
        ]
        found += [(moment, piece) for piece in events.add(range(moment, moment + 1), heard)]
        needed.append(events.needed_moment)
    found += [(len(classes[0]), piece) for piece in events.finish()]
    return [(at, p.label, p.first, p.stop, p.continues) for at, p in found], needed


def test_the_median_of_the_last_rows_keeps_edges_and_clips_apart():
    rows = np.array([0, 0, 9, 0, 9, 9, 9, 0, 0, 5, 1], float)[:, None]
    medians = median_in_clips(rows, np.array([9, 2]), 3)
    assert medians.ravel().tolist() == [0, 0, 0, 0, 9, 9, 9, 9, 0, 5, 5]


def test_classes_overlap_and_an_event_must_be_sure_once():
    found, _ = pieces("-#-..--.", ".-##-...")
    assert [piece[1:] for piece in found] == [(0, 0, 3, False), (1, 1, 5, False)]


def test_an_event_that_stays_in_doubt_is_not_continued():
    found, _ = pieces("#-----------------")
    assert [piece[1:] for piece in found] == [(0, 0, 6, False)]


def test_long_events_are_cut_at_the_grid_and_young_ones_are_not():
    found, _ = pieces("##............", "...######.....", "...........##.")
    assert [piece[1:] for piece in found] == [
        (0, 0, 2, False),
        (1, 3, 6, False),
        (1, 6, 9, True),
        (2, 11, 13, False),
    ]


def test_a_piece_needs_its_beginning():
    found, _ = pieces("#########", first=2, start_known=False)
    assert [piece[1:] for piece in found] == [(0, 6, 9, True)]


@pytest.mark.parametrize("seed", range(20))
def test_a_reader_from_the_needed_window_gives_every_later_piece(seed):
    random = np.random.default_rng(seed)
    classes = [
        "".join(".#-"[random.integers(3)] * int(random.integers(1, 12)) for _ in range(60))[:60]
        for _ in range(2)
    ]
    whole, needed = pieces(*classes)
    for window, first in enumerate(needed):
        assert window - first <= 6 + 2 * 2
        again, _ = pieces(*classes, first=max(first, 0), start_known=first < 0)
        assert {piece for piece in whole if piece[0] > window} <= set(again) <= set(whole)
