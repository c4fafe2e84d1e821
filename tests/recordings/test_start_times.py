from datetime import datetime

import pytest

from stream_app.errors import InputError
from stream_app.recordings.sources import open_source
from stream_app.recordings.start_times import CLOCK_CHANGE, NO_ZONE, find_start
from stream_app.recordings.zones import parse_zone
from tests.support.environment import shared_data
from tests.support.recordings import append_chunk, write_audio

BERLIN = parse_zone("europe/berlin")
MOTH = "Recorded at 19:31:30 03/09/2024 ({}) by AudioMoth"


@pytest.mark.parametrize("zone", [None, BERLIN])
@pytest.mark.parametrize(
    ("name", "timestamp", "comment", "utc"),
    [
        ("a.wav", "2024-09-03T19:31:30+01:00", "", "2024-09-03 18:31:30"),
        ("a.wav", "2024-09-03 19:31:30.25-4:00", "", "2024-09-03 23:31:30.25"),
        ("20200101_000000.wav", "2024-09-03T19:31:30Z", "", "2024-09-03 19:31:30"),
        ("a.wav", "", MOTH.format("UTC"), "2024-09-03 19:31:30"),
        ("a.wav", "", MOTH.format("UTC-3:30"), "2024-09-03 23:01:30"),
        ("a.wav", "2024-09-03T19:31:30", MOTH.format("UTC+1"), "2024-09-03 18:31:30"),
        ("a.wav", "2024-13-45T19:31:30Z", MOTH.format("UTC+1"), "2024-09-03 18:31:30"),
        ("5E90A4D4.WAV", "", "", "2020-04-10 16:54:44"),
        ("20211004T200000+1000_Rec2_-18.2_144.5.flac", "", "", "2021-10-04 10:00:00"),
        ("site_20211004T200000Z.flac", "", "", "2021-10-04 20:00:00"),
    ],
)
def test_a_stated_zone_is_never_overridden(name, timestamp, comment, utc, zone):
    start = find_start(name, {"Timestamp": timestamp}, comment, zone)
    assert start == (datetime.fromisoformat(f"{utc}Z"), None)


@pytest.mark.parametrize(
    ("name", "timestamp"),
    [
        ("20240903_193130.WAV", ""),
        ("SMA01234_20240903_193130.wav", ""),
        ("SM3_0+1_20240903$193130.wav", ""),
        ("2024-09-03 19-31-30.m4a", ""),
        ("20240903_193130-0001.wav", ""),
        ("a.wav", "2024-09-03T19:31:30"),
    ],
)
def test_an_unstated_zone_is_not_guessed(name, timestamp):
    guano = {"Timestamp": timestamp}
    assert find_start(name, guano, "", None) == (None, NO_ZONE)
    assert find_start(name, guano, "", BERLIN)[0] == datetime.fromisoformat("2024-09-03 17:31:30Z")


@pytest.mark.parametrize("name", ["01.wav", "60000001.WAV", "DEADBEEF.wav", "20241399_250000.wav"])
def test_other_names_give_no_time(name):
    assert find_start(name, {}, "", BERLIN) == (None, None)


@pytest.mark.parametrize("name", ["20241027_023000.wav", "20240331_023000.wav"])
def test_a_time_shown_twice_or_never_is_not_guessed(name):
    assert find_start(name, {}, "", BERLIN) == (None, CLOCK_CHANGE)


def test_guano_is_found_after_the_samples(tmp_path):
    path = write_audio(tmp_path / "a.wav")
    append_chunk(path, b"guan", b"GUANO|Version: 1.0\nTimestamp: 2024-09-03T19:31:30-05:00\n")
    assert open_source(path).start == datetime.fromisoformat("2024-09-04 00:31:30Z")


@pytest.mark.parametrize(
    ("name", "utc"),
    [
        ("audiomoth-guano-250k.WAV", "2024-09-03 18:31:30Z"),
        ("audiomoth-comment-after-samples.wav", "2020-04-04 10:25:00Z"),
    ],
)
def test_real_audiomoth_files(name, utc):
    assert open_source(shared_data("formats") / name).start == datetime.fromisoformat(utc)


@pytest.mark.parametrize("text", ["Mars/Olympus", "UTC+99", "", "../etc"])
def test_an_unknown_zone_is_refused(text):
    with pytest.raises(InputError, match="not a time zone"):
        parse_zone(text)
