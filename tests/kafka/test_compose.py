"""The commands in docker-compose.yml, run without Docker against the test broker."""

import json
import os
import subprocess
import sys
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import yaml

from stream_app.kafka.topics import Topic
from tests.support.broker import free_port
from tests.support.environment import ROOT
from tests.support.workers import Observer, wait_for

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def test_ports_are_published_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert ports
    assert all(port.startswith("127.0.0.1:") for port in ports)


def test_the_services_work_together(connection, tmp_path):
    page_port = free_port()
    outside = {
        "/src/docker": f"{ROOT}/docker",
        "/sample/": f"{tmp_path}/",
        "kafka:19092": connection.broker,
        "0.0.0.0": "127.0.0.1",
        "9410": str(free_port()),
        "8710": str(page_port),
        "$$": "$",
    }

    def here(text):
        text = "/sample/" if text == "/sample" else str(text)
        # Paths last, as a temporary one may hold any of the rest.
        for inner, outer in reversed(outside.items()):
            text = text.replace(inner, outer)
        return text

    def start(service, command=None):
        command = command or [*service.get("entrypoint", ["stridula"]), *service.get("command", [])]
        env = {name: here(value) for name, value in service.get("environment", {}).items()}
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = os.environ | env | {"STRIDULA_PREFIX": connection.prefix}
        process = stack.enter_context(subprocess.Popen(map(here, command), env=env, cwd=tmp_path))
        stack.callback(process.kill)
        return process

    def page_answers():
        token = (tmp_path / "token").read_text().strip() if (tmp_path / "token").exists() else ""
        address = f"http://127.0.0.1:{page_port}/api/detections.csv"
        request = urllib.request.Request(address, headers={"Authorization": f"Bearer {token}"})
        try:
            return urllib.request.urlopen(request).status == 200
        except OSError:
            return False

    with ExitStack() as stack:
        assert start(SERVICES["sample"]).wait() == 0
        for name in ("worker", "sender", "watch"):
            start(SERVICES[name])
        health_check = SERVICES["worker"]["healthcheck"]["test"][1:]
        wait_for(lambda: start(SERVICES["worker"], health_check).wait() == 0, "a healthy worker")
        wait_for(page_answers, "the page")
        with Observer(connection) as observer:
            wait_for(lambda: any(observer.ends(Topic.MEMBERSHIPS)), "a result")
            assert json.loads(next(observer.output()))["stream"] == "synthetic-meadow"
