import contextlib
import json
import struct
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.errors import InputError
from stream_app.kafka.messages import MAX_VALUE_BYTES, decode, encode
from stream_app.model.inputs import Chunk, Readings
from stream_app.recordings.sources import open_source

HEADERS = {"rate": b"8000", "offset": b"0"}


def chunk_with(value=b"\0\0", key=b"s", **headers):
    return decode(key, value, (HEADERS | headers).items())


def readings_from(rows):
    return decode(b"s", json.dumps(rows).encode(), None)


def test_a_chunk_is_bare_pcm_with_text_headers():
    chunk = Chunk(
        stream="méadow",
        samples=np.array([[1, -2], [3, 4]], np.int16),
        rate=44100.0,
        offset=7,
        run="r",
        names=("x", "y"),
        time=datetime(2026, 6, 1, 21, 30, tzinfo=UTC),
        end=True,
    )
    key, value, headers = encode(chunk)
    assert (key, value) == ("méadow".encode(), struct.pack("<4h", 1, -2, 3, 4))
    assert dict(headers) == {
        "run": b"r",
        "rate": b"44100",
        "offset": b"7",
        "channels": b"2",
        "names": b"x,y",
        "time": b"2026-06-01T21:30:00+00:00",
        "encoding": b"s16le",
        "end": b"1",
    }
    back = decode(key, value, headers)
    assert back.samples.tolist() == [[1, -2], [3, 4]]
    assert encode(back) == (key, value, headers)


def test_floats_and_decimal_rates():
    chunk = chunk_with(struct.pack("<2f", 0.5, -1), encoding=b"f32le", rate=b"12.5")
    assert (chunk.samples.tolist(), chunk.rate, chunk.end) == ([[0.5], [-1]], 12.5, False)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"key": None}, "no key"),
        ({"key": b"\xff"}, "not UTF-8"),
        ({"key": b"k" * 513}, "limit of 512"),
        ({"value": b"\0"}, "not whole frames"),
        ({"value": bytes(MAX_VALUE_BYTES + 2)}, "shorter chunks"),
        ({"rate": b"nan"}, "'rate' is 'nan'"),
        ({"rate": b"-1"}, "'rate'"),
        ({"rate": b"1e99"}, "'rate'"),
        ({"rate": struct.pack(">i", 44100)}, "as text"),
        ({"rate": None}, "without the header 'rate'"),
        ({"offset": None}, "'offset' is missing"),
        ({"offset": b"-1"}, "'offset'"),
        ({"offset": str(2**53).encode()}, "'offset'"),
        ({"offset": b"9" * 5000}, "'offset'"),
        ({"channels": b"0"}, "'channels'"),
        ({"channels": b"257"}, "'channels'"),
        ({"names": b"a,b"}, "'names'"),
        ({"encoding": b"mp3"}, "s16le or f32le"),
        ({"time": b"2026-06-01T21:30:00"}, "with an offset"),
        ({"time": b"9999-12-31T23:59:59Z"}, "'time'"),
        ({"end": b"yes"}, "1 or 0"),
        ({"run": b"r" * 513}, "'run'"),
    ],
)
def test_a_bad_chunk_is_refused_with_its_cause(fault, reason):
    with pytest.raises(InputError, match=reason):
        chunk_with(**fault)


@pytest.mark.parametrize(
    ("name", "stamps"),
    [
        ("time", [0.5, 1.0]),
        ("time", [1780000000.25, 1780000000.5]),
        ("timestamp", [1780000000250, 1780000000500]),
        ("ts", [1780000000250000000, 1780000000500000000]),
        ("time_ms", [250, 500]),
        ("Time", ["2026-06-01T21:30:00.25Z", "2026-06-01T23:30:00.5+02:00"]),
        ("time", ["2026-06-01 21:30:00.25", "2026-06-01 21:30:00.5"]),
        ("time", [2, 1]),
    ],
)
def test_json_gives_the_readings_of_the_same_table(tmp_path, name, stamps):
    path = tmp_path / "table.csv"
    path.write_text(f"{name},ax,ay,unit\n{stamps[0]},1,,kitchen\n{stamps[1]},2.5,3,kitchen\n")
    table = open_source(path)
    message = readings_from(
        [
            {name: stamps[0], "ax": 1, "ay": None, "unit": "kitchen"},
            {"ay": "3", "ax": 2.5, name: stamps[1], "unit": "kitchen"},
        ]
    )
    assert (message.names, message.utc) == (table.names, table.utc)
    np.testing.assert_array_equal(message.times, table.times)
    np.testing.assert_array_equal(message.values, table.values)


@pytest.mark.parametrize(("first", "utc"), [(0.1, False), (1.78e9 + 0.1, True), (86400.5, True)])
def test_readings_survive_the_wire(first, utc):
    times, values = first + np.arange(2), np.array([[0.1, np.nan], [1e-9, 3]])
    sent = Readings(
        stream="s", times=times, values=values, names=("a", "b"), utc=utc, start=utc, end=True
    )
    back = decode(*encode(sent))
    assert (back.names, back.utc, back.start, back.end) == (("a", "b"), utc, utc, True)
    np.testing.assert_array_equal(back.times, times)
    np.testing.assert_array_equal(back.values, values)


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ({"ax": 1}, "no time"),
        ([{"time": 1, "ax": 1}, {"ax": 1}], "reading 2 has no time"),
        ({"time": "noon", "ax": 1}, "time cannot be read"),
        ({"time": 1e300, "ax": 1}, "out of range"),
        ({"time": 1} | {str(n): 0 for n in range(300)}, "limit"),
        ([1, 2], "must be JSON readings"),
    ],
)
def test_bad_readings_are_refused_with_their_cause(rows, reason):
    with pytest.raises(InputError, match=reason):
        readings_from(rows)


@pytest.mark.parametrize("missing", [None, np.nan, np.inf, "", "N/A"])
def test_spellings_of_a_missing_value(missing):
    readings = readings_from({"time": 1, "ax": missing, "ay": 2})
    np.testing.assert_array_equal(readings.values, [[np.nan, 2]])


def test_text_among_a_channels_numbers_is_a_missing_value():
    readings = readings_from([{"time": 1, "ax": 1}, {"time": 2, "ax": "Bad"}])
    np.testing.assert_array_equal(readings.values, [[1], [np.nan]])


def test_readings_that_share_a_time_keep_their_order():
    assert readings_from([{"time": 1, "ax": 1}, {"time": 1, "ax": 2}]).values.tolist() == [[1], [2]]


def test_deep_nesting_is_refused():
    with pytest.raises(InputError):
        decode(b"s", b'{"time":' + b"[" * 100_000, None)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("0123456789:-TZ. ae"),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["time", "ax", ""]), inner),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(JSON)
def test_any_json_is_readings_or_an_input_error(rows):
    with contextlib.suppress(InputError):
        readings = readings_from(rows)
        assert readings.values.shape == (len(readings.times), len(readings.names))
        assert np.isfinite(readings.times).all()
