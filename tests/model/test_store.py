import pickle

import numpy as np
import pytest

from stream_app.errors import StridulaError
from stream_app.model import envelope as archive
from stream_app.model.inputs import Span
from stream_app.model.store import load_model, save_model


@pytest.mark.parametrize("seed", range(5))
def test_any_damage_is_noticed(cricket_model_path, tmp_path, seed):
    content = bytearray(cricket_model_path.read_bytes())
    place = np.random.default_rng(seed).integers(9, len(content))
    content[place] ^= 1
    for damaged in (content, content[:place]):
        (tmp_path / "model").write_bytes(damaged)
        with pytest.raises(StridulaError, match="is damaged"):
            load_model(tmp_path / "model")


def test_other_files_are_named_for_what_they_are(tmp_path):
    path = tmp_path / "model"
    with pytest.raises(StridulaError, match="No such file"):
        load_model(path)
    path.write_bytes(pickle.dumps([1]))
    with pytest.raises(StridulaError, match="not a Stridula model"):
        load_model(path)
    archive.write_archive(path, "combiner", ())
    with pytest.raises(StridulaError, match="holds a combiner"):
        load_model(path)
    archive.write_archive(path, "model", Span("not a part of any model"))
    with pytest.raises(StridulaError, match="is damaged"):
        load_model(path)


def test_a_newer_format_asks_for_an_upgrade(sensor_model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", 2)
        save_model(sensor_model, tmp_path / "model")
    with pytest.raises(StridulaError, match="format 2, newer"):
        load_model(tmp_path / "model")
