"""The long fault run on Apache Kafka: `make soak`. It exits with 1 unless every result is right."""

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.support.faults import CHANGES, FAULTS, Rig
from tests.support.models import save_cricket_model

MOST_WORKERS = 3


def schedule(rig: Rig, seed: int):
    """Every kind of fault in turn, in a new order each round."""
    shuffler = random.Random(seed)
    while True:
        for fault in shuffler.sample(FAULTS + CHANGES, len(FAULTS + CHANGES)):
            is_full = fault == "add_worker" and len(rig.workers) >= MOST_WORKERS
            yield "remove_worker" if is_full else fault


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="a sound model; by default a synthetic one")
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--results", type=int, default=100_000)
    parser.add_argument("--brokers", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    began, memory_mb = time.monotonic(), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model_path = options.model or save_cricket_model(folder / "crickets.stridula")
        load = {"n_streams": 60, "speed": 150, "n_brokers": options.brokers}
        with Rig(model_path, folder, options.seed, **load) as rig:
            rig.inflict("add_worker")
            first_worker = psutil.Process(rig.workers[0].process.pid)
            for fault in schedule(rig, options.seed):
                rig.inflict(fault)
                memory_mb.append(round(first_worker.memory_info().rss / 1e6))
                done, sent = rig.faults.total(), rig.n_expected
                print(f"{done:3} {fault:14} {sent:7,} due, {memory_mb[-1]} MB", file=sys.stderr)
                if done >= options.faults and sent >= 1.2 * options.results:  # some are detections
                    break
            counts, examples = rig.verdict()
    print(f"{rig.faults.total()} faults in {time.monotonic() - began:.0f} s: {dict(rig.faults)}")
    print(", ".join(f"{count:,} {name}" for name, count in counts.items()))
    third = max(1, len(memory_mb) // 3)
    peaks = [
        max(part, default=0)
        for part in (memory_mb[:third], memory_mb[third:-third], memory_mb[-third:])
    ]
    print(f"Peak MB of the worker that was never killed, in each third of the run: {peaks}")
    if examples or counts["misread"] or counts["results"] < options.results:
        sys.exit("\n".join(examples) or "a reader erred, or there were too few results")


if __name__ == "__main__":
    main()
