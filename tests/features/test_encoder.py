import re
import sys

import numpy as np
import pytest

from features.audio.encoder import ENCODER, PLACE_VARIABLE, Encoder, EncoderError, _network
from features.audio.extractor import FINEST_MOMENTS, AudioExtractor
from stream_app.engine.engine import Engine
from stream_app.engine.replay import replay
from stream_app.errors import StridulaError
from stream_app.model.inputs import Chunk, Sound
from stream_app.model.store import load_model, save_model
from stream_app.synthetic import SPECIES, cricket_song
from stream_app.training.learn import Settings, train
from tests.support.encoders import LENGTH, RATE, embedding, write_onnx, write_tflite
from tests.support.models import cricket_examples, sensor_examples


@pytest.fixture(autouse=True)
def as_in_a_new_process():
    _network.cache_clear()


@pytest.mark.parametrize("write", [write_onnx, write_tflite])
@pytest.mark.parametrize("window_s", [1.0, 3.0])
def test_a_row_is_the_embedding_of_its_own_window(tmp_path, write, window_s):
    encoder = Encoder.of_file(write(tmp_path / "network"), RATE)
    extractor = AudioExtractor.design(RATE, window_s, FINEST_MOMENTS).with_encoder(encoder)
    song = cricket_song(SPECIES[0], 6, RATE, 0)
    rows = extractor.describe([extractor.stretch_of(song, RATE)]).views[ENCODER].values
    second = song[extractor.window_start(1, RATE) : extractor.window_stop(1, RATE)]
    filled = np.resize(second - second.mean(), max(len(second), LENGTH))
    np.testing.assert_allclose(rows[1, 0], embedding(filled), atol=1e-3)


def test_the_rate_is_known_by_the_input_or_asked_for(tmp_path):
    assert Encoder.of_file(write_onnx(tmp_path / "a.onnx", length=160_000)).rate == 32_000
    assert Encoder.of_file(write_onnx(tmp_path / "b.onnx", length="any"), 8000).rate == 8000
    with pytest.raises(EncoderError, match=r"c\.onnx.*--encoder-rate"):
        Encoder.of_file(write_onnx(tmp_path / "c.onnx"))


def test_a_file_that_is_no_network_is_named(tmp_path):
    path = write_onnx(tmp_path / "a.onnx")
    path.write_bytes(path.read_bytes()[:99])
    with pytest.raises(EncoderError, match=r"a\.onnx: is not a TFLite or ONNX file"):
        Encoder.of_file(path, RATE)


@pytest.mark.parametrize(
    ("version", "remedy"),
    [((3, 14, 0), r"installed; pip install 'stridula\[tflite\]'"), ((3, 15, 0), r"Python 3\.14")],
)
def test_a_missing_runtime_says_how_to_get_it(tmp_path, monkeypatch, version, remedy):
    (path := tmp_path / "a.tflite").write_bytes(b"\0\0\0\0TFL3")
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    with monkeypatch.context() as patch, pytest.raises(EncoderError, match=remedy):
        patch.setattr(sys, "version_info", version)
        Encoder.of_file(path)


def test_sensors_have_no_encoder(tmp_path):
    settings = Settings(encoder=write_onnx(tmp_path / "a.onnx"), encoder_rate=RATE)
    with pytest.raises(StridulaError, match="sensor tables"):
        train(sensor_examples(), settings=settings)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = write_onnx(tmp_path_factory.mktemp("encoder") / "tiny.onnx")
    settings = Settings(encoder=path, encoder_rate=RATE)
    return train(cricket_examples(SPECIES[:2], 3), settings=settings), path


def test_the_encoder_is_weighed_and_streams_equal_replay(trained):
    model, _ = trained
    song = cricket_song(SPECIES[1], 5, 22_050, 9)
    whole = list(replay(model, Sound(song, 22_050), "a"))
    engine, streamed = Engine(model, None), []
    for offset in range(0, len(song), 7001):
        piece, end = song[offset : offset + 7001], offset + 7001 >= len(song)
        engine.push(Chunk(stream="a", samples=piece, rate=22_050, offset=offset, end=end))
        streamed += engine.drain()[0]
    assert model.shares[ENCODER] > 0.05
    assert {result.label for result in whole} == {SPECIES[1]}
    assert streamed == whole


def test_a_model_takes_only_its_own_encoder(trained, tmp_path, monkeypatch):
    model, path = trained
    save_model(model, stored := tmp_path / "model")
    moved = path.move(tmp_path / "moved.onnx")
    try:
        with pytest.raises(StridulaError, match=f"cannot read the encoder {re.escape(str(path))}"):
            load_model(stored)
        write_onnx(path, seed=1)
        with pytest.raises(StridulaError, match=r"tiny\.onnx is not the encoder that the model"):
            load_model(stored)
        monkeypatch.setenv(PLACE_VARIABLE, str(moved))
        assert load_model(stored).hash == model.hash
    finally:
        moved.move(path)
