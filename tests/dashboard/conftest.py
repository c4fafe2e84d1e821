from contextlib import closing

import pytest

from stream_app.dashboard.history import History
from stream_app.dashboard.server import open_page
from tests.support.field import Client, Field


@pytest.fixture
def history(tmp_path):
    with closing(History(tmp_path / "data", clip_limit_bytes=10**9)) as opened:
        yield opened


@pytest.fixture
def field(connection):
    return Field(connection)


@pytest.fixture
def client(connection, field, tmp_path):
    """A running page, with its data in `tmp_path / "data"`."""
    with open_page(connection, tmp_path / "data") as address:
        yield Client(address)
