"""Dividing recordings into tasks, and tasks among processes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from stream_app.batch.orders import Judge
from stream_app.batch.tasks import Task
from stream_app.engine.replay import plan_parts
from stream_app.errors import InputError
from stream_app.recordings.audio import AudioFile
from stream_app.recordings.options import ReadOptions
from stream_app.recordings.sources import is_audio, open_source

# Work is weighed in bytes of WAV. These say roughly how much more a byte of each format takes.
COSTS = {".flac": 3, ".csv": 4, ".tsv": 4, ".txt": 4}
COSTS |= dict.fromkeys((".mp3", ".m4a", ".aac", ".ogg", ".oga", ".opus"), 20)
WEIGHT_OF_OPENING = 2**18
WEIGHT_PER_PROCESS = 2**24
WEIGHT_OF_BATCH = 2**23


def weigh(path: Path, size: int) -> int:
    return WEIGHT_OF_OPENING + size * COSTS.get(path.suffix.lower(), 1)


def count_processes(weight: float, jobs: int | None) -> int:
    """At most `jobs`, by default one for each core, and no more than the work repays."""
    return max(1, min(jobs or os.process_cpu_count() or 1, int(weight // WEIGHT_PER_PROCESS)))


def split(model: Judge, task: Task, options: ReadOptions) -> list[Task]:
    """The parts of a long recording that can be read from anywhere; otherwise the task itself."""
    if task.weight > WEIGHT_PER_PROCESS and is_audio(task.path) and options.channel != "each":
        with suppress(InputError):  # the task will meet it again, and report it
            source = open_source(task.path, options)
            if isinstance(source, AudioFile) and source.seekable:
                parts = plan_parts(model.extractor, source)
                weight = task.weight / len(parts)
                return [
                    Task(task.recording, task.path, weight, part, number, len(parts))
                    for number, part in enumerate(parts)
                ]
    return [task]


def in_batches(tasks: Iterable[Task]) -> Iterator[list[Task]]:
    """Short recordings travel together, so that a process seldom waits for its next."""
    batch: list[Task] = []
    weight = 0.0
    for task in tasks:
        if batch and weight + task.weight > WEIGHT_OF_BATCH:
            yield batch
            batch, weight = [], 0.0
        batch.append(task)
        weight += task.weight
    if batch:
        yield batch
