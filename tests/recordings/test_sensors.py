from datetime import UTC, datetime

import numpy as np
import pytest

from stream_app.errors import InputError
from stream_app.recordings.sources import open_source
from stream_app.recordings.zones import parse_zone
from tests.support.environment import shared_data

NOON = datetime(2024, 9, 23, 12, tzinfo=UTC).timestamp()


@pytest.fixture
def read(tmp_path):
    def read(*lines, zone=None):
        (tmp_path / "s.csv").write_text("\n".join(lines), encoding="utf-8")
        return open_source(tmp_path / "s.csv", timezone=zone and parse_zone(zone))

    return read


@pytest.mark.parametrize(
    "times",
    [
        ("2024-09-23T12:00:00Z", "2024-09-23T12:00:01Z"),
        ("2024-09-23 17:30:00+05:30", "2024-09-23 07:00:01-0500"),
        ("2024-09-23 14:00:00", "2024-09-23 14:00:01"),
        ("23/09/2024 14:00:00", "23/09/2024 14:00:01"),
        ("9/23/2024 2:00:00 PM", "9/23/2024 2:00:01 PM"),
        ("23.09.24 14:00:00,0", "23.09.24 14:00:01,0"),
        ("2024/09/23 12:00:00 UTC", "2024/09/23 12:00:01 UTC"),
        ("23 Sep 2024 14:00", "23 Sep 2024 14:00:01"),
        ("1727092800", "1727092801"),
        ("1727092800000", "1727092801000"),
        ("1727092800000000000", "1727092801000000000"),
        ("45558.5833333333", "45558.5833449074"),
    ],
)
def test_every_spelling_of_a_time_gives_the_same_instant(read, times):
    readings = read("Time;ax", f"{times[0]};1", f"{times[1]};2", zone="Europe/Berlin")
    assert (readings.times.tolist(), readings.utc) == ([NOON, NOON + 1], True)


@pytest.mark.parametrize(
    "lines",
    [
        ("time,ax", "0,1.5", "0.5,2.5"),
        ("Logger 7", "Time,2024-09-23 12:00:00", "", "t;ax;Remarks", "0;1,5;ok", "", "0,5;2,5"),
        ("ax,Time (ms)", "1.5,0", "2.5,500"),
        ("time,ax", "ms,g", "0,1.5", "500,2.5"),
        (",seconds_elapsed,ax", "0,0,1.5", "1,0.5,2.5"),
        ("time,ax", "0.5,2.5", "0,1.5"),
        ("time,ax", "00:00:00.0,1.5", ",7", "00:00:00.5,2.5"),
    ],
)
def test_every_layout_gives_the_same_readings(read, lines):
    readings = read(*lines)
    assert (readings.names, readings.utc) == (("ax",), False)
    assert (readings.times.tolist(), readings.values.tolist()) == ([0, 0.5], [[1.5], [2.5]])


def test_date_and_time_may_have_a_column_each(read):
    readings = read("Date,Time,T", "23.09.2024,12:00:00,20", "23.09.2024,12:00:01,21", zone="UTC")
    assert (readings.times.tolist(), readings.names) == ([NOON, NOON + 1], ("T",))


def test_a_missing_value_is_nan(read):
    readings = read("time,a,b", "0,1,", "1,NA,2", "2,3")
    np.testing.assert_array_equal(readings.values, [[1, np.nan], [np.nan, 2], [3, np.nan]])


@pytest.mark.parametrize(
    ("before", "after", "zone"),
    [
        ("23:59:59", "00:00:00", None),
        ("03/09/2024 23:59:59", "04/09/2024 00:00:00", "UTC"),
        ("09/03/2024 23:59:59", "09/04/2024 00:00:00", "UTC"),
        ("2024-10-27 02:59:59", "2024-10-27 02:00:00", "Europe/Berlin"),
    ],
)
def test_time_runs_on_over_midnight_and_the_end_of_summer_time(read, before, after, zone):
    assert np.diff(read("time,a", f"{before},1", f"{after},2", zone=zone).times) == 1


def test_an_ambiguous_date_is_refused_only_where_it_would_give_a_utc_time(read):
    lines = ("time,a", "03/09/2024 12:00:00,1", "03/09/2024 12:00:01,2")
    assert not read(*lines).utc
    with pytest.raises(InputError, match=r"line 2: .*could be 2024-09-03 or 2024-03-09"):
        read(*lines, zone="UTC")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (("a,b", "1,2"), "needs a column named time"),
        (("time,a",), "a header but no readings"),
        (("time,note", "1,fine"), "no column of numbers"),
        (("time,a,a", "1,2,3"), "same name"),
        (("time,a", "1,2", "2,oops"), "line 3: .*'oops' is not a number"),
        (("time,a", "12:00:00,2", "noon,3"), "line 3: 'noon' is not a time"),
        (("time,a", *(f"{n // 5},{n}" for n in range(20))), "line 3: .*more decimals"),
    ],
)
def test_faults_are_named(read, lines, message):
    with pytest.raises(InputError, match=message):
        read(*lines)


def test_a_real_table_matches_numpy():
    path = shared_data("smartwatch") / "000.csv"
    readings, expected = open_source(path), np.genfromtxt(path, delimiter=",", names=True)
    assert (readings.stream, readings.names) == (str(path), expected.dtype.names[1:])
    np.testing.assert_array_equal(readings.values[:, 5], expected["wz"])
