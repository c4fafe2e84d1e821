"""The rank methods and `stridula combine` on 1,365 classes × 5,000 inputs × 4 classifiers."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from stream_app.fusion.ranking import find_redundancy
from stream_app.fusion.registry import RANK_COMBINERS, REDUCTIONS
from stream_app.recordings.tables import write_csv
from tests.support.environment import STRIDULA
from tests.support.profiles import noisy_held_out

N_INPUTS, N_CLASSES = 5_000, 1_365
SKILLS = (3.5, 3.5, 2.8, 2.2)


def timed(title, function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    print(f"{title:44}{time.perf_counter() - start:6.2f} s", flush=True)
    return result


def write_inputs(held_out, folder):
    """The same outputs in three forms, as arguments for the command."""
    np.savez(folder / "all.npz", scores=held_out.profiles, labels=held_out.labels)
    forms = {"NPZ scores": [folder / "all.npz"], "CSV top-10 lists": [], "CSV scores": []}
    for index, scores in enumerate(held_out.profiles.transpose(1, 0, 2)):
        tables = {
            "CSV top-10 lists": ([f"top{n + 1}" for n in range(10)], np.argsort(-scores)[:, :10]),
            "CSV scores": (range(N_CLASSES), scores.round(6)),
        }
        for form, (header, cells) in tables.items():
            forms[form].append(folder / f"{form} {index}.csv")
            with forms[form][-1].open("w") as file:
                rows = zip(held_out.labels, cells.tolist(), strict=True)
                write_csv(file, [["label", *header], *([label, *row] for label, row in rows)])
    return forms


def main():
    print(
        f"Synthetic scores: {N_CLASSES:,} classes, {N_INPUTS:,} inputs, {len(SKILLS)} classifiers"
    )
    held_out = noisy_held_out(N_INPUTS, SKILLS, N_CLASSES)
    with threadpool_limits(1):
        for name, method in (RANK_COMBINERS | REDUCTIONS).items():
            fitted = timed(f"{name}: fit", method.fit, held_out)
            timed(f"{name}: fuse", fitted.fuse, held_out.profiles)
        timed("all redundancy tests", find_redundancy, held_out)
    with tempfile.TemporaryDirectory() as scratch:
        stored = Path(scratch, "fitted")
        for form, files in write_inputs(held_out, Path(scratch)).items():
            for action, *rest in (
                ["fit", *files, "-o", stored],
                ["apply", stored, *files, "--top", "10"],
                ["compare", *files],
            ):
                command = [*STRIDULA, "combine", action, *rest]
                title = f"combine {action}, {form}"
                timed(title, subprocess.run, command, check=True, capture_output=True)


if __name__ == "__main__":
    main()
