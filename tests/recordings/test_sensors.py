from datetime import UTC, datetime

import numpy as np
import pytest

from stream_app.errors import InputError
from stream_app.recordings import tables
from stream_app.recordings.clocks import time_column
from stream_app.recordings.options import AS_STATED
from stream_app.recordings.sources import find_recordings, open_recording, open_source
from stream_app.recordings.zones import parse_zone
from tests.support.environment import shared_data

NOON = datetime(2024, 9, 23, 12, tzinfo=UTC).timestamp()


@pytest.fixture
def read(tmp_path):
    def read(*lines, zone=None, **options):
        (tmp_path / "s.csv").write_text("\n".join(lines), encoding="utf-8")
        return open_source(tmp_path / "s.csv", timezone=zone and parse_zone(zone), **options)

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
        (("time,a", "1,2", "2,12 V"), "line 3: .*'12 V' is not a number"),
        (("time,a", "12:00:00,2", "noon,3"), "line 3: 'noon' is not a time"),
        (("time,a", *(f"{n % 50},{n}" for n in range(100))), "line 52: .*clock was set back"),
        (("time,a", "5,1", "5,2", "5,3"), "clock stands still"),
        (("time,device,a", *(f"{n // 2},{'pq'[n % 2]},{n}" for n in range(40))), "differ in 'dev"),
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


def rows(header, stamps):
    return header, *(f"{stamp},{number}" for number, stamp in enumerate(stamps))


@pytest.mark.parametrize(
    ("name", "step"),
    [
        *[(name, 20) for name in ("Timestamp [millis]", "millis", "time_boot_ms", "epoc (ms)")],
        *[(name, 20) for name in ("Time since start in ms", "uptime_msec", "t/ms")],
        *[(name, 20_000) for name in ("time_usec", "TimeUS", "t (µs)", "timestamp_microseconds")],
        *[(name, 2 * 10**7) for name in ("elapsed (nanoseconds)", "sensor timestamp [ns]")],
        ("accelerometerTimestamp_sinceReboot(s)", 0.02),
        ("Time (min)", 0.02 / 60),
    ],
)
def test_the_unit_is_read_from_the_name(read, name, step):
    readings = read(*rows(f"{name},x", np.arange(50) * step))
    np.testing.assert_allclose(readings.times, np.arange(50) / 50)


@pytest.mark.parametrize("name", ["T_in", "t_min", "temp", "cycle time", "start_time", "micro"])
def test_other_names_are_not_times(name):
    assert time_column([name]) is None


@pytest.mark.parametrize(
    ("first", "step", "unit"), [(0, 20, "ms"), (123_456, 20, "ms"), (10**9, 20_000, "us")]
)
def test_a_count_without_a_unit_is_asked_about_unless_a_model_settles_it(read, first, step, unit):
    lines = rows("timestamp,x", first + step * np.arange(50))
    with pytest.raises(InputError, match=r"'timestamp' rises by .* give --time-unit"):
        read(*lines)
    for options in ({"time_unit": unit}, {"expected_rate": 50}):
        readings = read(*lines, **options)
        np.testing.assert_allclose(np.diff(readings.times), 0.02)
        assert not readings.utc


@pytest.mark.parametrize(
    "stamp",
    [
        lambda n: n // 3 * 0.06,
        lambda n: n // 50,
        lambda n: n // 5 * 0.1 + n % 5 * 0.0002,
        lambda n: np.floor(n * 0.02 / 0.045) * 0.045,
    ],
    ids=["threes", "whole seconds", "nearly equal", "unequal packets"],
)
def test_readings_stamped_in_packets_have_their_true_times(read, stamp):
    times = read(*rows("time,x", stamp(np.arange(600)).round(6))).times
    assert (np.diff(times) > 0).all()
    np.testing.assert_allclose(times, np.arange(600) / 50, atol=0.025)


def test_packets_that_come_unevenly_keep_the_rate(read):
    arrivals = np.ceil(np.arange(300) * 0.06 / 0.045) * 0.045
    times = read(*rows("time,x", np.repeat(arrivals, 3).round(6))).times
    np.testing.assert_allclose(np.diff(times), 0.02, rtol=0.2)


@pytest.mark.parametrize("name", ['"Date Time, GMT+02:00"', "timestamp (+0200)", "Time (UTC+2)"])
def test_a_zone_in_the_name_is_obeyed(read, name):
    assert read(f"{name},x", "2024-09-23 14:00:00,1", zone="UTC").times.tolist() == [NOON]


def test_pauses_and_repeats_are_not_packets(read):
    stamps = [n / 50 + n // 20 * 60 for n in range(200)]
    assert read(*rows("time,x", stamps)).times.tolist() == stamps
    assert read("time,x", *(f"{n // 2},{n // 2}" for n in range(40))).times.max() == 19


@pytest.mark.parametrize(
    ("separator", "cells"), [("\t", "1,020"), (";", "1.020"), ("\t", "1.020"), (";", "1,020")]
)
def test_a_count_past_999_is_not_a_fraction(read, separator, cells):
    lines = [f"{n}{separator}{cell}" for n, cell in enumerate(["980", "999", cells])]
    assert read(f"time{separator}x", *lines).values.ravel().tolist() == [980, 999, 1020]


def test_a_number_that_nothing_settles_is_asked_about(read):
    lines = ("time\tx", "0\t1,013", "1\t1,020")
    with pytest.raises(InputError, match=r"could be 1.013 or 1013.*--decimal-mark"):
        read(*lines)
    assert read(*lines, decimal_mark=".").values.ravel().tolist() == [1013, 1020]


def test_a_word_among_numbers_is_missing(read):
    np.testing.assert_array_equal(read("t,x", "0,1", "1,Bad", "2,3").values, [[1], [np.nan], [3]])


@pytest.mark.parametrize(
    "stamps",
    [
        [n / 50 for n in range(900)],
        [n / 50 for n in range(900, 0, -1)],
        [n // 7 * 0.14 for n in range(900)],
        [f"{n // 60 % 24:02}:{n % 60:02}:00" for n in range(1000, 1900)],
    ],
    ids=["plain", "newest first", "packets", "past midnight"],
)
def test_a_table_read_in_parts_is_the_same(read, tmp_path, monkeypatch, stamps):
    whole = read(*rows("time,x", stamps))
    monkeypatch.setattr(tables, "PART_CHARACTERS", 1000)
    parts = list(open_recording(tmp_path / "s.csv", AS_STATED).batches())
    assert max(len(part.times) for part in parts) < 150
    np.testing.assert_allclose(np.concatenate([part.times for part in parts]), whole.times)
    np.testing.assert_array_equal(np.concatenate([part.values for part in parts]), whole.values)


def test_a_folder_with_a_table_for_each_sensor_is_one_recording(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "PART_CHARACTERS", 500)
    for name, times in (("Accelerometer", np.arange(500) / 50), ("Gyroscope", np.arange(200) / 20)):
        lines = "".join(f"{time},{3 * time}\n" for time in times)
        (tmp_path / f"{name}.csv").write_text(f"seconds_elapsed,x\n{lines}")
    (tmp_path / "Annotation.csv").write_text("seconds_elapsed,text\n")
    assert list(find_recordings([tmp_path])) == [tmp_path]
    readings = open_source(tmp_path)
    assert readings.names == ("Accelerometer.x", "Gyroscope.x")
    np.testing.assert_allclose(readings.values[:-2].T, [3 * np.arange(498) / 50] * 2)
    assert open_source(tmp_path, ignore_columns=("gyro*",)).names == ("Accelerometer.x",)


@pytest.mark.parametrize(
    ("names", "channels", "count"),
    [
        (("trial 1", "trial 2"), "xx", 2),
        (("acc_1", "acc_2"), "xx", 2),
        (("pressure drop", "temperature rise"), "xx", 2),
        (("left", "right"), "xy", 1),
        (("M_2024_Accelerometer", "M_2024_Gyroscope"), "xx", 1),
    ],
)
def test_takes_are_told_from_sensors(tmp_path, names, channels, count):
    for name, channel in zip(names, channels, strict=True):
        (tmp_path / f"{name}.csv").write_text(f"time,{channel}\n0,1\n1,2\n")
    assert len(list(find_recordings([tmp_path]))) == count
