"""Accuracy of the default model, trained anew for each of the manifests' folds."""

import ast
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import soxr

from benchmarks import support
from benchmarks.support import folds, label, show
from stream_app.engine.replay import replay, summarise, tally
from stream_app.evaluation import metrics
from stream_app.evaluation.events import EventScore, detected_events, labelled_events, score_events
from stream_app.model.inputs import Sound
from stream_app.training.learn import Settings, train
from tests.support.environment import SHARED

RATE = 44_100


def verdict(model, sound):
    return summarise(model, tally(model, sound), "", None)


def right(model, examples, alter=lambda sound: sound):
    return [verdict(model, alter(example.source)).top == label(example) for example in examples]


def resampled(rate):
    return lambda sound: Sound(soxr.resample(sound.samples, sound.rate, rate), rate)


def quieter(sound):
    return Sound(np.rint(sound.samples * 32768 * 10**-1.5).astype(np.int16), sound.rate)


def mixed(sound, other, decibels):
    added = np.resize(other.samples, sound.frames)
    gain = sound.samples.std() / added.std() * 10 ** (-decibels / 20)
    return Sound(sound.samples + added * np.float32(gain), sound.rate)


def hour_without_insects(rain, surf, random):
    """Twelve minutes each. Rain and surf are real clips, repeated; the rest is synthetic."""
    length = 12 * 60 * RATE
    for clips in (rain, surf):
        yield Sound(np.resize(np.concatenate([clip.samples for clip in clips]), length), RATE)
    times = np.arange(RATE) / RATE
    mains = sum(np.sin(2 * np.pi * 50 * k * times) / k for k in range(1, 8)).astype(np.float32)
    white = random.standard_normal(length, np.float32)
    yield Sound(0.1 * np.resize(mains, length) + 1e-4 * white, RATE)
    yield Sound(0.1 * white, RATE)
    yield Sound(np.zeros(length, np.int16), RATE)


def insects():
    examples, everyday = support.decoded("insects"), support.decoded("esc10")
    rain, surf = (
        [e.source for e in everyday if label(e) == kind] for kind in ("Rain", "Sea waves")
    )
    weather, random = rain + surf, np.random.default_rng(0)
    changes = {
        "under rain or surf at 10 dB SNR": lambda s: mixed(s, weather[random.integers(64)], 10),
        "at -30 dB, in 16 bits": quieter,
        "resampled to 48 kHz": resampled(48_000),
        "resampled to 96 kHz": resampled(96_000),
        "at 32 kHz": resampled(32_000),
        "at 22.05 kHz": resampled(22_050),
    }
    found, false_alarms = defaultdict(list), []
    for training, test in folds(examples):
        model = train(training)
        for name, alter in changes.items():
            found[name] += right(model, test, alter)
        for example in test:
            result, events = verdict(model, example.source), detected_events(model, example)
            found["right"].append(result.top == label(example))
            found["confidence"].append(result.confidence)
            found["named"].append(result.label != "unknown")
            found["detected"].append(label(example) in {event.label for event in events})
            other = random.choice([e for e in test if label(e) != label(example)])
            present = verdict(model, mixed(example.source, other.source, 0)).present
            found["present"].append(len({label(example), label(other)} & set(present)))
        found["unknown"] += [verdict(model, e.source).label == "unknown" for e in everyday]
        hour = hour_without_insects(rain, surf, random)
        false_alarms.append(sum(len(list(replay(model, part, "", "event"))) for part in hour))

    found = {name: np.array(values) for name, values in found.items()}
    show("insects, per file", f"{found['right'].mean():.1%}", ">= 78%")
    for name in changes:
        show(f"  {name}", f"{found[name].mean():.1%}")
    show("  given a species", f"{found['named'].mean():.1%}", ">= 85%")
    show("  esc10 clips called unknown", f"{found['unknown'].mean():.1%}", ">= 95%")
    show("  files with a correct detection", f"{found['detected'].mean():.1%}", ">= 65%")
    show("  detections in an hour of noise, by fold", str(false_alarms), "<= 1")
    one, both = (found["present"] >= 1).mean(), (found["present"] == 2).mean()
    show("  two species mixed: `present` holds at least one, both", f"{one:.1%}, {both:.1%}")
    judged = found["confidence"], found["right"]
    show("  calibration error", f"{metrics.calibration_error(*judged):.3f}", "<= 0.07")
    show("  AUROC of right against wrong", f"{metrics.ranking_power(*judged):.2f}", ">= 0.8")


def lower_rates():
    examples = support.decoded("insects")
    for rate in (32_000, 22_050):
        slower = [replace(e, source=resampled(rate)(e.source)) for e in examples]
        hits = [hit for training, test in folds(slower) for hit in right(train(training), test)]
        show(f"insects, trained and tested at {rate / 1000:g} kHz", f"{np.mean(hits):.1%}")
    halved, low = sorted(set(map(label, examples)))[::2], resampled(22_050)
    hits = []
    for training, test in folds(examples):
        model = train(
            [replace(e, source=low(e.source)) if label(e) in halved else e for e in training]
        )
        hits += right(model, [e for e in test if label(e) in halved])
        hits += right(model, [e for e in test if label(e) not in halved], low)
    show(
        "insects, half the classes at 22.05 kHz, the other half when tested", f"{np.mean(hits):.1%}"
    )


def few_examples():
    examples, baseline = support.decoded("insects"), support.baseline()
    described = {example.name: baseline.describe(Path(example.name)) for example in examples}
    found = defaultdict(list)
    for seed in range(3):
        random = np.random.default_rng(seed)
        for training, test in folds(examples):
            by_class = defaultdict(list)
            for example in random.permutation(training):
                by_class[label(example)].append(example)
            two = [example for members in by_class.values() for example in members[:2]]
            found["default"] += right(train(two), test)
            found["mean rule"] += right(train(two, settings=Settings(fusion="mean")), test)
            machine = baseline.fit([described[e.name] for e in two], [label(e) for e in two])
            found["baseline"] += [
                baseline.top(machine, described[e.name]) == label(e) for e in test
            ]
    for name, hits in found.items():
        show(f"insects, two recordings a class, three draws: {name}", f"{np.mean(hits):.1%}")


def esc10():
    splits = folds(support.decoded("esc10"))
    hits = [hit for training, test in splits for hit in right(train(training), test)]
    show("esc10, per file", f"{np.mean(hits):.1%}", ">= 94%")


def finch():
    annotated = support.rows(support.data_set("finch") / "annotated_spans.csv")
    scores = []
    for training, test in folds(support.examples("finch")):
        model = train(training)
        for example in test:
            spans = [row for row in annotated if row["path"] == Path(example.name).name]
            detected = [
                event
                for event in detected_events(model, example)
                if any(
                    float(row["start_s"])
                    <= (event.start_s + event.end_s) / 2
                    <= float(row["end_s"])
                    for row in spans
                )
            ]
            scores.append(score_events(detected, labelled_events(example)))
    figures = EventScore.total(scores).figures()
    show("finch notes: event F1", f"{figures['f1']:.3f}", ">= 0.90")
    show("  precision, recall", f"{figures['precision']:.3f}, {figures['recall']:.3f}")


def smartwatch():
    hits = []
    for training, test in folds(support.examples("smartwatch")):
        model = train(training, settings=Settings(span=1))
        assert (model.window_s, model.hop_s) == (2.56, 1.28)
        hits += [result.top == label(e) for e in test for result in replay(model, e.source, "")]
    show("smartwatch, per window, before the T-step", f"{np.mean(hits):.1%}", ">= 87%")


def script(name, *arguments):
    """Run one of the shared folder's scripts, and give what it prints."""
    if not (SHARED / name).exists():
        sys.exit(f"The detection figures need {SHARED / name}; see docs/accuracy.md.")
    command = [sys.executable, SHARED / name, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def scored(title, wanted, *arguments):
    """Through the command line, at default settings, over the manifest's folds."""
    for name, figure in ast.literal_eval(script("score.py", *arguments)).items():
        target = f">= {wanted[name]}" if name in wanted else ""
        show(f"{title}: {name}", f"{figure:.3f}", target)


def manifest(name):
    return support.data_set(name) / "manifest.csv"


def choruses():
    with tempfile.TemporaryDirectory() as folder:
        script("chorus.py", manifest("insects"), folder)
        arguments = Path(folder, "manifest.csv"), "--train", manifest("insects")
        scored("synthetic choruses of insects", {"file_f1": 0.75, "file_map": 0.82}, *arguments)


def nips4b():
    tags = manifest("nips4b")
    scored("nips4b, from tags", {"file_f1": 0.52, "file_map": 0.56}, tags)
    wanted = {"file_f1": 0.58, "file_map": 0.59, "file_auc": 0.925}
    scored("nips4b, from times", wanted, tags, "--train", tags.with_name("timed.csv"))


def calls():
    for name, least in {"piha": 0.65, "donana": 0.72, "bats": 0.8, "finch": 0.98}.items():
        scored(name, {"event_f1": least}, manifest(name))
    scored("piha, half the calls marked", {"event_f1": 0.58}, manifest("piha"), "--marked", "0.5")


def other_sites():
    """Models of all of one set, on recordings that hold none of their classes."""
    model, elsewhere = train(support.examples("piha")), support.examples("nips4b")
    hours = sum(e.source.frames / e.source.rate for e in elsewhere) / 3600
    false = sum(len(detected_events(model, example)) for example in elsewhere)
    show("a piha model on nips4b: false detections an hour", f"{false / hours:.1f}", "<= 6")
    model, elsewhere = train(support.examples("insects")), ["piha", "donana"]
    labels = [verdict(model, e.source).label for name in elsewhere for e in support.examples(name)]
    share = labels.count("unknown") / len(labels)
    show("an insects model on piha and donana: files called unknown", f"{share:.1%}", ">= 95%")


PARTS = (
    *(insects, lower_rates, few_examples, esc10, finch, smartwatch),
    *(choruses, nips4b, calls, other_sites),
)


def main(names=()):
    for part in PARTS:
        if not names or part.__name__ in names:
            part()


if __name__ == "__main__":
    main(sys.argv[1:])
