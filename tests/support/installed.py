"""`make wheel`: install the wheel afresh, and run its demo and page outside the checkout.

A REQUIREMENT, such as a git URL, is installed instead, at the newest versions that the ranges
allow: `make wheel ARGS="[REQUIREMENT] [--python PYTHON]"`.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.request import urlopen

from tests.support.environment import ROOT


def install(folder, requirement, python):
    wanted = [requirement]
    if requirement is None:
        subprocess.run(
            [sys.executable, "-m", "build", "--outdir", folder, ROOT],
            check=True,
            capture_output=True,
        )
        wanted = [*folder.glob("*.whl"), "--constraint", ROOT / "constraints.txt"]
    subprocess.run([python, "-m", "venv", folder / "venv"], check=True)
    subprocess.run([folder / "venv/bin/pip", "install", "--quiet", *wanted], check=True)


def use(folder):
    command = [folder / "venv/bin/stridula", "demo", "--headless", "--seconds", "5", "--port", "0"]
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    page = ""
    with subprocess.Popen(command, cwd=folder, env=environment, **options) as demo:
        for line in demo.stdout:
            last = line
            if not page and (address := re.search(r"http://127\.0\.0\.1:\d+/?", line)):
                page = urlopen(address[0], timeout=30).read().decode()
                script = re.search(r'<script[^>]* src="/?([^"]+)"', page)[1]
                assert urlopen(f"{address[0].rstrip('/')}/{script}", timeout=30).read()
    assert demo.returncode == 0, last
    assert "Stridula" in page
    assert list(folder.glob("venv/lib/*/site-packages/stream_app/evaluation/report.html"))
    print("The installed package ran its demo and served its page:", last.strip())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("requirement", nargs="?")
    parser.add_argument("--python", default=sys.executable)
    with tempfile.TemporaryDirectory() as name:
        install(Path(name), **vars(parser.parse_args()))
        use(Path(name))
