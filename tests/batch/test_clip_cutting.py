from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from stream_app.batch.clip_cutting import write_clips
from stream_app.batch.orders import Event
from stream_app.recordings.sources import open_source
from tests.support.recordings import all_samples, noise, write_audio


@pytest.mark.parametrize("suffix", [".wav", ".ogg"])
def test_clips_hold_the_event_and_its_context(tmp_path, suffix):
    audio = open_source(write_audio(tmp_path / f"20240903T190000Z{suffix}", noise(100)))
    times = {"a": (0.5, 1), "b": (20, 70), "c": (21, 22), "d": (99, 100)}
    events = [Event(start, end, label, 0.9) for label, (start, end) in reversed(times.items())]
    write_clips(audio, events, tmp_path / "clips", context_s=1)
    whole = all_samples(audio)
    for label, (first_s, stop_s) in {
        "a": (0, 2),
        "b": (19, 71),
        "c": (20, 23),
        "d": (98, 100),
    }.items():
        (clip,) = map(open_source, (tmp_path / "clips" / label).iterdir())
        np.testing.assert_array_equal(all_samples(clip), whole[first_s * 8000 : stop_s * 8000])
        assert clip.start == datetime(2024, 9, 3, 19, tzinfo=UTC) + timedelta(seconds=first_s)
