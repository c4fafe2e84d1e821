"""Fixtures for tests that need Apache Kafka."""

import uuid

import pytest

from stream_app.kafka.connection import Connection
from tests.support.broker import Broker
from tests.support.environment import program


@pytest.fixture(scope="session")
def kafka_tools():
    program("java")
    program("mvn")


@pytest.fixture(scope="session")
def broker(kafka_tools, tmp_path_factory):
    """A running broker, shared by all tests: do not stop it. Its address is `broker.address`."""
    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture
def connection(broker):
    """The shared broker, under a topic prefix that is this test's alone."""
    return Connection(broker=broker.address, prefix=f"test-{uuid.uuid4().hex[:12]}")
