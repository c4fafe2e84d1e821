"""The results that have come back, beside what was really playing."""

from collections import Counter, deque
from dataclasses import dataclass, field
from enum import StrEnum

from stream_app.demo.stations import STATIONS
from stream_app.model.inputs import is_background
from stream_app.model.results import UNKNOWN, Result


class Verdict(StrEnum):
    RIGHT = "right"
    UNSURE = "unknown"
    WRONG = "wrong"
    UNLABELLED = "unlabelled"


def judge(label: str, truth: str | None) -> Verdict:
    if truth is None:
        return Verdict.UNLABELLED
    if label == (UNKNOWN if is_background(truth) else truth):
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

    def add(self, result: Result, truth: str | None) -> Station:
        station, verdict = self.stations[result.stream or ""], judge(result.label, truth)
        station.result, station.truth = result, truth
        station.verdicts.append(verdict)
        self.verdicts[verdict] += 1
        return station

    def shares(self) -> dict[Verdict, float]:
        """Of the windows whose true class is known."""
        labelled = self.verdicts.total() - self.verdicts[Verdict.UNLABELLED]
        judged = (Verdict.RIGHT, Verdict.UNSURE, Verdict.WRONG)
        return {verdict: self.verdicts[verdict] / labelled for verdict in judged if labelled}

    def summary(self) -> str:
        counts = f"{self.detections:,} detections and {self.verdicts.total():,} results"
        shares = ", ".join(f"{share:.0%} {verdict}" for verdict, share in self.shares().items())
        return f"{counts} came through: {shares or 'none labelled'}."
