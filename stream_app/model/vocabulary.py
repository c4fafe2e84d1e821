"""What files call each part of a model: its tag, its class, and the names of its fields.

`name=field` stores a field under another name; otherwise `a-b` is the field `a_b`. Tags, names,
their order and the fields' defaults are the file format and decide the hash, so they never change:
after renaming a field, write `old-name=new_name`. A new field needs a default that means what
older files meant. Steps are tagged by their names on the command line.
"""

from features.audio.encoder import Encoder
from features.audio.extractor import AudioExtractor
from features.sensors.extractor import SensorExtractor
from stream_app.classifiers.network import Network
from stream_app.classifiers.registry import CLASSIFIERS
from stream_app.fusion.multistage import RankingStage, ReducingStage
from stream_app.fusion.polynomial import PolynomialMap
from stream_app.fusion.registry import COMBINERS, REDUCTIONS
from stream_app.model.decisions import Calibration, Familiarity
from stream_app.model.detector import Detector, Finder
from stream_app.model.members import Ensemble, Member
from stream_app.model.model import ClassSummary, Model
from stream_app.model.normal import Normal
from stream_app.model.parts import Table

_WINDOWS = "rate step-s window-steps hop-steps features"
_NEIGHBOURS = "centre references vote-classes votes n-classes k fuzzifier"

# Steps that learn nothing need no line.
_CLASSIFIER_NAMES = {
    "fuzzy-knn": _NEIGHBOURS,
    "keller-knn": _NEIGHBOURS,
    "polynomial": "spreads mapping",
    "fuzzy-bagging": "members",
}
_FUSION_NAMES = {
    "templates": "templates",
    "weighted-templates": "templates weights",
    "ratio-templates": "templates",
    "multiple-templates": "nearest",
    "associative-memory": "matrices",
    "pseudo-inverse": "matrices",
    "naive-bayes": "priors matrices",
    "polynomial": "mapping",
    "weighted": "weights",
    "least-squares": "weights",
    "ahp": "weights consistency-index",
    "logistic": "depth intercept weights",
    "dynamic": "depth static-weights grades weights",
    "multistage": "reducing last last-if-agreed",
    "intersection": "thresholds",
    "union": "thresholds",
}

PARTS: Table = {
    "model": (
        Model,
        "classes input=extractor c-step=ensemble d-step=combiner sharpness "
        "templates=format_1_templates t-step=integration span shortest-event familiarity "
        "window-calibration file-calibration thresholds summary normal detector",
    ),
    "sound": (AudioExtractor, f"{_WINDOWS} moments views fine-bands fine-knee centred encoder"),
    "encoder": (Encoder, "place digest rate"),
    "detector": (Detector, "finders weights present absent bias wariness span slack limit"),
    "finder": (Finder, "view network"),
    "network": (Network, "hidden hidden-bias output output-bias"),
    "sensors": (
        SensorExtractor,
        f"{_WINDOWS} channels centres spreads holds-s lateness-s whole moments",
    ),
    "normal": (Normal, "label usual units references drifting"),
    "ensemble": (Ensemble, "centre scale members components known-directions known-components"),
    "member": (Member, "name first directions classifier"),
    "familiarity": (Familiarity, "centres spread"),
    "calibration": (Calibration, "intercept membership-slope excess-slope limit"),
    "class-summary": (ClassSummary, "name groups clips held-out right"),
    "polynomial-map": (PolynomialMap, "centre axes factors coefficients"),
    "ranking-stage": (RankingStage, "classifiers model"),
    "reducing-stage": (ReducingStage, "classifiers reduction"),
    **{
        f"classifier/{name}": (cls, _CLASSIFIER_NAMES.get(name, ""))
        for name, cls in CLASSIFIERS.items()
    },
    **{
        f"fusion/{name}": (cls, _FUSION_NAMES.get(name, ""))
        for name, cls in (COMBINERS | REDUCTIONS).items()
    },
}
