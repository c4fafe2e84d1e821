import shutil

from stream_app.model.reloading import ModelFile
from stream_app.model.store import load_model, save_model


def test_a_model_changes_only_on_request_and_only_for_a_sound_one(
    cricket_model_path, cricket_model, sensor_model_path, tmp_path, caplog
):
    path = shutil.copy(cricket_model_path, tmp_path / "model")
    file = ModelFile(path, load_model)
    assert not file.refresh()
    assert not caplog.messages

    path.write_bytes(sensor_model_path.read_bytes()[:1000])
    assert not file.refresh()
    assert not file.refresh()
    (said_once,) = caplog.messages
    assert "SIGHUP" in said_once

    file.request()
    assert not file.refresh()
    assert "refused" in file.problem
    assert file.model.hash == cricket_model.hash

    shutil.copy(sensor_model_path, path)
    file.request()
    assert not file.refresh()
    assert "for sensors" in file.problem

    save_model(newer := cricket_model.with_thresholds({}, 0.4321), path)
    file.request()
    assert file.refresh()
    assert newer.hash != cricket_model.hash
    assert (file.model.hash, file.problem) == (newer.hash, None)
