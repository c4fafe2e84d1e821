"""Fuzzy k-NN's `predict_proba` against scikit-learn's distance-weighted k-NN, on one core."""

from timeit import Timer

from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from stream_app.classifiers.estimators import FuzzyKnnClassifier

K = 15
BATCH = 2_000
SHAPES = ((500, 16), (5_000, 16), (5_000, 128), (50_000, 24))  # references, dimensions


def microseconds_per_query(estimator, queries):
    timer = Timer(lambda: estimator.predict_proba(queries))
    calls = 200 if len(queries) == 1 else 1
    return min(timer.repeat(5, calls)) / calls / len(queries) * 1e6


def main():
    print(f"Synthetic data, 32 classes, k = {K}; microseconds per query, best of 5")
    print("references  dimensions  batch  scikit-learn  stridula  ratio")
    for n_references, dimensions in SHAPES:
        vectors, labels = make_classification(
            n_references + BATCH, dimensions, n_informative=12, n_classes=32, random_state=0
        )
        estimators = (KNeighborsClassifier(K, weights="distance"), FuzzyKnnClassifier(K))
        for estimator in estimators:
            estimator.fit(vectors[BATCH:], labels[BATCH:])
        for batch in (BATCH, 1):
            with threadpool_limits(1):
                theirs, ours = (microseconds_per_query(e, vectors[:batch]) for e in estimators)
            print(
                f"{n_references:10,}  {dimensions:10}  {batch:5}  {theirs:12.1f}  {ours:8.1f}"
                f"  {theirs / ours:5.1f}"
            )


if __name__ == "__main__":
    main()
