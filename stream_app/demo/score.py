"""The results that have come back, beside what was really playing."""

from collections import Counter, deque
from dataclasses import dataclass, field
from enum import StrEnum

from stream_app.demo.stations import STATIONS, Truth
from stream_app.model.inputs import is_background
from stream_app.model.results import UNKNOWN, Result


class Verdict(StrEnum):
    RIGHT = "right"
    UNSURE = "unknown"
    WRONG = "wrong"
    UNSCORED = "not scored"


def judge(label: str, truth: Truth) -> Verdict:
    if truth.label is None or truth.is_mixed:
        return Verdict.UNSCORED
    if label == (UNKNOWN if is_background(truth.label) else truth.label):
        return Verdict.RIGHT
    return Verdict.UNSURE if label == UNKNOWN else Verdict.WRONG


@dataclass
class Station:
    name: str
    result: Result | None = None
    truth: str | None = None
    verdicts: deque[Verdict] = field(default_factory=lambda: deque(maxlen=100))


class Score:
    def __init__(self) -> None:
        self.stations = {name: Station(name) for name in STATIONS}
        self.verdicts: Counter[Verdict] = Counter()
        self.detections = 0

    def add(self, result: Result, truth: Truth) -> Station:
        station, verdict = self.stations[result.stream or ""], judge(result.label, truth)
        station.result, station.truth = result, truth.label
        station.verdicts.append(verdict)
        self.verdicts[verdict] += 1
        return station

    @property
    def scored(self) -> int:
        """How many results had one true class to be judged by."""
        return self.verdicts.total() - self.verdicts[Verdict.UNSCORED]

    def shares(self) -> dict[Verdict, float]:
        judged = (Verdict.RIGHT, Verdict.UNSURE, Verdict.WRONG) if self.scored else ()
        return {verdict: self.verdicts[verdict] / self.scored for verdict in judged}

    def summary(self) -> str:
        shares = ", ".join(f"{share:.0%} {verdict}" for verdict, share in self.shares().items())
        return (
            f"{self.verdicts.total():,} results and {self.detections:,} detections came through.\n"
            + (f"Of {self.scored:,} scored results: {shares}." if shares else "None was scored.")
        )
