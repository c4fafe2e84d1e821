"""The rank table and the redundancy analysis of Ho, Hull and Srihari (1994), on Letter."""

from collections import defaultdict

import numpy as np
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

from benchmarks.papers.shared import load, percent, print_table
from stream_app.classifiers.estimators import PolynomialClassifier
from stream_app.classifiers.neighbours import nearest
from stream_app.fusion.examples import make_held_out
from stream_app.fusion.logistic import LogisticRanks
from stream_app.fusion.ranking import TOPS, find_redundancy, oracle_accuracy, top_n_accuracy
from stream_app.fusion.registry import RANK_COMBINERS, REDUCTIONS

SEEDS = range(5)
N_TRAIN, N_ESTIMATE = 8_000, 8_000
FOUR = ("polynomial", "2-NN A", "2-NN B", "Bayes")
SIX = ("Bayes A", "1-NN A", "2-NN A", "Bayes B", "1-NN B", "2-NN B")
PUBLISHED = {
    "highest-rank": (50.9, 84.7, 96.2, 98.6, 98.9),
    "borda": (87.4, 95.8, 97.2, 98.2, 99.0),
    "logistic": (90.7, 96.2, 97.5, 98.5, 99.0),
    "dynamic": (93.9, 97.2, 97.9, 98.3, 99.0),
    "oracle": (98.1, 98.8, 99.0, 99.1, 99.3),
}


class Run:
    """Classifiers trained on one random part of Letter, and their scores on the other two."""

    def __init__(self, vectors, labels, seed):
        order = np.random.default_rng(seed).permutation(len(labels))
        vectors = StandardScaler().fit(vectors[order[:N_TRAIN]]).transform(vectors[order])
        train, rest = np.split(vectors, [N_TRAIN])
        known, self.labels = np.split(labels[order], [N_TRAIN])
        self.scores = {
            "polynomial": PolynomialClassifier().fit(train, known).predict_proba(rest),
            "Bayes": GaussianNB().fit(train, known).predict_log_proba(rest),
        }
        for half, columns in (("A", slice(0, None, 2)), ("B", slice(1, None, 2))):
            seen, unseen = train[:, columns], rest[:, columns]
            by_class = [nearest(seen[known == label], unseen, 2)[1] for label in np.unique(known)]
            distances = np.sqrt(np.stack(by_class, axis=1))
            self.scores[f"Bayes {half}"] = GaussianNB().fit(seen, known).predict_log_proba(unseen)
            self.scores[f"1-NN {half}"] = -distances[..., 0]
            self.scores[f"2-NN {half}"] = -distances.mean(axis=2)

    def parts(self, names):
        """The examples for the combiners, and those for the test."""
        profiles = np.split(np.stack([self.scores[name] for name in names], axis=1), [N_ESTIMATE])
        return map(make_held_out, profiles, np.split(self.labels, [N_ESTIMATE]), strict=False)


def rank_table(runs):
    accuracy = defaultdict(list)
    for run in runs:
        train, test = run.parts(FOUR)
        found = dict(zip(FOUR, top_n_accuracy(test.profiles, test.labels), strict=True))
        for name, combiner in RANK_COMBINERS.items():
            found[name] = top_n_accuracy(combiner.fit(train).fuse(test.profiles), test.labels)
        found["oracle"] = oracle_accuracy(test.profiles, test.labels)
        for name, shares in found.items():
            accuracy[name].append(shares)
    rows = []
    for name, shares in accuracy.items():
        cells = [percent(column, 1) for column in np.transpose(shares)]
        for index, published in enumerate(PUBLISHED.get(name, ())):
            cells[index] += f" ({published})"
        rows.append([name, *cells])
    header = ["", *(f"Top {top}" for top in TOPS)]
    print_table("Letter: accuracy in %, measured (published, on postal words)", header, rows)


def reduction_table(runs):
    found = defaultdict(list)
    for run in runs:
        train, test = run.parts(FOUR)
        for name, reduction in REDUCTIONS.items():
            for coverage in (1.0, 0.99):
                kept = reduction.fit(train, coverage=coverage).candidates(test.profiles)
                right = kept[np.arange(len(kept)), test.labels]
                found[name, coverage].append((kept.sum(axis=1).mean(), right.mean()))
    rows = [
        [*key, f"{np.mean(results, axis=0)[0]:.1f}", percent(np.array(results)[:, 1])]
        for key, results in found.items()
    ]
    print_table("Reduction of 26 classes", ["", "Coverage", "Classes left", "True kept, %"], rows)


def redundancy_table(runs):
    findings = [find_redundancy(next(run.parts(SIX))) for run in runs]
    rows = []
    for index, name in enumerate(SIX):
        weight = np.mean([found.wald.weights[index] for found in findings])
        statistic = np.mean([found.wald.statistics[index] for found in findings])
        times = (
            sum(index in f.by_method[test] for f in findings) for test in findings[0].by_method
        )
        rows.append([name, f"{weight:.3f}", f"{statistic:.1f}", *times])
    header = ["", "Weight", "Wald", *findings[0].by_method]
    print_table(f"Six classifiers: runs, of {len(runs)}, that find each redundant", header, rows)
    for names in (SIX, [name for name in SIX if "1-NN" not in name], ["2-NN A"], ["2-NN B"]):
        shares = [
            top_n_accuracy(LogisticRanks.fit(train).fuse(test.profiles), test.labels, (1,))
            for train, test in (run.parts(names) for run in runs)
        ]
        print(f"Top 1 by logistic regression on {', '.join(names)}: {percent(shares, 1)}")


def main():
    vectors, labels = load("letter")
    runs = [Run(vectors, labels, seed) for seed in SEEDS]
    rank_table(runs)
    reduction_table(runs)
    redundancy_table(runs)
