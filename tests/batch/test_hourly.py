from datetime import UTC, datetime

from stream_app.batch.hourly import HourlySummary
from stream_app.batch.orders import Event, Heard, whole_events


def heard(path, start, *stretches):
    return Heard(path=path, rate=8000, start=start, stretches=list(stretches), notes=[])


def test_counts_and_seconds_worked_by_hand():
    summary = HourlySummary(["frog", "Noise", "toad"])
    late = datetime(2024, 9, 3, 23, 50, tzinfo=UTC)
    events = [Event(0, 5, "frog", 1), Event(590, 620, "frog", 1)]
    summary.add(heard("pond/a.wav", late, (0, 900)), events)
    summary.add(heard("pond/b.wav", late.replace(minute=0), (0, 60)), [])
    summary.add(heard("c.csv", None, (0, 10), (7200, 10_800)), [Event(7300, 7301, "toad", 1)])
    assert list(summary.rows())[1:] == [
        ("c.csv", None, 0, "frog", 0, 0, 10),
        ("c.csv", None, 0, "toad", 0, 0, 10),
        ("c.csv", None, 2, "frog", 0, 0, 3600),
        ("c.csv", None, 2, "toad", 1, 1, 3600),
        ("pond", "2024-09-03T23:00:00Z", None, "frog", 2, 15, 660),
        ("pond", "2024-09-03T23:00:00Z", None, "toad", 0, 0, 660),
        ("pond", "2024-09-04T00:00:00Z", None, "frog", 0, 20, 300),
        ("pond", "2024-09-04T00:00:00Z", None, "toad", 0, 0, 300),
    ]


def test_pieces_join_only_their_own_event():
    pieces = [
        Event(5, 30, "frog", 0.6),
        Event(2, 30, "toad", 0.7),
        Event(30, 41, "frog", 0.9, continues=True),
        Event(50, 51, "frog", 0.5),
    ]
    assert whole_events(pieces) == [pieces[1], Event(5, 41, "frog", 0.9), pieces[3]]


def test_pieces_continue_their_own_class_and_widen_its_band():
    pieces = [
        Event(0, 10, "frog", 0.6, band=(500, 900)),
        Event(4, 10, "owl", 0.7),
        Event(10, 12, "frog", 0.8, True, (400, 800)),
        Event(10, 11, "owl", 0.5, True),
    ]
    expected = [Event(0, 12, "frog", 0.8, band=(400, 900)), Event(4, 11, "owl", 0.7)]
    assert whole_events(pieces) == expected
