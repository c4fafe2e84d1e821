import io
import struct

import numpy as np
import pytest
import soundfile

from stream_app.capture.blocks import unbroken
from stream_app.capture.pipe import read_pipe
from stream_app.capture.settings import SourceSettings
from stream_app.errors import InputError
from tests.support.media_servers import RATE, endless_wav, wav_bytes
from tests.support.sending import noise

SOUND = noise(5001, 2)


def runs_in(data, **settings):
    blocks = read_pipe(io.BytesIO(data), SourceSettings(source="-", **settings))
    return [np.concatenate([block.samples for block in run]) for run in unbroken(blocks, 1e9)]


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_wav_gives_what_libsndfile_reads(container, subtype):
    data = wav_bytes(SOUND / 2**15, subtype, container)
    expected, _ = soundfile.read(io.BytesIO(data), dtype="int16" if "16" in subtype else "float32")
    np.testing.assert_array_equal(runs_in(data), [expected])


@pytest.mark.parametrize("size", [0, 400, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_audio_goes_on_whatever_size_the_header_guessed(size):
    np.testing.assert_array_equal(runs_in(endless_wav(SOUND, size)), [SOUND])


def test_audio_goes_on_past_a_header_that_counts_only_the_first_write():
    data = wav_bytes(SOUND[:100]) + SOUND[100:].tobytes()
    np.testing.assert_array_equal(runs_in(data), [SOUND])


def test_joined_files_are_runs_and_their_metadata_is_not_audio():
    body = wav_bytes(SOUND)[8:] + b"guan" + struct.pack("<I", 20) + b"GUANO|Version: 1.0\n\n"
    data = b"RIFF" + struct.pack("<I", len(body)) + body
    np.testing.assert_array_equal(runs_in(data * 2), [SOUND, SOUND])


def test_raw_samples_with_half_a_frame_at_the_end():
    np.testing.assert_array_equal(runs_in(SOUND.tobytes() + b"ab", rate=RATE, channels=2), [SOUND])
    floats = np.linspace(-1, 1, 50, dtype="<f4")[:, None]
    np.testing.assert_array_equal(runs_in(floats.tobytes(), rate=5, encoding="f32le"), [floats])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (SOUND.tobytes(), "give --rate"),
        (wav_bytes(SOUND)[:30], "header is damaged"),
        (b"RIFF" + bytes(10**6), "header is damaged"),
        (wav_bytes(SOUND, "ULAW"), "compressed as ULAW"),
    ],
    ids=["raw", "cut", "zeros", "compressed"],
)
def test_unusable_input_names_the_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        runs_in(data)
