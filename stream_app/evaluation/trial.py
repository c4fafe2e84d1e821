"""How a model names the clips of one recording, and how its k-NNs would with other methods."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from features.arrays import Array, Bools, Floats, Ints
from stream_app.evaluation.listening import Hearing
from stream_app.fusion.combiner import Combiner
from stream_app.fusion.registry import MEMBERSHIP_COMBINERS
from stream_app.fusion.rows import normalise
from stream_app.model.inputs import Example
from stream_app.model.model import Model, sharpened
from stream_app.temporal.rules import RULES, integrate, median_in_clips, sum_by, sum_in_clips

_MOST_PROFILES = 200  # of one recording, for the tests of redundancy


class Windows(NamedTuple):
    """One row per window of a clip: is its top class right, before and after the T-step?"""

    groups: Array
    alone: Bools
    integrated: Bools


class Sample(NamedTuple):
    """Some of those windows, with their profiles."""

    profiles: Floats
    labels: Ints
    groups: Array


class Clips(NamedTuple):
    """One row per tagged file or timed label. `profiles` and `vectors` are means over its windows.

    `own` marks a clip's classes, and `labels` has the one of them that the model likes best.
    """

    names: Array
    examples: Array
    groups: Array
    own: Bools
    labels: Ints
    tops: Ints
    confidence: Floats
    named: Bools
    profiles: Floats
    vectors: Floats


class Trial(NamedTuple):
    """`alternatives` maps a family and a name to each clip's scores under that method."""

    windows: Windows
    sample: Sample
    clips: Clips
    alternatives: dict[tuple[str, str], Floats]

    @classmethod
    def join(cls, trials: Sequence[Trial]) -> Trial:
        *tables, scores = zip(*trials, strict=True)
        windows, sample, clips = (
            type(parts[0])(*map(np.concatenate, zip(*parts, strict=True))) for parts in tables
        )
        joined = {key: np.concatenate([one[key] for one in scores]) for key in scores[0]}
        return cls(windows, sample, clips, joined)


def best_own(scores: Floats, own: Bools) -> Ints:
    return np.asarray(np.where(own, scores, -np.inf).argmax(axis=1))


def try_model(
    model: Model, example: Example, hearing: Hearing, combiners: dict[str, tuple[Combiner, float]]
) -> Trial | None:
    """`combiners` come with their sharpness. A recording without a clip has no trial."""
    if not (found := _clips(model, example, hearing)):
        return None
    names, own, moments = zip(*found, strict=True)
    classes, (profiles, evidence, votes, findings) = np.array(own), hearing.assessment
    # A row is a window in a clip, and has those of its moments that the clip holds.
    chosen, count = np.concatenate(moments), len(votes)
    pairs = (
        np.repeat(np.arange(len(names)), list(map(len, moments))) * count + hearing.owners[chosen]
    )
    pairs, firsts, owners = np.unique(pairs, return_index=True, return_inverse=True)
    clips, rows = np.divmod(pairs, count)
    part = hearing.assessment._replace(evidence=evidence[rows])
    if model.detector and findings:
        part = part._replace(findings=findings._replace(odds=findings.odds[chosen], owners=owners))
        steady = median_in_clips(findings.odds, np.array([len(findings.odds)]), model.detector.span)
        alone, recent = (
            model.decide_by_odds(np.maximum.reduceat(odds[chosen], firsts), part.evidence).top
            for odds in (findings.odds, steady)
        )
    else:
        summed = sum_in_clips(part.evidence, clips, model.span)
        alone, recent = votes[rows].argmax(1), model.decide(summed, model.window_calibration).top
    decided = model.decide_whole(sum_by(model.whole_evidence(part), clips))
    labels, profiles, weights = (
        best_own(decided.memberships, classes),
        profiles[rows],
        evidence[rows, -1],
    )
    means = integrate(profiles, clips, weights)

    def fused(name: str, combiner: Combiner, sharpness: float, rule: str) -> Floats:
        if name not in MEMBERSHIP_COMBINERS:
            return sum_by(combiner.fuse(profiles)[:, :-1] * weights[:, None], clips)
        return integrate(sharpened(combiner.fuse(profiles), sharpness), clips, weights, rule)[
            :, :-1
        ]

    first = next(iter(combiners))
    alternatives = {
        **{("combiners", n): fused(n, *one, model.integration) for n, one in combiners.items()},
        **{("integration", rule): fused(first, *combiners[first], rule) for rule in RULES},
        ("orders", "DCT"): means[:, -1, :-1],
        ("orders", "CTD"): model.combiner.fuse(means)[:, :-1],
    }
    alternatives["orders", "CDT"] = alternatives["combiners", first]
    groups, some = (
        np.full(len(rows), example.group),
        slice(None, None, len(rows) // _MOST_PROFILES + 1),
    )
    return Trial(
        Windows(groups, classes[clips, alone], classes[clips, recent]),
        Sample(normalise(profiles[some, :, :-1]), labels[clips][some], groups[some]),
        Clips(
            *(np.array(names), np.full(len(names), example.name), groups[: len(names)], classes),
            *(labels, decided.top, decided.confidence, decided.labels >= 0),
            normalise(means[:, :, :-1]),
            sum_by(hearing.vectors[rows], clips) / np.bincount(clips)[:, None],
        ),
        alternatives,
    )


def _clips(model: Model, example: Example, hearing: Hearing) -> list[tuple[str, Bools, Ints]]:
    """Each one's name, classes and moments. Labels with the same times make one clip."""
    labels: dict[tuple[float | None, float | None], list[str]] = {}
    for span in example.spans:
        if span.label in model.classes and not span.absent:
            labels.setdefault((span.start_s, span.end_s), []).append(span.label)
    clips: list[tuple[str, Bools, Ints]] = []
    times = hearing.middles_s
    for (start_s, end_s), names in labels.items():
        name, moments = example.name, np.arange(len(times))
        if start_s is not None and end_s is not None:
            name, moments = (
                f"{name} at {start_s:g} s",
                np.arange(*times.searchsorted([start_s, end_s])),
            )
            if not len(moments) and (away := np.abs(times - start_s)).min() < model.window_s:
                moments = away.argmin(keepdims=True)
        if len(moments):
            clips.append((name, np.isin(model.classes, names), moments))
    return clips
