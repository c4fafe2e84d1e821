import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from stream_app.capture.blocks import Block
from stream_app.capture.live import send_live
from stream_app.capture.playback import send_files
from stream_app.errors import InputError
from tests.support.media_servers import RATE, wav_bytes
from tests.support.sending import joined, make_feed, noise


def test_chunks_carry_the_recordings_own_time(tmp_path):
    sound = noise(2 * RATE + 5, 2)
    (path := tmp_path / "SMU01_20240903_193130.wav").write_bytes(wav_bytes(sound))
    send_files(feed := make_feed(path, timezone="Europe/Berlin", channel=2))
    (run,) = feed.sink.runs
    np.testing.assert_array_equal(joined(run), sound[:, 1:])
    start = datetime(2024, 9, 3, 17, 31, 30, tzinfo=UTC)
    assert [chunk.time for chunk in run] == [start + timedelta(seconds=s) for s in range(3)]


@pytest.mark.parametrize("speed", [None, 20])
def test_a_table_arrives_with_every_value_exact(tmp_path, speed):
    random = np.random.default_rng(0)
    times = 1.7e9 + np.cumsum(random.uniform(0, 0.001, 12_000))
    values = random.normal(size=(len(times), 2))
    values[7, 1] = np.nan
    path = tmp_path / "wrist.csv"
    np.savetxt(path, np.c_[times, values], "%.17g", ",", header="time,ax,ay", comments="")
    send_files(feed := make_feed(path, speed=speed))
    (run,) = feed.sink.runs
    assert len(run) > (6 if speed else 1)
    assert {(batch.names, batch.utc) for batch in run} == {(("ax", "ay"), True)}
    np.testing.assert_array_equal(np.concatenate([batch.times for batch in run]), times)
    np.testing.assert_array_equal(np.concatenate([batch.values for batch in run]), values)


def test_no_chunk_leaves_before_its_time(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(wav_bytes(noise(2 * RATE)))
    feed, left = make_feed(path, speed=5), []
    feed.sink.send = lambda chunk, **_: left.append(time.monotonic())
    began = time.monotonic()
    send_files(feed)
    assert len(left) == 4
    assert (np.array(left) - began >= [0.099, 0.199, 0.299, 0.399]).all()


@pytest.mark.parametrize("is_live", [False, True])
@pytest.mark.parametrize(
    ("channel", "columns"), [(2, {"station": 1}), ("each", {"station/1": 0, "station/2": 1})]
)
def test_channels_are_chosen_alike_in_files_and_live(channel, columns, is_live, tmp_path):
    (path := tmp_path / "a.wav").write_bytes(wav_bytes(sound := noise(20_000, channels=2)))
    feed = make_feed(path, channel=channel)
    send_live(feed, [Block(sound, 16_000)]) if is_live else send_files(feed)
    assert len(feed.sink.ended) == len(columns)
    for stream, column in columns.items():
        chunks = [chunk for chunk in feed.sink.pieces if chunk.stream == stream]
        np.testing.assert_array_equal(joined(chunks), sound[:, [column]])


def test_a_channel_that_is_not_there_is_named():
    with pytest.raises(InputError, match="no channel 3: choose from 1 to 2"):
        send_live(make_feed("-", channel=3), [Block(noise(20_000, channels=2), 16_000)])
