import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from stream_app.capture import folder
from stream_app.capture.delivered import Ledger
from stream_app.capture.folder import ABANDONED_S, Watcher, follow_folder
from stream_app.errors import StridulaError
from tests.support.media_servers import RATE, endless_wav, wav_bytes
from tests.support.sending import joined, make_feed, noise, running, until

SOUND = noise(3 * RATE)
FLAC = wav_bytes(SOUND, container="FLAC")


def ready(watcher, now):
    return [path.name for path, _ in watcher.scan(now)]


def test_a_file_is_ready_once_it_has_rested(tmp_path):
    watcher = Watcher(tmp_path, settle_s=5)
    for name in ("a.wav", "._a.wav", "b.wav.part"):
        (tmp_path / name).write_bytes(wav_bytes(SOUND[:100]))
    (tmp_path / "summary.txt").write_text("time,battery\n1,4.9\n")
    assert ready(watcher, 0) == ready(watcher, 4) == []
    (tmp_path / "a.wav").write_bytes(wav_bytes(SOUND))
    assert ready(watcher, 6) == ready(watcher, 10) == []
    assert ready(watcher, 11) == ["a.wav"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("empty.wav", b""),
        ("cut.wav", wav_bytes(SOUND)[:9000]),
        ("open.wav", endless_wav(SOUND, 0)),
        ("open.flac", FLAC[:22] + bytes(4) + FLAC[26:]),
        ("log.csv", b"time,x\n1,2.5\n2,2."),
    ],
    ids=["empty", "cut", "open wav", "open flac", "half a row"],
)
def test_an_unfinished_file_waits_until_it_is_abandoned(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    watcher = Watcher(tmp_path, settle_s=5)
    assert ready(watcher, 0) == ready(watcher, ABANDONED_S - 1) == []
    assert ready(watcher, ABANDONED_S) == [name]


def follow_once(path, **settings):
    """Start, send whatever is due, and stop. A new file that sorts last marks the end."""
    name = f"z{os.urandom(4).hex()}"
    if any(path.glob("*.csv")):
        (path / f"{name}.csv").write_text("time,x\n0,1\n")
    else:
        (path / f"{name}.flac").write_bytes(FLAC)
    with running(follow_folder, make_feed(path, follow=True, settle=0.01, **settings)) as sent:
        until(lambda: any(run.startswith(name) for run in sent.ended))
    return [run for run in sent.runs if not run[0].run.startswith(name)]


def test_nothing_is_sent_twice_and_nothing_new_is_missed(tmp_path):
    (tmp_path / "night 1").mkdir()
    (path := tmp_path / "night 1" / "a.wav").write_bytes(wav_bytes(SOUND[:RATE]))
    (first,) = follow_once(tmp_path)
    assert first[0].run.startswith("night 1/a.wav#")
    assert follow_once(tmp_path) == []

    path.touch()
    assert follow_once(tmp_path) == []

    path.write_bytes(wav_bytes(SOUND))
    (rest,) = follow_once(tmp_path)
    assert rest[0].run == first[0].run
    np.testing.assert_array_equal(joined(first + rest), SOUND)

    path.write_bytes(wav_bytes(SOUND[::-1]))
    (other,) = follow_once(tmp_path)
    assert other[0].run != first[0].run
    np.testing.assert_array_equal(joined(other), SOUND[::-1])


def test_only_the_new_rows_of_a_growing_table_are_sent(tmp_path):
    (path := tmp_path / "log.csv").write_text("time,x\n1,10\n2,20\n")
    follow_once(tmp_path)
    path.write_text("time,x\n1,10\n2,20\n3,30\n")
    ((batch,),) = follow_once(tmp_path)
    assert (batch.times.tolist(), batch.values.tolist()) == ([3], [[30]])


def test_a_broken_file_is_named_and_does_not_hold_up_the_others(tmp_path, caplog):
    (tmp_path / "a.wav").write_text("this is not a recording")
    (tmp_path / "b.wav").write_bytes(wav_bytes(SOUND))
    assert len(follow_once(tmp_path)) == 1
    assert caplog.text.count("a.wav: not audio") == 1


def test_a_file_that_kafka_refused_is_sent_again_as_the_same_run(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "RETRY_S", 0.01)
    (tmp_path / "a.wav").write_bytes(wav_bytes(SOUND))
    feed = make_feed(tmp_path, follow=True, settle=0.01)
    refusals = [1]
    feed.sink.flush = lambda stream, **_: (
        refusals and feed.sink.lost.update({stream: refusals.pop()})
    )
    with running(follow_folder, feed) as sent:
        until(lambda: len(sent.ended) == 2)
    assert [chunk.offset // RATE for chunk in sent.runs[0]] == [0, 1, 2, 0, 1, 2]
    assert follow_once(tmp_path) == []


def test_a_ledger_that_cannot_be_used_names_the_cause(tmp_path):
    path = tmp_path / "sent.db"
    with closing(Ledger(path)), pytest.raises(StridulaError, match="another command"):
        Ledger(path)
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(StridulaError, match="newer"):
        Ledger(path)
    with pytest.raises(StridulaError, match="--state"):
        Ledger(tmp_path / "missing" / "sent.db")
