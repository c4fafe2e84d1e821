"""The synthetic data behind the files in `stored/`, and the script that wrote them.

Run by a release, with only that release on its path, it stores small models and combiners in that
release's format, and what they gave: `python stored_cases.py FOLDER`. Change none of the data.
"""

import csv
import json
import sys
from pathlib import Path

import msgspec
import numpy as np
from click.testing import CliRunner

from stream_app.api import Example, Readings, Sound, Span, classify, load_model, save_model, train
from stream_app.cli.combine import combine

RATE = 8000
SONGS = {"slow": (2000, 12), "quick": (3000, 30)}  # carrier and pulses, in hertz
NOTES = {"rising": (1000, 2500), "falling": (3000, 1500)}
SWINGS = {"walk": 1.5, "run": 3.0}


def song(names, seed, seconds=1):
    random, times = np.random.default_rng(seed), np.arange(seconds * RATE) / RATE
    parts = []
    for name in names:
        carrier, pulses = np.array(SONGS.get(name, (0, 0))) * random.uniform(0.95, 1.05)
        sound = np.sin(2 * np.pi * carrier * times) * np.sin(np.pi * pulses * times) ** 4
        parts.append(0.3 * sound + random.normal(0, 0.01, len(times)))
    return Sound(np.concatenate(parts).astype(np.float32), RATE)


def notes(seed, repeats=1):
    random, spans = np.random.default_rng(seed), []
    samples = random.normal(0, 0.005, repeats * RATE)
    for place, name in enumerate([*NOTES] * repeats):
        first, length = round((0.2 + 0.4 * place) * RATE), round(0.15 * RATE)
        hertz = np.linspace(*NOTES[name], length) * random.uniform(0.95, 1.05)
        note = np.sin(2 * np.pi * hertz.cumsum() / RATE) * np.hanning(length) ** 0.3
        samples[first : first + length] += 0.3 * note
        spans.append(Span(name, first / RATE, (first + length) / RATE))
    return Sound(samples.astype(np.float32), RATE), tuple(spans)


def swings(names, seed, seconds=6):
    random, times = np.random.default_rng(seed), np.arange(seconds * 20) / 20
    hertz = [SWINGS.get(name, 0) * random.uniform(0.95, 1.05) for name in names]
    values = np.concatenate([each * np.sin(2 * np.pi * each * times) for each in hertz])
    values = (values + random.normal(0, 0.3, len(values)))[:, None]
    return Readings(stream="s", times=np.arange(len(values)) / 20, values=values, names=("x",))


def clips(make, names):
    return [
        Example(f"{name} {seed}", make([name], seed), (Span(name),), f"{name} {seed}")
        for name in names
        for seed in range(2)
    ]


EXAMPLES = {
    "song": lambda: clips(song, SONGS),
    "notes": lambda: [Example("notes", *notes(0), "notes")],
    "sensors": lambda: clips(swings, SWINGS),
}
INPUTS = {
    "song": song(["slow", "hiss", "quick"], 9, seconds=3),
    "notes": notes(9, repeats=2)[0],
    "sensors": swings(["walk", "rest", "run"], 9, seconds=10),
}
MODELS = {
    "song": {},
    "notes": {},
    "sensors": {},
    "sensors-keller": {"classifier": "keller-knn", "fusion": "dynamic", "integration": "product"},
    "sensors-polynomial": {"classifier": "polynomial", "fusion": "naive-bayes", "span": 4},
    "sensors-bagging": {"classifier": "fuzzy-bagging", "fusion": "ahp", "integration": "vote"},
}


def decisions(name, model):
    source = INPUTS[name.partition("-")[0]]
    found = {per: list(classify(model, source, per)) for per in ("window", "event", "file")}
    stricter = model.with_thresholds({model.classes[0]: 0.9}, 0.5)
    return msgspec.to_builtins(found) | {"hashes": [model.hash, stricter.hash]}


def score_files(folder, seed, inputs):
    """Three classifiers' scores for four classes."""
    random, paths = np.random.default_rng(seed), []
    labels = np.arange(inputs) % 4
    for name in "abc":
        scores = np.exp(1.5 * np.eye(4)[labels] + random.normal(size=(inputs, 4)))
        scores /= scores.sum(axis=1, keepdims=True)
        paths.append(str(folder / f"{name}.csv"))
        with Path(paths[-1]).open("w", newline="") as file:
            rows = [[n, "wxyz"[labels[n]], *scores[n].round(4)] for n in range(inputs)]
            csv.writer(file).writerows([["id", "label", *"wxyz"], *rows])
    return paths


def run_combine(*arguments):
    result = CliRunner().invoke(combine, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def combined(path, scratch):
    table = run_combine("apply", path, *score_files(scratch, 9, 4), "--scores")
    return [[float(cell) for cell in line.split(",")] for line in table.splitlines()[1:]]


def write(folder):
    from tempfile import TemporaryDirectory

    from stream_app.fusion.registry import COMBINERS, REDUCTIONS

    gave = {}
    for name, settings in MODELS.items():
        path = folder / f"{name}.stridula"
        save_model(train(EXAMPLES[name.partition("-")[0]](), **settings), path)
        gave[path.name] = decisions(name, load_model(path))
    with TemporaryDirectory() as scratch:
        for method in COMBINERS | REDUCTIONS:
            path = folder / f"{method}.combiner"
            run_combine("fit", *score_files(Path(scratch), 0, 200), "-m", method, "-o", path)
            gave[path.name] = combined(path, Path(scratch))
    lines = (f"{json.dumps(name)}: {json.dumps(results)}" for name, results in gave.items())
    (folder / "results.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
