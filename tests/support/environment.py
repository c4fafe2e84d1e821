"""Things that tests need from outside the repository."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("STRIDULA_SHARED", ROOT.parent / "shared"))
STRIDULA = [sys.executable, "-m", "stream_app"]


def shared_data(name):
    """A public data set, which is not part of the repository; skips the test without it."""
    folder = SHARED / "data" / name
    if not folder.exists():
        pytest.skip(f"the data set {name} is not in {SHARED / 'data'}")
    return folder


def program(name):
    """The path of a program. Without it the test is skipped, or in CI fails."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def run_stridula(*arguments, **options):
    """Run the command as a user would, capturing its output."""
    command = [*STRIDULA, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)
