"""Searching by one example, and the loop from there to a detector.

python -m benchmarks.search [ranking] [speed] [loop] [--encoder FILE]

The published labels stand in for the reviewer. Nothing that is searched or scored shares a fold
with the example, and nothing that is scored has been reviewed.
"""

import argparse
import random
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.support import data_set, show
from stream_app.batch.classify import classify_files
from stream_app.batch.orders import Settings
from stream_app.dashboard.reviewing import review_results, reviews_folder
from stream_app.engine.replay import WHOLE, replay
from stream_app.history import search
from stream_app.model.encoders import open_encoder
from stream_app.recordings.examples import load_examples
from stream_app.recordings.options import AS_STATED
from stream_app.search.asking import ask
from stream_app.search.ranking import Best
from stream_app.training.learn import refuse, train

ROUNDS, REVIEWS = 3, 20
EVERY_HIT = 10**6


def labelled(name):
    manifest = "timed.csv" if name == "nips4b" else "manifest.csv"
    return load_examples([data_set(name) / manifest], note=lambda _: None)


def one_of_each(examples, seed):
    """For each class, a timed label at random, as an example that has no other."""
    found, choose = defaultdict(list), random.Random(seed).choice
    for example in examples:
        for span in example.spans:
            if span.start_s is not None:
                found[span.label].append(replace(example, spans=(span,)))
    return [choose(found[label]) for label in sorted(found)]


def query_of(shown, searched, encoder=None, top=EVERY_HIT):
    return ask(shown, [one.source.path for one in searched], AS_STATED, top, encoder, refuse)


def r_precision(scores, truth):
    return np.array(truth)[np.argsort(np.negative(scores), kind="stable")[: sum(truth)]].mean()


def holds(example, label, start_s=0, end_s=np.inf):
    return any(
        span.label == label and (span.start_s or 0) < end_s and start_s < (span.end_s or np.inf)
        for span in example.spans
    )


def ranking(encoder, draws=3):
    examples, figures = labelled("nips4b"), defaultdict(list)
    for fold in sorted({example.fold for example in examples}):
        searched = [example for example in examples if example.fold != fold]
        known = {span.label for example in searched for span in example.spans}
        shown = [
            replace(one, spans=(replace(span, label=f"{draw} {span.label}"),))
            for draw in range(draws)
            for one in one_of_each(examples, draw)
            if one.fold == fold and (span := one.spans[0]).label in known
        ]
        query = query_of(shown, searched, encoder, top=1)
        best = [
            {hit.label: hit.confidence for hit in query.detections(one.source, "", WHOLE)}
            for one in searched
        ]
        for name in query.classes:
            draw, label = name.split(" ", 1)
            truth = [holds(one, label) for one in searched]
            figures[draw].append(r_precision([one.get(name, 0) for one in best], truth))
    means = [np.mean(one) for one in figures.values()]
    each = ", ".join(f"{mean:.3f}" for mean in means)
    show(f"nips4b: R-precision over files (draws: {each})", f"{np.mean(means):.3f}", "0.30")


def speed(encoder, minutes=60):
    examples = labelled("nips4b")
    with tempfile.TemporaryDirectory() as folder:
        sound = np.concatenate([block for one in examples[:60] for block in one.source.blocks()])
        path = Path(folder, "hour.wav")
        soundfile.write(path, np.resize(sound[:, 0], round(minutes * 60 * 44_100)), 44_100)
        began = time.process_time()
        query = ask(one_of_each(examples, 0)[:1], [path], AS_STATED, 100, encoder, refuse)
        write(query, [path], Path(folder, "hits.csv"), through=Best(query).before)
        show(f"CPU to search {minutes} minutes", f"{time.process_time() - began:.1f} s", "5 s")


def write(model, paths, results, **options):
    settings = Settings(per="event", format="csv")
    classify_files(model, paths, results, settings, jobs=1, overwrite=True, **options)


def review(results, searched, label):
    """The best hits that have not been reviewed yet. Returns how many were right."""
    by_path, right = {str(one.source.path): one for one in searched}, 0
    with review_results(results, port=0) as hub:
        with hub.history.database.reading() as db:
            sounds = search.in_order(db, search.Filter(show="unreviewed"), "best", REVIEWS, 0)
        for sound in sounds:
            is_right = holds(
                by_path[sound.station], label, sound.start_ms / 1e3, sound.end_ms / 1e3
            )
            hub.history.review(sound.id, label if is_right else f"-{label}")
            right += is_right
    return right


def scored(hits_of, tested, label, by_file):
    """R-precision over files, or over seconds where every file holds the class."""
    scores, truth = [], []
    for one in tested:
        hits, length_s = list(hits_of(one.source)), one.source.frames / one.source.rate
        for start, end in [(0, np.inf)] if by_file else [(s, s + 1) for s in range(int(length_s))]:
            near = [score for a, b, score in hits if start <= (a + b) / 2 < end]
            scores.append(max(near, default=0))
            truth.append(holds(one, label, start, end))
    return r_precision(scores, truth)


def one_loop(shown, searched, tested, by_file):
    """The figure of the search, and of the model trained after each round; and the right hits."""
    label, query = shown.spans[0].label, query_of([shown], searched)
    paths, found = [one.source.path for one in searched], []

    def likeness(audio):
        return ((h.start_s, h.end_s, h.confidence) for h in query.detections(audio, "", WHOLE))

    figures = [scored(likeness, tested, label, by_file)]
    with tempfile.TemporaryDirectory() as folder:
        results, few = Path(folder, "hits.csv"), replace(query, top=100)
        write(few, paths, results, through=Best(few).before)
        for _ in range(ROUNDS):
            found.append(review(results, searched, label))
            reviewed = load_examples([reviews_folder(results)], note=lambda _: None)
            model = train([shown, *reviewed])
            keen, every = model.with_thresholds({}, 0.1), model.with_thresholds({}, 0)

            def presence(audio, model=every):
                windows = replay(model, audio, "")
                return ((w.start_s, w.end_s, w.present.get(label, 0)) for w in windows)

            figures.append(scored(presence, tested, label, by_file))
            write(keen, paths, results)
    return figures, found


def loop(name, classes):
    """The example is of fold 1, folds 2 and 3 are searched and reviewed, and fold 4 is scored."""
    examples = labelled(name)
    first, searched, tested = (
        [one for one in examples if one.fold in folds] for folds in ("1", "23", "4")
    )
    shown = [
        one
        for seed in range(classes if name == "piha" else 1)
        for one in one_of_each(first, seed)
        if sum(holds(other, one.spans[0].label) for other in tested) >= 2 + 2 * (name != "piha")
    ]
    rows = []
    for one in random.Random(0).sample(shown, classes):
        figures, found = one_loop(one, searched, tested, by_file=name != "piha")
        rows.append(figures)
        show(f"  {one.spans[0].label}: right hits {found}", " ".join(f"{f:.2f}" for f in figures))
    means = " ".join(f"{figure:.2f}" for figure in np.mean(rows, axis=0))
    show(f"{name}: R-precision of the search, and after each round", means)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=["ranking", "speed", "loop"])
    parser.add_argument("--encoder")
    arguments = parser.parse_args()
    parts = arguments.parts or ["ranking", "speed", "loop"]
    for part in (ranking, speed):
        if part.__name__ in parts:
            part(open_encoder(arguments.encoder, None))
    if "loop" in parts:
        loop("piha", 2)
        loop("nips4b", 6)
