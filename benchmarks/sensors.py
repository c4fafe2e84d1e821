"""Sensor figures: python -m benchmarks.sensors [alarms] [faults] [shapes].

`shapes` installs aeon into a temporary environment, unless AEON_PYTHON names a Python that has it.
"""

import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np

from benchmarks import minirocket
from benchmarks.support import show
from stream_app.api import Engine, Example, Readings, Span, train
from tests.support.pump import experiments, learned_from_start, scores


def alarms():
    """SKAB's protocol. Each row takes the verdict of the last result that was complete by then."""
    f1, false_alarms = scores()
    show("pump, learned from each file's start: F1", f"{f1:.3f}", ">= 0.86")
    show("  false alarms", f"{false_alarms:.1%}", "<= 7%")
    _show_delays([_delays(learned_from_start(run), run, marked) for run, marked in experiments()])


def faults():
    """With examples of the fault too: every other valve experiment is learned, the rest tried."""
    valves = [pair for pair in experiments() if pair[0].stream.startswith("valve")]
    examples = []
    for readings, anomaly in valves[::2]:
        first, last = readings.times[anomaly][[0, -1]] - readings.times[0]
        spans = Span("normal", 0, first), Span("fault", first, last)
        examples.append(Example(readings.stream, readings, spans, readings.stream))
    model = train(examples)
    print("pump, valve faults learned from other experiments")
    _show_delays([_delays(model, *pair) for pair in valves[1::2]])


def _delays(model, readings, anomaly):
    """Seconds from the marked onset until the first result of trouble ends, until it leaves the
    engine, which waits for late readings, and until a detection does."""
    engine, found = Engine(model, None), np.full(3, np.inf)
    onset, last = np.flatnonzero(anomaly)[[0, -1]]
    onset_s = readings.times[onset]
    for row in range(onset - 100, last):
        times, values = readings.times[row : row + 1], readings.values[row : row + 1]
        engine.push(Readings(stream="pump", times=times, values=values, names=readings.names))
        results, detections = (
            [
                record.end_s
                for record in records
                if record.label != "normal" and record.end_s > onset_s
            ]
            for records in engine.drain()
        )
        if results:
            found[:2] = np.minimum(found[:2], [results[0], times[0]])
        if detections:
            found[2] = times[0]
            break
    return found - onset_s


def _show_delays(delays):
    names = "result's end", "result given out", "detection given out"
    for name, seconds in zip(names, np.transpose(delays), strict=True):
        seen = seconds[np.isfinite(seconds)]
        figure = f"{np.median(seconds):.0f} s ({seen.min():.0f} to {seen.max():.0f})"
        show(f"  onset to first {name}, median", figure, f"{len(seen)} of {len(seconds)} found")


def shapes():
    from stream_app.training.series_classifier import SeriesClassifier

    rows = []
    for name, theirs in _minirockets().items():
        cases, truth = [np.array(case) for case in theirs["test"][0]], theirs["test"][1]
        if len({case.shape for case in cases}) == 1:
            cases = np.array(cases)
        classifier = SeriesClassifier().fit(*theirs["train"])
        seconds = minirocket.seconds_to_predict(classifier, cases)
        rows.append(
            (classifier.score(cases, truth), seconds, theirs["accuracy"], theirs["seconds"])
        )
        _show_beside(name, *rows[-1])
    _show_beside("mean accuracy, and total time", *np.mean(rows, axis=0))


def _show_beside(name, accuracy, seconds, their_accuracy, their_seconds):
    speed = their_seconds / seconds
    show(name, f"{accuracy:.1%}", f"MiniRocket {their_accuracy:.1%}; {speed:.1f} × its speed")


def _minirockets():
    with tempfile.TemporaryDirectory() as folder:
        python, figures = os.environ.get("AEON_PYTHON"), Path(folder, "figures.json")
        if not python:
            venv.create(folder, with_pip=True)
            python = Path(folder, "bin", "python")
            subprocess.run([python, "-m", "pip", "install", "--quiet", "aeon"], check=True)
        subprocess.run([python, "-P", minirocket.__file__, figures], check=True)
        return json.loads(figures.read_text())


if __name__ == "__main__":
    for part in (alarms, faults, shapes):
        if not sys.argv[1:] or part.__name__ in sys.argv[1:]:
            part()
