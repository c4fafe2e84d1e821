from datetime import UTC, datetime, timedelta

import pytest

from stream_app.dashboard import board as board_module
from stream_app.dashboard.board import Board
from stream_app.history.sounds import now_ms
from stream_app.model.results import Cause
from tests.support.field import fault, result


@pytest.mark.parametrize(
    ("late_s", "published_ago_s", "state"),
    [(0.4, 0, "live"), (22 * 3600, 0, "behind"), (400 * 86400, 0, "replay"), (0.4, 60, "silent")],
)
def test_a_stations_state_and_delay(late_s, published_ago_s, state):
    published_ms = now_ms() - 1000 * published_ago_s
    began = datetime.fromtimestamp(published_ms / 1000, UTC) - timedelta(seconds=late_s + 1)
    board = Board()
    board.add([(result(label="Mole cricket", began=began), published_ms)])
    (status,) = board.statuses()
    assert status.state == state
    is_silent = state == "silent"
    assert status.behind_s == (None if is_silent else pytest.approx(late_s, abs=0.002))
    assert status.hears == ([] if is_silent else [("Mole cricket", 0.9)])


def test_a_station_without_a_clock_is_live_with_no_delay_claimed():
    board = Board()
    board.add([(result(), now_ms())])
    assert [(status.state, status.behind_s) for status in board.statuses()] == [("live", None)]


def test_a_viewer_gets_each_result_once():
    board = Board()
    board.add((result(start_s=at), now_ms()) for at in range(3))
    _, moments, count = board.since("pond", 0)
    assert board.since("pond", count)[1] == []
    board.add([(result(start_s=3), now_ms())])
    moments += board.since("pond", count)[1]
    assert [moment.start_s for moment in moments] == [0, 1, 2, 3]


def test_the_unknown_stretch_begins_clear_of_the_last_known_call():
    board = Board()
    labels = ["unknown", "Mole cricket", "unknown", "unknown"]
    board.add((result(start_s=at, label=label), now_ms()) for at, label in enumerate(labels))
    assert [since_s for _, since_s in board.hearing_unknown()] == [3]


def test_the_board_is_bounded_and_keeps_the_latest(monkeypatch):
    monkeypatch.setattr(board_module, "MAX_STATIONS", 3)
    board = Board()
    board.add((result(name), now_ms()) for name in "abcad")
    board.remember([("e", 0)])
    assert sorted(status.name for status in board.statuses()) == ["a", "c", "d"]


def test_a_fault_is_shown_until_it_is_mended_or_the_station_stops_sending():
    board, now = Board(), now_ms()

    def shown():
        return [(status.state, status.cause, status.has_results) for status in board.statuses()]

    board.add_statuses([(fault("pond", "Long ago."), now - 600_000)])
    assert shown() == [("silent", None, False)]
    board.add_statuses([(fault("pond", "Stopped."), now), (fault("pond", "Older."), now - 1)])
    assert shown() == [("stalled", "Stopped.", False)]
    board.add([(result(), now)])
    assert shown() == [("live", "Stopped.", True)]
    board.add_statuses([(fault("pond", "", Cause.OK), now)])
    assert shown() == [("live", None, True)]
