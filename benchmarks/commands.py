"""The commands against the baseline, as whole processes, on real sound."""

import sys
import tempfile
import time
from pathlib import Path
from statistics import mode

import numpy as np
import scipy.fft
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks import support
from benchmarks.processes import insect_model, run_in_turns, run_measured
from benchmarks.support import BASELINE, data_set, show
from tests.support.environment import STRIDULA

RATE = 44_100
YARDSTICK = [sys.executable, BASELINE]


def bare_transform_seconds(samples):
    """scipy's tapered transform of 1,024 samples every 512, and nothing else."""
    frames, taper = sliding_window_view(samples, 1024)[::512], np.hanning(1024).astype(np.float32)
    began = time.process_time()
    for first in range(0, len(frames), 64):
        scipy.fft.rfft(frames[first : first + 64] * taper)
    return time.process_time() - began


def compare(title, ours, theirs, target, **options):
    our_cost, their_cost = run_in_turns([ours, theirs], **options)
    print(f"{title}\n  stridula: {our_cost}\n  baseline: {their_cost}")
    ratios = [getattr(their_cost, k) / getattr(our_cost, k) for k in ("wall_s", "cpu_s", "user_s")]
    show("  times faster: wall, CPU, user CPU", ", ".join(f"{r:.1f}" for r in ratios), target)
    return our_cost


def ten_hours_of_labels(folder, hour):
    """One file under ten names, each with 360 timed labels of 32 made-up classes."""
    lines = ["path,group,label,start_s,end_s"]
    for copy in range(10):
        (folder / f"{copy}.wav").hardlink_to(hour)
        lines += [f"{copy}.wav,{copy},class {n % 32},{10 * n},{10 * n + 9}" for n in range(360)]
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder / "labels.csv"


def joined(folder, name, seconds):
    """The set's recordings at its commonest rate, one after another and repeated."""
    sounds = [example.source for example in support.decoded(name)]
    rate = mode(sound.rate for sound in sounds)
    samples = np.concatenate([sound.samples for sound in sounds if sound.rate == rate])
    samples = np.resize(samples, int(seconds * rate))
    soundfile.write(folder / f"{name}.wav", samples, int(rate), "PCM_16")
    return folder / f"{name}.wav", samples


def short_calls(folder, machine):
    """Models of timed calls, on field sound."""
    field, _ = joined(folder, "nips4b", 1200)
    for name, manifest, target in (
        ("finch", "manifest.csv", ">= 6"),
        ("nips4b", "timed.csv", ">= 4"),
    ):
        model = folder / f"{name}.stridula"
        print(
            f"train {name}:",
            run_measured([*STRIDULA, "train", data_set(name) / manifest, "-o", model]),
        )
        compare(
            f"the {name} model on 20 minutes of field sound, one core",
            [*STRIDULA, "classify", model, field, "--per", "event"],
            [*YARDSTICK, "classify", machine, field],
            target,
            one_core=True,
            repeats=3,
        )
    model, (path, samples) = folder / "bats.stridula", joined(folder, "bats", 120)
    print("train bats:", run_measured([*STRIDULA, "train", data_set("bats"), "-o", model]))
    cost = run_measured(
        [*STRIDULA, "classify", model, path, "--per", "event"], one_core=True, repeats=3
    )
    ratio = cost.cpu_s / bare_transform_seconds(samples)
    show(
        f"the bats model on two minutes ({cost}): times the bare transform", f"{ratio:.1f}", "<= 12"
    )


def measure(folder):
    model, machine, manifest = (
        insect_model(folder),
        folder / "svm",
        data_set("insects") / "manifest.csv",
    )
    compare(
        "train on insects",
        [*STRIDULA, "train", manifest, "-o", model],
        [*YARDSTICK, "train", manifest, machine],
        "under two minutes",
    )
    songs = np.concatenate([example.source.samples for example in support.decoded("insects")])
    for title, seconds, repeats in (("a 10 s clip", 10, 7), ("a one-hour WAV", 3600, 7)):
        samples, path = np.resize(songs, seconds * RATE), folder / "sound.wav"
        soundfile.write(path, samples, RATE, "PCM_16")
        cost = compare(
            f"classify {title}, one core",
            [*STRIDULA, "classify", model, path, "--per", "event"],
            [*YARDSTICK, "classify", machine, path],
            ">= 10",
            one_core=True,
            repeats=repeats,
        )
    show("  times the bare transform's CPU", f"{cost.cpu_s / bare_transform_seconds(samples):.1f}")
    short_calls(folder, machine)
    print("--help:", run_measured([*STRIDULA, "--help"], repeats=7))
    print("evaluate insects:", run_measured([*STRIDULA, "evaluate", manifest]))
    large = folder / "large.stridula"
    cost = run_measured([*STRIDULA, "train", ten_hours_of_labels(folder, path), "-o", large])
    sizes = ", ".join(f"{file.stat().st_size / 1e6:.1f} MB" for file in (large, model))
    print(f"train on ten labelled hours: {cost}; its model, and that of insects: {sizes}")


def main():
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder))


if __name__ == "__main__":
    main()
