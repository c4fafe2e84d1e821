"""Measuring whole processes."""

import os
import subprocess
import sys
from dataclasses import dataclass
from statistics import median

from benchmarks.support import data_set
from tests.support.environment import STRIDULA

# A child's peak memory starts at its parent's, so a small process stands in between.
MEASURE = """
import os, subprocess, sys, time
if sys.argv[1] == "one" and hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
began = time.perf_counter()
child = subprocess.Popen(sys.argv[2:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
print(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_utime, megabytes)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    """`user_s` is the CPU time outside the kernel; `peak_mb` is that of the largest process."""

    wall_s: float
    cpu_s: float
    user_s: float
    peak_mb: float

    def __str__(self):
        return f"{self.wall_s:.2f} s wall, {self.cpu_s:.2f} s CPU, {self.peak_mb:.0f} MB"


def run_measured(command, *, one_core=False, repeats=1):
    """The median of `repeats` runs."""
    return run_in_turns([command], one_core=one_core, repeats=repeats)[0]


def run_in_turns(commands, *, one_core=False, repeats=1):
    """Each command's median. They take turns, so that a busy spell slows them alike."""
    rounds = [[_figures(command, one_core) for command in commands] for _ in range(repeats)]
    return [Cost(*map(median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]


def _figures(command, one_core):
    # An installed package has its bytecode, so this checkout must be allowed to keep its own.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    arguments = [sys.executable, "-c", MEASURE, "one" if one_core else "all", *map(str, command)]
    run = subprocess.run(arguments, capture_output=True, text=True, env=environment)
    if run.returncode:
        sys.exit(run.stderr)
    return list(map(float, run.stdout.split()))


def insect_model(folder):
    """The default model of 32 species."""
    model = folder / "insects.stridula"
    run_measured([*STRIDULA, "train", data_set("insects"), "-o", model])
    return model
