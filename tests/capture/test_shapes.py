from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from stream_app.capture.fields import Fields
from stream_app.capture.shapes import Shapes
from stream_app.errors import InputError
from tests.support.plants import START_S, telegraf

MS, ARRIVAL = START_S * 1000, START_S + 77.0
VALUES = {"ax": 0.5, "T": 21.0}


def read(document, key="", channels=("ax", "T"), **fields):
    return Shapes(Fields(**fields), "plant", channels).read(document, key, ARRIVAL)


def essence(readings):
    named = dict(zip(readings.names, readings.values[0].tolist(), strict=True))
    return readings.stream, readings.times[0], {n: named[n] for n in VALUES if n in named}


@pytest.mark.parametrize(
    ("document", "key", "fields"),
    [
        (telegraf("p7", START_S, VALUES), "gateway", {}),
        (telegraf("p7", MS * 10**6, VALUES), "", {"stream_field": "tags.device"}),
        ({"metrics": [telegraf("p7", START_S, VALUES)]}, "", {"stream_field": "tags.device"}),
        ({"ts": MS, "values": VALUES}, "p7", {}),
        ([{"ts": MS, "values": VALUES}], "p7", {}),
        ({"p7": [{"ts": MS, "values": VALUES}]}, "", {}),
        ({"schema": {}, "payload": {"device_id": "p7", "timestamp": MS, **VALUES}}, "", {}),
        ({"deviceName": "p7", "readings": [{"time": "2026-05-28T20:26:40Z", **VALUES}]}, "", {}),
        ({"device": "p7", "data": {"ts": MS, **VALUES}}, "", {}),
        ({"ts": datetime.fromtimestamp(START_S, UTC), "ax": Decimal("0.5"), "T": 21}, "p7", {}),
        ({"device": "other", "ts": MS, **VALUES}, "p7", {"stream_field": ":key"}),
        (
            {"head": {"unit.id": "p7", "at": MS}, "accel": [0.5, 9], "env": {"T": 21}},
            "",
            {"stream_field": "head.unit.id", "time_field": "head.at", "values_field": "env"}
            | {"channel_field": ("ax=accel.0",)},
        ),
    ],
)
def test_a_reading_in_each_shape(document, key, fields):
    [readings] = read(document, key, **fields)
    assert essence(readings) == ("p7", START_S, VALUES)
    assert readings.utc


@pytest.mark.parametrize("channels", [(), ("ax", "ay")])
@pytest.mark.parametrize(
    ("document", "key", "fields"),
    [
        ({"tag": "ax", "value": 0.5, "timestamp": MS, "quality": "Good"}, "p7", {}),
        ({"TagName": "p7.ax", "Value": "0.5", "TimeStamp": MS}, "p7.ax", {}),
        (
            {"timestamp": MS + 900, "values": [{"id": "p7.ax", "v": 0.5, "q": True, "t": MS}]},
            "",
            {},
        ),
        (telegraf("p7", MS, {"value": 0.5}) | {"name": "ax"}, "", {}),
        ({"value": 0.5, "ts": MS}, "p7/ax", {}),
        ({"n": "ax", "x": 0.5, "ts": MS}, "p7", {"tag_field": "n", "value_field": "x"}),
    ],
)
def test_one_tag_to_a_message(document, key, fields, channels):
    [readings] = read(document, key, channels, **fields)
    assert essence(readings) == ("p7", START_S, {"ax": 0.5})


def test_a_tag_of_bad_quality_has_no_value():
    [readings] = read({"tag": "ax", "value": 0, "ts": MS, "quality": "BadNotConnected"})
    assert_array_equal(readings.values, [[float("nan")]])


def test_the_messages_own_time_and_the_topic_stand_in():
    assert essence(*read(VALUES)) == ("plant", ARRIVAL, VALUES)
    assert essence(*read(0.5, "p7/ax")) == ("p7", ARRIVAL, {"ax": 0.5})
    assert read({"time": 5, **VALUES}, time_field=":timestamp")[0].times == [ARRIVAL]


def test_uptime_needs_its_unit():
    assert read({"time": 1500, **VALUES}, time_unit="ms")[0].times == [1.5]
    assert read({"time_ms": 1500, **VALUES})[0].times == [1.5]


def test_series_under_one_key_are_not_mixed():
    batch = [{"fields": VALUES, "tags": {"pump": n}, "timestamp": MS} for n in "12"]
    assert [part.stream for part in read(batch, "gateway")] == ["pump=1", "pump=2"]


def test_a_batch_is_sorted_and_keeps_what_is_usable():
    batch = [telegraf("p7", MS + ms, VALUES) for ms in (20, 0, 40)] + [{"fields": VALUES}]
    readings, error = read({"metrics": batch}, stream_field="tags.device")
    assert_array_equal(readings.times, [START_S, START_S + 0.02, START_S + 0.04])
    assert "no tags.device: check --stream-field" in str(error)


NAMES = ["time", "ax", "tags", "fields", "values", "value", "tag", "device", "q", ":key", ""]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("019:-T. a\ud800"),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(NAMES), inner),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(JSON, st.sampled_from([{}, {"stream_field": "tags.0", "tag_field": "tag"}]))
def test_any_json_gives_readings_or_errors(document, fields):
    for part in read(document, "k", **fields):
        assert isinstance(part, InputError) or part.values.shape == (
            len(part.times),
            len(part.names),
        )
