"""The claim of Nanni and Lumini (2006): FuzzyBagging beats bagging, over ten half splits."""

import numpy as np
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks.papers.shared import load, percent, print_table
from stream_app.classifiers.estimators import FuzzyBaggingClassifier, FuzzyKnnClassifier
from stream_app.classifiers.fuzzy_bagging import FUZZIFIER, N_MEMBERS

FUZZIFIERS = (FUZZIFIER, 2.0)
DATA_SETS = ("ionosphere", "vehicle", "wine", "satimage", "letter")
BASES = {
    "tree": DecisionTreeClassifier(random_state=0),
    "fuzzy 5-NN": FuzzyKnnClassifier(5),
    "linear discriminant": LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.01),
}


def errors(base, vectors, labels):
    """For each split, the test errors of the base alone, bagging and each FuzzyBagging."""
    splits = StratifiedShuffleSplit(10, test_size=0.5, random_state=0).split(vectors, labels)
    found = []
    for seed, (train, test) in enumerate(splits):
        scaled = StandardScaler().fit(vectors[train]).transform(vectors)
        models = (
            clone(base),
            BaggingClassifier(base, N_MEMBERS, random_state=seed),
            *(FuzzyBaggingClassifier(base, fuzzifier=m, random_state=seed) for m in FUZZIFIERS),
        )
        fitted = (model.fit(scaled[train], labels[train]) for model in models)
        found.append([1 - model.score(scaled[test], labels[test]) for model in fitted])
    return np.array(found)


def main():
    rows = []
    for name in DATA_SETS:
        vectors, labels = load(name)
        for base_name, base in BASES.items():
            found = errors(base, vectors, labels)
            means = (f"{100 * mean:.1f}" for mean in found[:, :2].mean(axis=0))
            excess = (percent(fuzzy - found[:, 1], 1) for fuzzy in found.T[2:])
            rows.append([name, base_name, *means, *excess])
    header = ["Data", "Base", "Alone", "Bagging", *(f"Extra error, m = {m:g}" for m in FUZZIFIERS)]
    print_table("Test error in %", header, rows)
