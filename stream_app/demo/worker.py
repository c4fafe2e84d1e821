"""The real `stridula worker`, as a child process."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection

_STOP_S = 6


@contextmanager
def worker_process(
    model_path: Path, connection: Connection, outlet: str
) -> Iterator[Callable[[], None]]:
    """Run a worker in the group named after the prefix. The yielded call raises if it has died."""
    # The user's own STRIDULA_GROUP or STRIDULA_OUTPUT_PREFIX would lead into production.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("STRIDULA_")}
    for name, value in asdict(connection).items():
        if value is not None:
            environment[f"STRIDULA_{name.upper()}"] = str(value)
    command = [sys.executable, "-P", "-m", "stream_app", "worker", str(model_path)]
    log_path = model_path.with_suffix(".log")
    with log_path.open("wb") as log:
        process = subprocess.Popen(
            [*command, "--group", connection.prefix, "--output-prefix", outlet, "--no-metrics"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the demo, which stops things in order
        )

    def check() -> None:
        if process.poll() is not None:
            last_words = log_path.read_text(errors="replace").strip().rpartition("\n")[2]
            raise StridulaError(
                f"the worker stopped with status {process.returncode}: {last_words}"
            )

    try:
        yield check
    finally:
        try:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_S)
        finally:
            process.kill()
            process.wait()
