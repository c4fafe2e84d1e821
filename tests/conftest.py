from contextlib import closing

import pytest
from threadpoolctl import threadpool_limits

from stream_app.history.data_folder import History
from stream_app.model.store import load_model
from stream_app.training.learn import train
from tests.support.models import save_cricket_model, save_sensor_model, singing

pytest_plugins = ["tests.support.kafka_fixtures"]
threadpool_limits(1)  # two test processes already fill a small machine


@pytest.fixture
def history(tmp_path):
    with closing(History(tmp_path / "data", clip_limit_bytes=10**9)) as opened:
        yield opened


@pytest.fixture(scope="session")
def cricket_model_path(tmp_path_factory):
    return save_cricket_model(tmp_path_factory.mktemp("models") / "crickets.stridula")


@pytest.fixture(scope="session")
def sensor_model_path(tmp_path_factory):
    return save_sensor_model(tmp_path_factory.mktemp("models") / "movements.stridula")


@pytest.fixture(scope="session")
def cricket_model(cricket_model_path):
    return load_model(cricket_model_path)


@pytest.fixture(scope="session")
def sensor_model(sensor_model_path):
    return load_model(sensor_model_path)


@pytest.fixture(scope="session")
def note_model():
    return train([singing(seed) for seed in range(4)])
