"""Doing tasks in other processes, which report as they go.

Unlike the standard pools, this one survives a task that kills its process, and its processes end
by themselves when their parent is killed.
"""

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

type Work[Task] = Callable[[Task, Callable[[Any], None]], None]
TASK_DONE = None


def _may_fork() -> bool:
    """Forking saves a process its imports, but is safe only while ours has one thread."""
    return len(list(Path("/proc/self/task").glob("*"))) == 1


class _Process[Task]:
    def __init__(self, work: Work[Task], siblings: list[Connection]) -> None:
        self.pending: deque[Task] = deque()
        self.pipe, theirs = multiprocessing.Pipe()
        forks = _may_fork()
        context: Any = multiprocessing.get_context("fork" if forks else "spawn")
        inherited = [self.pipe, *siblings] if forks else []  # our ends of the pipes, to close
        self._process = context.Process(target=_serve, args=(work, theirs, inherited), daemon=True)
        self._process.start()
        theirs.close()

    def give(self, batch: list[Task]) -> None:
        self.pending.extend(batch)
        with suppress(ConnectionError):  # its death shows when the pipe is next read
            self.pipe.send(batch)

    def stop(self) -> None:
        self.pipe.close()
        self._process.kill()
        self._process.join()


def _serve[Task](work: Work[Task], pipe: Connection, inherited: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for other in inherited:
        other.close()
    with suppress(EOFError, ConnectionError):
        while True:
            for task in pipe.recv():
                work(task, pipe.send)
                pipe.send(TASK_DONE)


def run_in_processes[Task](
    work: Work[Task],
    batches: Iterator[list[Task]],
    count: int,
    receive: Callable[[Any], None],
    crashed: Callable[[Task], None],
) -> None:
    """Call `work(task, send)` for every task; what it sends is passed to `receive` here."""
    busy: dict[Any, _Process[Task]] = {}

    def start(batch: list[Task] | None) -> None:
        if batch:
            process = _Process(work, list(busy))
            busy[process.pipe] = process
            process.give(batch)

    def attend(process: _Process[Task]) -> None:
        try:
            message = process.pipe.recv()
        except EOFError, OSError:
            busy.pop(process.pipe).stop()
            crashed(process.pending.popleft())
            return start(list(process.pending) or next(batches, None))
        if message is not TASK_DONE:
            return receive(message)
        process.pending.popleft()
        if not process.pending:
            batch = next(batches, None)
            return process.give(batch) if batch else busy.pop(process.pipe).stop()
        return None

    try:
        for _ in range(count):
            start(next(batches, None))
        while busy:
            for pipe in wait(list(busy)):
                attend(busy[pipe])
    finally:
        for process in busy.values():
            process.stop()
