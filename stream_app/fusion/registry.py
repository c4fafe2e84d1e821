"""Every combiner, by the name that the command line uses."""

from stream_app.fusion import linear, mappings, rules
from stream_app.fusion.combiner import Combiner
from stream_app.fusion.dynamic import DynamicSelection
from stream_app.fusion.logistic import LogisticRanks
from stream_app.fusion.multiple_templates import MultipleTemplates
from stream_app.fusion.multistage import Multistage
from stream_app.fusion.polynomial import PolynomialFusion
from stream_app.fusion.rank_rules import BordaCount, HighestRank
from stream_app.fusion.reduction import Intersection, Reduction, Union
from stream_app.fusion.templates import DecisionTemplates, RatioTemplates
from stream_app.fusion.weighted_templates import WeightedTemplates

DEFAULT_COMBINER = "weighted-templates"

# These relate every class to every other, so their cost grows with the square of the classes.
MAPPINGS: dict[str, type[Combiner]] = {
    "templates": DecisionTemplates,
    "weighted-templates": WeightedTemplates,
    "ratio-templates": RatioTemplates,
    "multiple-templates": MultipleTemplates,
    "associative-memory": mappings.AssociativeMemory,
    "pseudo-inverse": mappings.PseudoInverse,
    "naive-bayes": mappings.NaiveBayes,
    "polynomial": PolynomialFusion,
}

_RULES_AND_AVERAGES: dict[str, type[Combiner]] = {
    "mean": rules.MeanRule,
    "product": rules.ProductRule,
    "minimum": rules.MinimumRule,
    "maximum": rules.MaximumRule,
    "median": rules.MedianRule,
    "vote": rules.MajorityVote,
    "weighted": linear.WeightedAverage,
    "least-squares": linear.LeastSquaresAverage,
    "ahp": linear.AhpAverage,
}

# These read only the order of each classifier's scores, which may therefore be on any scale.
RANK_COMBINERS: dict[str, type[Combiner]] = {
    "highest-rank": HighestRank,
    "borda": BordaCount,
    "logistic": LogisticRanks,
    "dynamic": DynamicSelection,
    "multistage": Multistage,
}

COMBINERS = MAPPINGS | _RULES_AND_AVERAGES | RANK_COMBINERS

# Those whose output lies on the simplex, as a model needs.
MEMBERSHIP_COMBINERS = tuple(name for name in COMBINERS if name not in {"highest-rank", "borda"})

# These give a set of candidates instead of a ranking.
REDUCTIONS: dict[str, type[Reduction]] = {"intersection": Intersection, "union": Union}
