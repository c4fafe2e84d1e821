"""How long the labelled events last."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

import numpy as np

from stream_app.model.inputs import Example, is_background


def event_length(examples: Sequence[Example]) -> float | None:
    """The median timed label of the shorter classes, unless most labels are untimed."""
    spans = [span for example in examples for span in example.spans]
    spans = [span for span in spans if not (span.absent or is_background(span.label))]
    lengths = defaultdict(list)
    for span in spans:
        if span.start_s is not None and span.end_s is not None and span.end_s > span.start_s:
            lengths[span.label].append(span.end_s - span.start_s)
    if 2 * sum(map(len, lengths.values())) <= len(spans):
        return None
    return float(np.quantile([median(values) for values in lengths.values()], 0.25))


def rounded(value: float, digits: int = 2) -> float:
    return float(f"{value:.{digits}g}")
