"""Tables 4 and 5 of Felföldi and Kocsor (2004): averages of seven networks."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from benchmarks.papers.shared import load, percent, print_table
from stream_app.fusion.examples import make_held_out
from stream_app.fusion.linear import AhpAverage, LeastSquaresAverage, WeightedAverage
from stream_app.fusion.ranking import top_n_accuracy
from stream_app.fusion.rules import MeanRule

SEEDS = range(5)
N_SETS = 5
SETUPS = {
    "letter": (16_000, (5, 10, 20, 40, 80, 160, 320)),
    "satimage": (4_435, (2, 5, 10, 20, 40, 80, 160)),
}
PUBLISHED = {
    "letter": {
        "best single": (13.78,) * 5,
        "simple": (8.70, 8.34, 7.88, 7.26, 7.78),
        "weighted": (7.56, 7.64, 7.64, 7.06, 7.68),
        "AHP 50": (6.84, 7.26, 7.04, 6.76, 7.48),
        "AHP 100": (6.74, 6.90, 6.98, 6.82, 7.56),
        "AHP 200": (6.67, 6.94, 6.96, 6.80, 7.58),
        "AHP 400": (6.78, 7.00, 6.88, 6.82, 7.54),
    },
    "satimage": {
        "best single": (12.05,) * 5,
        "simple": (10.95, 10.35, 10.35, 10.00, 10.05),
        "weighted": (10.50, 10.35, 10.45, 9.90, 10.00),
        "AHP 50": (10.05, 9.95, 10.05, 9.60, 9.30),
        "AHP 100": (10.00, 9.70, 9.45, 9.50, 9.50),
        "AHP 200": (9.80, 9.50, 9.50, 9.20, 9.45),
        "AHP 400": (9.90, 9.55, 9.75, 9.30, 9.50),
    },
}


def network_profiles(vectors, labels, n_train, sizes, seed):
    vectors = StandardScaler().fit(vectors[:n_train]).transform(vectors).astype(np.float32)
    outputs = []
    for size in sizes:
        network = MLPClassifier(
            size, "logistic", learning_rate_init=0.01, max_iter=40, random_state=seed
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            outputs.append(network.fit(vectors[:n_train], labels[:n_train]).predict_proba(vectors))
    return np.stack(outputs, axis=1)


def errors_and_indices(profiles, labels, n_train, seed):
    """Test errors by method, and AHP's consistency index by sample size."""
    # As in the paper, the weights come from the networks' own training set.
    train = make_held_out(profiles[:n_train], labels[:n_train])
    ahp = {
        f"AHP {size}": AhpAverage.fit(train, sample_size=size, seed=seed)
        for size in (50, 100, 200, 400)
    }
    combiners = {
        "simple": MeanRule(),
        "weighted": WeightedAverage.fit(train),
        **ahp,
        "least squares": LeastSquaresAverage.fit(train),
    }
    test, truth = profiles[n_train:], labels[n_train:]
    errors = {"best single": 1 - top_n_accuracy(test, truth, (1,)).max()}
    for name, combiner in combiners.items():
        errors[name] = 1 - top_n_accuracy(combiner.fuse(test), truth, (1,))[0]
    return errors, {name: fitted.consistency_index for name, fitted in ahp.items()}


def main():
    for name, (n_train, sizes) in SETUPS.items():
        vectors, labels = load(name)
        runs = [network_profiles(vectors, labels, n_train, sizes, seed) for seed in SEEDS]
        sets = [
            [errors_and_indices(runs[seed][:, first:], labels, n_train, seed) for seed in SEEDS]
            for first in range(N_SETS)
        ]
        rows = []
        for method in sets[0][0][0]:
            cells = [percent([errors[method] for errors, _ in results]) for results in sets]
            for index, published in enumerate(PUBLISHED[name].get(method, ())):
                cells[index] += f" ({published:.2f})"
            rows.append([method, *cells])
        header = ["", *(f"Set {index + 1}" for index in range(N_SETS))]
        print_table(f"{name}: test error in %, measured (published)", header, rows)
        for method in sets[0][0][1]:
            index = np.mean([indices[method] for _, indices in sets[0]])
            print(f"Consistency index, Set 1, {method}: {index:.3f}")
