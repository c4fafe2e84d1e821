import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile

from stream_app.errors import InputError
from stream_app.recordings.sources import find_recordings, open_source
from tests.support.environment import shared_data
from tests.support.recordings import all_samples, append_chunk, claim_data_size, noise, write_audio


@pytest.mark.parametrize(
    ("name", "format", "subtype"),
    [
        *[("a.wav", "WAV", f"PCM_{bits}") for bits in ("U8", "16", "24", "32")],
        *[("a.wav", "WAV", subtype) for subtype in ("FLOAT", "DOUBLE", "ULAW", "MS_ADPCM")],
        ("a.WAV", "WAVEX", "PCM_24"),
        ("a.wav", "RF64", "PCM_16"),
        ("a.flac", "FLAC", "PCM_16"),
        ("кузнечик 蟋蟀.FLAC", "FLAC", "PCM_24"),
        ("a.aif", "AIFF", "PCM_16"),
        ("a.ogg", "OGG", "VORBIS"),
        ("really-flac.wav", "FLAC", "PCM_16"),
    ],
)
def test_samples_are_those_of_libsndfile(tmp_path, name, format, subtype):
    path = write_audio(
        tmp_path / name, noise(1, channels=2) / 2**15, format=format, subtype=subtype
    )
    source = open_source(path)
    dtype = "int16" if subtype == "PCM_16" else "float32"
    expected, rate = soundfile.read(path, dtype=dtype)
    assert (source.rate, source.frames, source.notes) == (rate, len(expected), [])
    np.testing.assert_array_equal(all_samples(source), expected, strict=True)


@pytest.mark.parametrize("suffix", [".mp3", ".m4a"])
def test_lossy_files_keep_pitch_timing_and_channels(tmp_path, suffix):
    times = np.arange(32_000) / 16_000
    tone = (0.5 * np.sin(2 * np.pi * 1000 * times) * (times >= 1)).astype(np.float32)
    path = write_audio(tmp_path / f"a: b{suffix}", np.stack([0 * tone, tone], axis=1), 16_000)
    left, right = all_samples(open_source(path))[:32_000].T
    assert np.abs(left).max() < 0.02
    assert np.corrcoef(right, tone)[0, 1] > 0.9


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".aiff", ".ogg", ".mp3", ".m4a"])
def test_samples_do_not_depend_on_where_reading_starts(tmp_path, suffix):
    source = open_source(write_audio(tmp_path / f"a{suffix}", noise(35)))
    whole = all_samples(source)
    ranges = [(0, 1), (1, 2**18 + 1), (2**18, 2**18 + 7), (270_001, None), (279_000, 10**9)]
    with ThreadPoolExecutor(3) as threads:
        parts = list(threads.map(lambda ends: all_samples(source, *ends), ranges))
    for (first, stop), part in zip(ranges, parts, strict=True):
        np.testing.assert_array_equal(part, whole[first:stop])
    assert list(source.blocks(10**9)) == []


def test_a_channel_is_counted_from_one(tmp_path):
    samples = noise(1, channels=5)
    path = write_audio(tmp_path / "a.wav", samples)
    np.testing.assert_array_equal(all_samples(open_source(path, channel=5)), samples[:, 4:])
    with pytest.raises(InputError, match="no channel 6; choose one from 1 to 5"):
        open_source(path, channel=6)


@pytest.mark.parametrize(
    ("claimed", "word"),
    [(0, "wrong size"), (4000, "wrong size"), (10**9, "truncated"), (2**32 - 1, "truncated")],
)
@pytest.mark.parametrize("samples", [noise(1), 0 * noise(1)], ids=["noise", "silence"])
def test_a_wrong_size_in_the_header_yields_the_audio_held(tmp_path, claimed, word, samples):
    path = write_audio(tmp_path / "a.wav", samples)
    claim_data_size(path, claimed)
    source = open_source(path)
    np.testing.assert_array_equal(all_samples(source), samples)
    assert word in source.notes[0]


def test_chunks_after_the_samples_are_not_audio(tmp_path):
    path = write_audio(tmp_path / "a.wav", noise(1)[:7999], subtype="PCM_U8")
    append_chunk(path, b"wamd", b"x" * 501)
    source = open_source(path)
    assert (source.frames, source.notes) == (7999, [])


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".aiff", ".ogg", ".mp3"])
def test_a_truncated_file_yields_its_beginning_and_says_so(tmp_path, suffix):
    path = write_audio(tmp_path / f"a{suffix}", noise(20))
    whole = all_samples(open_source(path))
    os.truncate(path, path.stat().st_size // 2 + 1)
    source = open_source(path)
    held = all_samples(source)
    assert 0.4 < len(held) / len(whole) < 0.51
    np.testing.assert_array_equal(held[:-1200], whole[: len(held) - 1200])
    assert any("truncated" in note for note in source.notes)


def test_damage_inside_a_flac_becomes_silence_and_moves_nothing(tmp_path):
    samples = noise(70)
    path = write_audio(tmp_path / "a.flac", samples)
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(bytes(20_000))
    source = open_source(path)
    read = all_samples(source)
    wrong = read != samples
    assert 0 < wrong.sum() < 30_000
    assert not read[wrong].any()
    assert "damaged" in source.notes[0]
    np.testing.assert_array_equal(all_samples(source, 270_001, 400_000), read[270_001:400_000])


def test_ogg_files_joined_end_to_end_are_read_whole(tmp_path):
    parts = [write_audio(tmp_path / f"{n}.ogg", noise(n)).read_bytes() for n in (3, 30)]
    (tmp_path / "both.ogg").write_bytes(b"".join(parts))
    assert len(all_samples(open_source(tmp_path / "both.ogg"))) == pytest.approx(33 * 8000, abs=999)


def test_samples_that_are_not_numbers_become_silence(tmp_path):
    samples = np.array([0.5, np.nan, np.inf, -0.25], np.float32)
    source = open_source(write_audio(tmp_path / "a.wav", samples, subtype="FLOAT"))
    assert all_samples(source).ravel().tolist() == [0.5, 0, 0, -0.25]
    assert "damaged" in source.notes[0]


@pytest.mark.parametrize(
    ("length", "cause"), [(0, "is empty"), (30, "not audio"), (44, "a header but no audio")]
)
def test_a_file_without_audio_is_named(tmp_path, length, cause):
    path = write_audio(tmp_path / "a.wav")
    os.truncate(path, length)
    with pytest.raises(InputError, match=rf"a\.wav: .*{cause}"):
        open_source(path)


def test_tags_that_are_not_utf_8_do_no_harm(tmp_path):
    path = write_audio(tmp_path / "a.m4a", noise(1))
    clean, content = all_samples(open_source(path)), path.read_bytes()
    assert b"Lavf" in content
    path.write_bytes(content.replace(b"Lavf", "Käfz".encode("latin-1")))
    assert np.array_equal(all_samples(open_source(path)), clean)


def test_a_playlist_does_not_lead_to_another_file(tmp_path):
    write_audio(tmp_path / "other.wav")
    (tmp_path / "a.mp3").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(InputError, match="not audio"):
        open_source(tmp_path / "a.mp3")


def test_rates_from_1_to_500_khz_are_taken(tmp_path):
    for rate in (1000, 500_000):
        assert open_source(write_audio(tmp_path / "a.wav", noise(1), rate)).rate == rate
    with pytest.raises(InputError, match="999 Hz is outside"):
        open_source(write_audio(tmp_path / "a.wav", noise(1), 999))


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".ogg", ".mp3"])
def test_random_damage_gives_samples_or_an_input_error(tmp_path, suffix):
    path = write_audio(tmp_path / f"a{suffix}", noise(6))
    sound, random, read = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(100):
        content = np.frombuffer(sound, np.uint8).copy()
        content[random.integers(0, random.choice([60, len(sound)]), 2)] = random.integers(0, 256, 2)
        path.write_bytes(content.tobytes())
        try:
            read += sum(map(len, open_source(path).blocks()))
        except InputError as error:
            assert str(path) in str(error)
    assert read


def test_real_recorder_files_match_libsndfile():
    paths = list(find_recordings([shared_data("formats")]))
    assert len(paths) == 4
    for path in paths:
        samples = all_samples(open_source(path))
        expected, _ = soundfile.read(path, dtype=samples.dtype.name, always_2d=True)
        if "250k" in path.name:  # a triggered recording of ten seconds
            assert len(samples) == 2_500_000
            np.testing.assert_array_equal(samples[abs(samples) > 1], expected[abs(expected) > 1])
        else:
            np.testing.assert_array_equal(samples, expected)


def test_folders_are_walked_in_order_without_strays_or_repeats(tmp_path):
    wanted = [write_audio(tmp_path / name) for name in ("a/2.WAV", "a/deep/1.flac", "b.wav")]
    for stray in (".DS_Store", "a/._2.WAV", "__MACOSX/x.wav", ".Trashes/x.wav", "a/notes.xlsx"):
        (tmp_path / stray).parent.mkdir(exist_ok=True)
        (tmp_path / stray).write_text("stray")
    (tmp_path / "weather.csv").write_text("time,rain\n0,1\n1,2\n")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert list(find_recordings([tmp_path, wanted[0]])) == wanted
    assert list(find_recordings([tmp_path], audio=False)) == [tmp_path / "weather.csv"]


def test_a_folder_without_audio_gives_its_sensor_tables(tmp_path):
    (tmp_path / "a.CSV").write_text("time,ax\n0,1\n1,2\n")
    (tmp_path / "manifest.csv").write_text("path,label\na.CSV,walk\n")
    (tmp_path / "notes.txt").write_text("Worn on the left wrist, at the time\n")
    assert list(find_recordings([tmp_path])) == [tmp_path / "a.CSV"]
