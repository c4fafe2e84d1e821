import os
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

from stream_app.synthetic import SPECIES, cricket_song
from stridula import InputError, Sound, StridulaWarning, classify, to_frame, train
from tests.support.models import CRICKET_RATE, MOVEMENTS, movement, sensor_examples
from tests.support.recordings import write_audio

BEGAN = pd.Timestamp("2026-05-01 12:00", tz="UTC")


def frame_of(readings):
    frame = pd.DataFrame(readings.values, columns=readings.names)
    return frame.set_index(BEGAN + pd.to_timedelta(np.rint(readings.times * 1000), "ms"))


def test_a_truncated_file_raises_a_warning_and_a_sound_one_does_not(cricket_model, tmp_path):
    song = cricket_song(SPECIES[0], 6, CRICKET_RATE, 9)
    path = write_audio(tmp_path / "a.wav", song, CRICKET_RATE)
    with warnings.catch_warnings(action="error"):
        whole = list(classify(cricket_model, path))
    os.truncate(path, path.stat().st_size // 3)
    with pytest.warns(StridulaWarning, match=r"a\.wav: truncated") as caught:
        assert len(list(classify(cricket_model, path))) < len(whole) / 2
    assert [warning.filename for warning in caught] == [__file__]


def test_each_channel_is_classified_by_itself(cricket_model, tmp_path):
    both = np.column_stack([cricket_song(name, 4, CRICKET_RATE, 9) for name in SPECIES[:2]])
    for recording in (
        Sound(both, CRICKET_RATE),
        write_audio(tmp_path / "a.wav", both, CRICKET_RATE),
    ):
        results = classify(cricket_model, recording, "file", channel="each")
        assert [(one.channel, one.label) for one in results] == list(enumerate(SPECIES[:2], 1))
        assert next(classify(cricket_model, recording, "file", channel=2)).label == SPECIES[1]


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame[::-1],
        lambda frame: frame.tz_convert("Asia/Tokyo"),
        lambda frame: frame.reset_index(names="when"),
        lambda frame: frame.assign(time=frame.index.as_unit("ns").asi8).reset_index(drop=True),
        lambda frame: frame.assign(time=frame.index.astype(str), note="x").reset_index(drop=True),
        lambda frame: frame.convert_dtypes(),
    ],
    ids=["index", "newest first", "zone", "column", "nanoseconds", "text", "nullable"],
)
def test_a_frame_gives_the_results_of_its_readings(sensor_model, change):
    readings = movement("run", 20, 9)
    shifted = replace(readings, times=readings.times + BEGAN.timestamp(), utc=True)
    expected = to_frame(classify(sensor_model, shifted))
    found = to_frame(classify(sensor_model, change(frame_of(readings))))
    assert len(found) > 10 and set(found["label"]) == {"run"}
    assert found["start"].dtype.kind == "M" and found["membership:run"].min() > 0.5
    pd.testing.assert_frame_equal(found, expected, atol=1e-3)


def test_arrays_taken_from_a_frame_give_the_same_labels(sensor_model):
    readings = movement("run", 20, 9, BEGAN.timestamp())
    stamps = frame_of(movement("run", 20, 9)).index.as_unit("ns")
    expected = [(one.start_s, one.label) for one in classify(sensor_model, readings)]
    for times, order in (
        (stamps.tz_convert(None).to_numpy(), 1),
        (stamps.asi8, 1),
        (readings.times, -1),
    ):
        changed = replace(readings, times=times[::order], values=readings.values[::order])
        assert [(one.start_s, one.label) for one in classify(sensor_model, changed)] == expected


def test_frames_train_by_class_or_by_a_column():
    by_class = {name: [] for name in MOVEMENTS}
    for example in sensor_examples():
        by_class[example.spans[0].label].append(frame_of(example.source))
    labelled = [one.assign(activity=name) for name, some in by_class.items() for one in some]
    for model in (train(by_class), train(labelled, label_column="activity")):
        assert (model.channels, model.rate) == (("ax", "ay", "az"), 50)
        assert next(classify(model, frame_of(movement("walk", 9, 9)), "file")).label == "walk"


def test_what_a_frame_lacks_is_named(sensor_model):
    frame = frame_of(movement("run", 9, 9))
    with pytest.raises(InputError, match="needs a DatetimeIndex or a column named time"):
        classify(sensor_model, frame.reset_index(drop=True))
    with pytest.raises(InputError, match="label_column="):
        train(frame)
    assert list(to_frame([])["label"]) == []


@pytest.mark.parametrize("per", ["window", "event", "file"])
@pytest.mark.parametrize(
    ("columns", "value", "note"),
    [
        (["ay"], np.nan, "no values in ay"),
        (["ay"], 0.25, "(no change in|without) ay"),
        (["ax", "ay", "az"], np.nan, r"no results from [\d.]+ to [\d.]+ s"),
    ],
    ids=["dead", "stuck", "all dead"],
)
def test_a_failed_sensor_is_named(sensor_model, per, columns, value, note):
    frame = frame_of(movement("run", 90, 9))
    frame.loc[frame.index[1500:], columns] = value
    with pytest.warns(StridulaWarning) as caught:
        assert list(classify(sensor_model, frame, per))
    assert any(re.search(note, str(warning.message)) for warning in caught)
