"""The public data sets and the yardstick, as the benchmarks use them."""

import csv
import importlib.util
import sys
from dataclasses import replace

import numpy as np

from stream_app.engine.samples import as_float
from stream_app.model.inputs import Sound
from stream_app.recordings.examples import load_examples
from tests.support.environment import SHARED

BASELINE = SHARED / "baseline.py"


def data_set(name):
    folder = SHARED / "data" / name
    if not folder.exists():
        sys.exit(f"The benchmarks need {folder}; docs/accuracy.md says where the data comes from.")
    return folder


def examples(name):
    return load_examples([data_set(name)])


def decoded(name):
    """The examples with their audio in memory, to be altered."""
    return [replace(example, source=_decode(example.source)) for example in examples(name)]


def _decode(audio):
    return Sound(as_float(np.concatenate(list(audio.blocks()))[:, 0]), audio.rate)


def label(example):
    return example.spans[0].label


def folds(examples):
    """For each of the manifest's folds: the examples outside it, and those in it."""
    for fold in sorted({example.fold for example in examples}):
        yield (
            [example for example in examples if example.fold != fold],
            [example for example in examples if example.fold == fold],
        )


def rows(path):
    with path.open(encoding="utf-8", newline="") as text:
        return list(csv.DictReader(text))


def baseline():
    specification = importlib.util.spec_from_file_location("baseline", BASELINE)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def show(name, figure, target=""):
    print(f"{name:68}{figure:>22}   {target}", flush=True)
