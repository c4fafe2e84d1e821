"""Audio as particular recorders save it."""

import io
import struct
from datetime import UTC, datetime

import numpy as np
import pytest

from stream_app.capture.pipe import read_pipe
from stream_app.capture.settings import SourceSettings
from stream_app.errors import InputError
from stream_app.recordings.sources import open_source
from tests.support.recordings import all_samples, append_chunk, noise, write_audio

START = datetime(2024, 9, 3, 19, 31, 30, tzinfo=UTC)


def chunk(name, content):
    return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)


def wav(samples, width=2, bits=16, before=b""):
    layout = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, 8000, 8000 * width, width, bits))
    return chunk(b"RIFF", b"WAVE" + layout + before + chunk(b"data", samples.tobytes()))


def piped(content):
    blocks = read_pipe(io.BytesIO(content), SourceSettings(source="-"))
    return np.concatenate([block.samples for block in blocks])


def with_guano(folder, fields, rate=25_000):
    path = write_audio(folder / "a.wav", noise(2, rate), rate)
    append_chunk(path, b"guan", f"GUANO|Version: 1.0\n{fields}\n".encode())
    return path


@pytest.mark.parametrize(
    ("fields", "given", "rate"),
    [
        ("TE: 10\nSamplerate: 250000", None, 250_000),
        ("TE: 10", None, 250_000),
        ("TE: 10", 5, 250_000),
        ("TE: 1\nSamplerate: 25000", 10, 25_000),
        ("Samplerate: 25000", None, 25_000),
        ("Samplerate: 48000", None, 25_000),
        ("Samplerate: 250000\nLength: 0.2", None, 250_000),
        ("Samplerate: 250000\nLength: 2", None, 25_000),
        ("TE: 10\nSamplerate: 25000", 10, 250_000),
        ("TE: nan", None, 25_000),
        ("", 10, 250_000),
    ],
)
def test_a_time_expanded_file_has_its_true_rate(tmp_path, fields, given, rate):
    assert open_source(with_guano(tmp_path, fields), time_expansion=given).rate == rate


@pytest.mark.parametrize("fields", ["Samplerate: 250000", "TE: 10\nSamplerate: 25000"])
def test_metadata_that_contradicts_the_header_is_not_guessed_at(tmp_path, fields):
    with pytest.raises(InputError, match="give --time-expansion"):
        open_source(with_guano(tmp_path, fields))


def test_a_header_that_already_has_the_true_rate_is_kept(tmp_path):
    assert open_source(with_guano(tmp_path, "TE: 10\nSamplerate: 384000", 384_000)).rate == 384_000


def test_wildlife_acoustics_block_gives_start_and_expansion(tmp_path):
    path, stamp = write_audio(tmp_path / "a.wav"), b"2024-09-03 14:31:30-05:00"
    fields = struct.pack("<HI", 5, len(stamp)) + stamp + struct.pack("<HIH", 15, 2, 10)
    append_chunk(path, b"wamd", fields)
    assert (open_source(path).start, open_source(path).rate) == (START, 80_000)


@pytest.mark.parametrize("stamp", [b"2024-09-0319:31:30", b"2024:09:0319-31-30"])
def test_a_broadcast_wav_gives_its_start(tmp_path, stamp):
    path = write_audio(tmp_path / "take 12.wav")
    append_chunk(path, b"bext", b"\xff" * 320 + stamp + bytes(264))
    assert open_source(path, timezone=UTC).start == START


@pytest.mark.parametrize(
    "name",
    [
        *("20240903T103130-09_pond", "20240903T213130+02_pond", "20240903T140130-0530_pond"),
        *("2024-09-03T21_31_30+02_00", "x_20240903_113130Zm0800", "20240903_213130 UTC+2"),
        *("pond_20240903_193130_000", "2024-09-03-birdnet-19:31:30", "2024_09_03__19_31_30"),
        *("2024.09.03 at 19.31.30", "REC20240903193130", "2024-09-03_19h31m30s"),
        *("67416073.240903193130", "20240903_193130-01", "20240903_193130T"),
    ],
)
def test_start_times_in_names(tmp_path, name):
    assert open_source(write_audio(tmp_path / f"{name}.wav"), timezone=UTC).start == START


def triggered(*pieces, trigger=b"Amplitude threshold was 512"):
    """Stored and true samples, of arrays and of silences counted in blocks."""
    comment = chunk(b"LIST", b"INFO" + chunk(b"ICMT", (b"by AudioMoth. " + trigger).ljust(424)))
    stored, true = [], []
    for piece in pieces:
        if isinstance(piece, int):
            stored.append([1 if piece >> bit & 1 else -1 for bit in range(32)] + [0] * 224)
            piece = np.zeros(min(piece, 10**4) * 256)
        else:
            stored.append(piece)
        true.append(piece)
    return wav(np.concatenate(stored).astype("<i2"), before=comment), np.concatenate(true)


@pytest.mark.parametrize("trigger", [b"Amplitude threshold was 512", b"Frequency trigger (8kHz)"])
def test_a_triggered_recording_has_its_silences_restored(tmp_path, trigger):
    sound = noise(40)[:, 0]
    pieces = sound[:12], 3, sound[: 1030 * 256], 2000, 1, sound[:512], 7, sound[:100]
    content, true = triggered(*pieces, trigger=trigger)
    (tmp_path / "renamed.wav").write_bytes(content)
    source = open_source(tmp_path / "renamed.wav")
    assert source.frames == len(true)
    np.testing.assert_array_equal(all_samples(source)[:, 0], true)
    np.testing.assert_array_equal(all_samples(source, 700, 779_000)[:, 0], true[700:779_000])
    with pytest.raises(InputError, match="give its path"):
        piped(content)


def test_a_silence_of_years_is_refused(tmp_path):
    (tmp_path / "a.wav").write_bytes(triggered(np.ones(12), 2**32 - 1)[0])
    with pytest.raises(InputError, match="over 48 hours"):
        open_source(tmp_path / "a.wav")


@pytest.mark.parametrize("mask", [-1, 2**24 - 1], ids=["signed", "top byte empty"])
def test_24_bits_in_4_bytes_keep_their_level_in_a_file_and_a_pipe(tmp_path, mask):
    samples = noise(1).astype("<i4") * 255
    (tmp_path / "a.wav").write_bytes(content := wav(samples & mask, 4, 24))
    np.testing.assert_array_equal(all_samples(open_source(tmp_path / "a.wav")), samples / 2**23)
    np.testing.assert_array_equal(piped(content), samples / 2**23)


def test_24_bits_in_the_high_bytes_are_told_apart(tmp_path):
    samples = noise(1).astype("<i4") * 255
    (tmp_path / "a.wav").write_bytes(wav(samples << 8, 4, 24))
    np.testing.assert_array_equal(all_samples(open_source(tmp_path / "a.wav")), samples / 2**23)


@pytest.mark.parametrize("pad", [b"", b"\0", b"x"])
def test_a_chunk_of_odd_size_may_lack_its_pad_byte(tmp_path, pad):
    content = wav(noise(1), before=b"note" + struct.pack("<I", 3) + b"abc" + pad)
    (tmp_path / "a.wav").write_bytes(content)
    np.testing.assert_array_equal(all_samples(open_source(tmp_path / "a.wav")), noise(1))
