"""What a station holds in memory stays within its limits."""

import numpy as np
import pytest

from stream_app.model.inputs import Chunk, Readings
from stream_app.station import buffer, inbox
from stream_app.station.buffer import SampleBuffer
from stream_app.station.inbox import Inbox


def second(number, stream="pond", run=""):
    samples = np.zeros((8000, 1), np.int16)
    return Chunk(stream=stream, run=run, samples=samples, rate=8000, offset=number * 8000)


def reading(number):
    return Readings(stream="pond", times=np.array([number]), values=np.ones((1, 1)), names=("a",))


@pytest.mark.parametrize("piece", [second, reading])
def test_the_buffer_keeps_the_last_seconds(piece):
    held, pieces = SampleBuffer(), [piece(number) for number in range(100)]
    for each in pieces:
        held.add(each)
    held.trim(9.5)
    assert list(map(id, held.latest("pond", 999, None)[0])) == list(map(id, pieces[-10:]))


def test_streams_that_are_gone_make_room(monkeypatch):
    monkeypatch.setattr(buffer, "MAX_BYTES", 3 * buffer.size(second(0)))
    held = SampleBuffer()
    for stream in "abcde":
        held.add(second(0, stream))
    held.trim(60)
    assert [stream for stream in "abcde" if held.latest(stream, 9, None)[0]] == list("cde")


def test_a_live_source_never_waits_for_a_full_inbox(monkeypatch):
    monkeypatch.setattr(inbox, "MAX_BYTES", 2 * buffer.size(second(0)))
    box = Inbox()
    assert [box.offer(second(number)) for number in range(3)] == [True, True, False]
    box.close()
    assert [chunk.offset for chunk in box.take()] == [0, 8000]
    assert box.lost == {"pond": 1}
