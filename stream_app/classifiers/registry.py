"""Every C-step classifier, by the name that the command line uses."""

from stream_app.classifiers.classifier import Classifier
from stream_app.classifiers.fuzzy_bagging import FuzzyBagging
from stream_app.classifiers.fuzzy_knn import FuzzyKnn
from stream_app.classifiers.keller import KellerKnn
from stream_app.classifiers.polynomial import Polynomial

DEFAULT_CLASSIFIER = "fuzzy-knn"

CLASSIFIERS: dict[str, type[Classifier]] = {
    "fuzzy-knn": FuzzyKnn,
    "keller-knn": KellerKnn,
    "polynomial": Polynomial,
    "fuzzy-bagging": FuzzyBagging,
}
