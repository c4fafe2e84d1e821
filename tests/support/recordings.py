"""Synthetic audio files, sound and damaged."""

import struct

import av
import numpy as np
import soundfile


def noise(seconds, rate=8000, channels=1, seed=0):
    """int16 samples, shaped (frames, channels)."""
    shape = (round(seconds * rate), channels)
    return np.random.default_rng(seed).integers(-9000, 9000, shape, dtype=np.int16)


def write_audio(path, samples=None, rate=8000, **options):
    """Write a file in the format that its name implies."""
    samples = noise(1, rate) if samples is None else samples
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() in (".mp3", ".m4a"):
        _encode(path, samples, rate)
    else:
        with path.open("wb") as file:
            options.setdefault("format", path.suffix[1:].upper())
            soundfile.write(file, samples, rate, **options)
    return path


def _encode(path, samples, rate):
    layout = "mono" if samples.ndim == 1 or samples.shape[1] == 1 else "stereo"
    kind = "s16" if samples.dtype == np.int16 else "flt"
    with av.open(str(path), "w") as container:
        codec = "mp3" if path.suffix.lower() == ".mp3" else "aac"
        stream = container.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), kind, layout)
        frame.rate = rate
        container.mux([*stream.encode(frame), *stream.encode(None)])


def append_chunk(path, name, content):
    """Add a chunk to the end of a WAV file."""
    body = path.read_bytes()[8:] + struct.pack("<4sI", name, len(content)) + content
    body += b"\0" * (len(content) % 2)
    path.write_bytes(struct.pack("<4sI", b"RIFF", len(body)) + body)


def claim_data_size(path, size):
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(b"data") + 4, size)
    path.write_bytes(content)


def all_samples(source, first=0, stop=None):
    return np.concatenate(list(source.blocks(first, stop)))
