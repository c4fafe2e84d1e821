"""Clips on disk, and the reviews made of them."""

import io
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest
import soundfile

from stream_app.dashboard.downloads import for_listening
from stream_app.history.data_folder import History
from stream_app.history.sounds import now_ms
from stream_app.model.inputs import Chunk, Readings, Span
from stream_app.recordings.manifests import read_manifest
from tests.support.field import RATE, detection, hiss, pcm, with_tone

BEGAN = datetime(2026, 6, 1, 21, 0, tzinfo=UTC)


def keep(history, station="pond", start_s=10.0, label="Field cricket", clip=None):
    """Store a detection of 2 s with a clip that begins 2 s earlier, and give its number."""
    found = detection(station, start_s, start_s + 2, label, BEGAN)
    history.add_detections([(found, 0)])
    with history.database.reading() as db:
        (number,) = db.execute("SELECT max(id) FROM sounds").fetchone()
    offset = round((start_s - 2) * RATE)
    history.clips.save(
        number, clip or Chunk(stream=station, samples=pcm(hiss(5)), rate=RATE, offset=offset)
    )
    return number


def manifest(history):
    return read_manifest(history.clips.folder.parent / "reviews" / "manifest.csv")


def test_a_clip_comes_back_as_it_was(history):
    samples = hiss(5).astype(np.float32).reshape(-1, 2)
    number = keep(history, clip=Chunk(stream="pond", samples=samples, rate=RATE, offset=128_001))
    clip = history.clips.load(number)
    assert (clip.rate, clip.offset) == (RATE, 128_001)
    np.testing.assert_array_equal(clip.samples, samples)


def test_readings_come_back_as_they_were(history):
    times, values = (
        1.78e9 + np.arange(4) / 50,
        np.array([[1, -2.5], [np.nan, 3], [0, 0], [1e-9, 7]]),
    )
    number = keep(
        history, clip=Readings(stream="pump", times=times, values=values, names=("x", "y"))
    )
    clip = history.clips.load(number)
    assert clip.names == ("x", "y")
    np.testing.assert_array_equal(clip.times, times)
    np.testing.assert_array_equal(clip.values, values)


def test_the_limit_spares_reviewed_clips_and_rare_classes(tmp_path):
    limit = 900_000  # five clips
    with closing(History(tmp_path, limit)) as history:
        reviewed, rare = keep(history), keep(history, label="Mole cricket")
        history.review(reviewed, "Field cricket")
        chorus = [keep(history, start_s=20 + at) for at in range(12)]
        kept = {int(path.stem): path.stat().st_size for path in history.clips.folder.iterdir()}
        assert set(kept) == {reviewed, rare, *chorus[-4:]}
        assert sum(kept.values()) - kept[reviewed] <= limit
    with closing(History(tmp_path, 0)) as history:
        assert [path.name for path in history.clips.folder.iterdir()] == [f"{reviewed}.wav"]
        assert [entry.path.exists() for entry in manifest(history)] == [True]


def test_a_review_is_a_timed_label_until_it_is_taken_back(history):
    first, second = keep(history), keep(history, "=meadow/2")
    history.review(first, "background")
    history.review(second, "=1+1")
    assert [entry.span for entry in manifest(history)] == [
        Span("=1+1", 2, 4),
        Span("background", 2, 4),
    ]
    copy = manifest(history)[1].path
    assert copy.read_bytes() == (history.clips.folder / f"{first}.wav").read_bytes()
    assert history.review(first, None).label == "Field cricket"
    assert [entry.span.label for entry in manifest(history)] == ["=1+1"]
    assert not copy.exists()


def test_one_encounter_is_one_group(history):
    all_night = [keep(history, start_s=10 + 240 * step) for step in range(6)]
    sounds = {
        "song begins": all_night[0],
        "frog during the song": keep(history, start_s=610, label="Frog"),
        "song ends": all_night[-1],
        "frog just after": keep(history, start_s=1300, label="Frog"),
        "an hour later": keep(history, start_s=5000),
        "elsewhere": keep(history, "meadow"),
    }
    for number in sounds.values():
        history.review(number, history.sound(number)[0].predicted)
    group_of = {int(entry.path.stem): entry.group for entry in manifest(history)}
    groups = [group_of[number] for number in sounds.values()]
    assert [groups.index(group) for group in groups] == [0, 0, 0, 0, 4, 5]


@pytest.mark.parametrize(("rate", "hz", "slow"), [(250_000, 45_000, 10), (1000, 200, 1)])
def test_playback_is_slowed_loud_and_at_a_rate_that_browsers_play(rate, hz, slow):
    faint = with_tone(np.zeros(rate), 0, 1, hz, rate) / 10
    clip = Chunk(stream="bats", samples=pcm(faint), rate=rate, offset=0)
    heard, heard_rate = soundfile.read(io.BytesIO(for_listening(clip, slow)))
    assert 8000 <= heard_rate <= 48_000
    assert len(heard) / heard_rate == slow
    assert np.abs(np.fft.rfft(heard)).argmax() / slow == hz / slow
    assert 0.6 < np.abs(heard).max() < 0.8


def test_reviews_outlast_their_history(tmp_path):
    with closing(History(tmp_path, 10**9)) as history:
        history.review(keep(history, "=pond"), "Frog")
        history.review(keep(history, "meadow"), "-Field cricket")
        before = manifest(history)
    clips = [entry.path.read_bytes() for entry in before]
    (tmp_path / "history.sqlite").unlink()
    for _ in range(2):
        with closing(History(tmp_path, 10**9)) as history:
            assert manifest(history) == before
            other = Chunk(stream="barn", samples=pcm(hiss(5, seed=1)), rate=RATE, offset=8 * RATE)
            number = keep(history, "barn", clip=other)
            history.review(number, "Owl")
            assert [entry.span.label for entry in manifest(history)[2:]] == ["Owl"]
            history.review(number, None)
    assert [entry.path.read_bytes() for entry in before] == clips


def test_a_manifest_that_cannot_be_read_is_put_aside(tmp_path):
    (tmp_path / "reviews").mkdir()
    (tmp_path / "reviews" / "manifest.csv").write_text("path,label\nclips/1.wav,\n")
    History(tmp_path, 0).close()
    assert [path.read_text() for path in tmp_path.glob("reviews/*.damaged")] == [
        "path,label\nclips/1.wav,\n"
    ]


def test_an_alarm_is_a_detection_and_confirming_it_does_not_teach_it_as_normal(history):
    real, false = keep(history, label="unknown"), keep(history, start_s=900, label="unknown")
    assert history.sound(real)[0].kind == history.review(real, "unknown").kind == "detection"
    history.review(false, "normal")
    assert [entry.span.label for entry in manifest(history)] == ["normal"]


def test_on_a_nearly_full_disk_only_reviewed_clips_stay(history, monkeypatch):
    reviewed, _ = keep(history), keep(history)
    history.review(reviewed, "Frog")
    monkeypatch.setattr("stream_app.history.clips.RESERVE_BYTES", 2**62)
    keep(history)
    assert [path.stem for path in history.clips.folder.iterdir()] == [str(reviewed)]


def test_old_sounds_are_forgotten_by_when_they_came_unless_reviewed(history):
    reviewed, other = keep(history), keep(history)
    history.review(reviewed, "Frog")
    history.forget_before(now_ms() - 60_000)
    assert history.clips.has(other)
    history.forget_before(now_ms() + 60_000)
    assert [sound.id for sound, _ in history.detections_after(0, 9)] == [reviewed]
    assert [path.stem for path in history.clips.folder.iterdir()] == [str(reviewed)]
