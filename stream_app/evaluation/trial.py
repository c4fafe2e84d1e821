"""One model, and every alternative to its D-step and T-step, tried on windows it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from features.arrays import Bools, Floats, Ints
from stream_app.fusion.combiner import Combiner, HeldOut
from stream_app.fusion.registry import COMBINERS, MEMBERSHIP_COMBINERS
from stream_app.fusion.rows import normalise
from stream_app.model.model import Model
from stream_app.model.overview import facts
from stream_app.temporal.rules import RULES, integrate, sum_by, sum_in_clips
from stream_app.training.calibrating import fit_sharpness
from stream_app.training.table import WindowTable


@dataclass(frozen=True)
class Windows:
    """One row per window, with its top class before and after the T-step."""

    labels: Ints
    groups: Ints
    profiles: Floats
    alone: Ints
    integrated: Ints


@dataclass(frozen=True)
class Clips:
    """One row per labelled file or span. `profiles` and `vectors` are means over its windows."""

    labels: Ints
    groups: Ints
    examples: Ints
    spans: Ints
    memberships: Floats
    confidence: Floats
    named: Bools
    profiles: Floats
    vectors: Floats


@dataclass(frozen=True)
class Trial:
    """`alternatives` maps a family and a name to each clip's scores under that method."""

    windows: Windows
    clips: Clips
    alternatives: dict[tuple[str, str], Floats]

    @classmethod
    def join(cls, trials: Sequence[Self]) -> Self:
        def joined(parts: Sequence[Windows | Clips]) -> list[Floats]:
            names = [field.name for field in fields(parts[0])]
            return [np.concatenate([getattr(part, name) for part in parts]) for name in names]

        return cls(
            Windows(*joined([trial.windows for trial in trials])),  # type: ignore[arg-type]
            Clips(*joined([trial.clips for trial in trials])),  # type: ignore[arg-type]
            {
                key: np.concatenate([trial.alternatives[key] for trial in trials])
                for key in trials[0].alternatives
            },
        )


def try_model(model: Model, table: WindowTable, held_out: HeldOut | None) -> Trial:
    """Other combiners are fitted on `held_out`, the profiles that the model's own learned from."""
    run = _Run(model, table)
    assessment = model.weigh(run.profiles, run.strangeness, table.levels)
    recent = model.decide(
        sum_in_clips(assessment.evidence, run.clips, model.span), model.window_calibration
    )
    decided = model.decide(sum_by(assessment.evidence, run.clips), model.file_calibration)
    weights = assessment.evidence[:, -1]
    profiles = integrate(run.profiles, run.clips, weights)
    first = table[np.unique(run.clips, return_index=True)[1]]
    counts = np.bincount(run.clips)[:, None]
    windows = Windows(
        *(table.labels, table.groups, normalise(run.profiles[:, :, :-1]).astype(np.float32)),
        *(assessment.votes.argmax(axis=1), recent.top),
    )
    clips = Clips(
        *(first.labels, first.groups, first.examples, first.spans),
        *(decided.memberships, decided.confidence, decided.labels >= 0),
        *(normalise(profiles[:, :, :-1]), sum_by(table.vectors, run.clips) / counts),
    )
    alternatives = {("combiners", facts(model)["fusion"]): decided.memberships}
    for rule in RULES:
        alternatives["integration", rule] = run.memberships(replace(model, integration=rule))
    alternatives["orders", "CDT"] = decided.memberships
    alternatives["orders", "DCT"] = clips.profiles[:, -1]
    alternatives["orders", "CTD"] = model.combiner.fuse(profiles)[:, :-1]
    if held_out is not None:
        for name, kind in COMBINERS.items():
            if ("combiners", name) not in alternatives:
                alternatives["combiners", name] = run.fused(
                    name, kind.fit(held_out), held_out, weights
                )
    return Trial(windows, clips, alternatives)


class _Run:
    """The C-step's output, which all alternatives share."""

    def __init__(self, model: Model, table: WindowTable) -> None:
        self.model, self.levels, self.clips = model, table.levels, table.clips()
        self.profiles, self.strangeness = model.ensemble.assess(table.vectors)

    def memberships(self, model: Model) -> Floats:
        evidence = model.weigh(self.profiles, self.strangeness, self.levels).evidence
        return model.decide(sum_by(evidence, self.clips), model.file_calibration).memberships

    def fused(self, name: str, combiner: Combiner, held_out: HeldOut, weights: Floats) -> Floats:
        if name not in MEMBERSHIP_COMBINERS:
            return sum_by(combiner.fuse(self.profiles)[:, :-1] * weights[:, None], self.clips)
        sharpness = fit_sharpness(combiner, held_out)
        return self.memberships(replace(self.model, combiner=combiner, sharpness=sharpness))
