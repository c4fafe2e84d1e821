"""The results that have come back, beside what was really playing."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from stream_app.demo.data import ALARM
from stream_app.demo.stations import Truth
from stream_app.model.inputs import is_background
from stream_app.model.results import UNKNOWN, Result


class Verdict(StrEnum):
    RIGHT = "right"
    UNSURE = "missed"
    WRONG = "wrong"
    UNSCORED = "not scored"


def heard_in(result: Result) -> list[str]:
    alarm = result.label == UNKNOWN and (result.departure or 0) > 1
    return [ALARM] if alarm else sorted(result.present)


def judge(heard: Sequence[str], truth: Truth) -> Verdict:
    """Right is every class that plays, and no other."""
    if not truth.labels or truth.is_mixed:
        return Verdict.UNSCORED
    playing = {label for label in truth.labels if not is_background(label)}
    if playing == set(heard):
        return Verdict.RIGHT
    return Verdict.UNSURE if playing > set(heard) else Verdict.WRONG


@dataclass
class Station:
    name: str
    result: Result | None = None
    truth: tuple[str, ...] = ()
    verdicts: deque[Verdict] = field(default_factory=lambda: deque(maxlen=100))


class Score:
    def __init__(self) -> None:
        self.stations: dict[str, Station] = {}
        self.verdicts: Counter[Verdict] = Counter()
        self.together: list[bool] = []
        self.detections: Counter[str] = Counter()

    def add(self, result: Result, truth: Truth) -> Station:
        name, verdict = result.stream or "", judge(heard_in(result), truth)
        station = self.stations.setdefault(name, Station(name))
        station.result, station.truth = result, truth.labels
        station.verdicts.append(verdict)
        self.verdicts[verdict] += 1
        if len(truth.labels) > 1 and not truth.is_mixed:
            self.together.append(verdict is Verdict.RIGHT)
        return station

    @property
    def scored(self) -> int:
        """How many results had true classes to be judged by."""
        return self.verdicts.total() - self.verdicts[Verdict.UNSCORED]

    def shares(self) -> dict[Verdict, float]:
        judged = (Verdict.RIGHT, Verdict.UNSURE, Verdict.WRONG) if self.scored else ()
        return {verdict: self.verdicts[verdict] / self.scored for verdict in judged}

    def summary(self) -> str:
        shares = ", ".join(f"{share:.0%} {verdict}" for verdict, share in self.shares().items())
        results, detections = self.verdicts.total(), self.detections.total()
        lines = [f"{results:,} results and {detections:,} detections came through."]
        if alarms := self.detections[UNKNOWN]:
            lines.append(f"Alarms raised: {alarms:,}.")
        if count := len(self.together):
            lines.append(
                f"Classes at once were told apart in {sum(self.together):,} of {count:,} results."
            )
        lines.append(
            f"Of {self.scored:,} scored results: {shares}." if shares else "None was scored."
        )
        return "\n".join(lines)
