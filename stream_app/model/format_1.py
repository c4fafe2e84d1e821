"""The migration of format 1, which spelled out the Python names of its day. Never edit the tables.

Results' ids contain the model's hash, which must therefore outlive the format. So every hash is
taken of the content in this spelling, in which later tags and names stand for themselves.
"""

import hashlib
from typing import Any

import numpy as np
from msgspec import msgpack

from stream_app.model.parts import TAG

_TAGS = {
    "Model": "model",
    "AudioExtractor": "sound",
    "SensorExtractor": "sensors",
    "Ensemble": "ensemble",
    "Member": "member",
    "Familiarity": "familiarity",
    "Calibration": "calibration",
    "ClassSummary": "class-summary",
    "PolynomialMap": "polynomial-map",
    "RankingStage": "ranking-stage",
    "ReducingStage": "reducing-stage",
    "FittedCombiner": "combiner",
    "FuzzyKnn": "classifier/fuzzy-knn",
    "KellerKnn": "classifier/keller-knn",
    "Polynomial": "classifier/polynomial",
    "FuzzyBagging": "classifier/fuzzy-bagging",
    "DecisionTemplates": "fusion/templates",
    "WeightedTemplates": "fusion/weighted-templates",
    "RatioTemplates": "fusion/ratio-templates",
    "MultipleTemplates": "fusion/multiple-templates",
    "AssociativeMemory": "fusion/associative-memory",
    "PseudoInverse": "fusion/pseudo-inverse",
    "NaiveBayes": "fusion/naive-bayes",
    "PolynomialFusion": "fusion/polynomial",
    "MeanRule": "fusion/mean",
    "ProductRule": "fusion/product",
    "MinimumRule": "fusion/minimum",
    "MaximumRule": "fusion/maximum",
    "MedianRule": "fusion/median",
    "MajorityVote": "fusion/vote",
    "WeightedAverage": "fusion/weighted",
    "LeastSquaresAverage": "fusion/least-squares",
    "AhpAverage": "fusion/ahp",
    "HighestRank": "fusion/highest-rank",
    "BordaCount": "fusion/borda",
    "LogisticRanks": "fusion/logistic",
    "DynamicSelection": "fusion/dynamic",
    "Multistage": "fusion/multistage",
    "Intersection": "fusion/intersection",
    "Union": "fusion/union",
}
_NAMES = {"extractor": "input", "ensemble": "c-step", "combiner": "d-step", "integration": "t-step"}
_OLD_TAGS = {tag: old for old, tag in _TAGS.items()}
_OLD_NAMES = {name: old for old, name in _NAMES.items()}


def migrated(content: Any) -> Any:
    """The tree that the content of a file of format 1 stands for."""
    if isinstance(content, list):
        return [migrated(item) for item in content]
    if not isinstance(content, dict):
        return content
    if "dtype" in content:
        return np.frombuffer(content["data"], content["dtype"]).reshape(content["shape"])
    return {TAG: _TAGS[content["class"]]} | {
        _NAMES.get(old, old.replace("_", "-")): migrated(part)
        for old, part in content["fields"].items()
    }


def content_hash(tree: Any) -> str:
    return hashlib.sha256(msgpack.encode(_spelled(tree))).hexdigest()[:16]


def _spelled(tree: Any) -> Any:
    if isinstance(tree, list):
        return [_spelled(item) for item in tree]
    if isinstance(tree, np.ndarray):
        return {"dtype": tree.dtype.str, "shape": tree.shape, "data": tree.tobytes()}
    if not isinstance(tree, dict):
        return tree
    parts = {
        _OLD_NAMES.get(name, name.replace("-", "_")): _spelled(part)
        for name, part in tree.items()
        if name != TAG
    }
    return {"class": _OLD_TAGS.get(tree[TAG], tree[TAG]), "fields": parts}
