import io

import pytest
from rich.console import Console

from stream_app.demo.score import Score, Verdict, judge
from stream_app.demo.screen import Screen
from stream_app.demo.stations import STATIONS, Clip
from stream_app.model.inputs import Example, Span
from stream_app.model.results import Result


def result(label, stream=STATIONS[0], start_s=0):
    memberships = {"Gryllus": 0.7, "[red]Nemobius\x1b[2J": 0.2, "Oecanthus " * 9: 0.1}
    return Result(
        version=1, model="m", stream=stream, start_s=start_s, end_s=start_s + 1,
        label=label, confidence=0.9, top="Gryllus", present={}, memberships=memberships,
    )  # fmt: skip


@pytest.mark.parametrize(
    ("label", "truth", "verdict"),
    [
        ("a", "a", Verdict.RIGHT),
        ("b", "a", Verdict.WRONG),
        ("unknown", "a", Verdict.UNSURE),
        ("unknown", "Noise", Verdict.RIGHT),
        ("a", "Noise", Verdict.WRONG),
        ("a", None, Verdict.UNLABELLED),
    ],
)
def test_verdicts(label, truth, verdict):
    assert judge(label, truth) is verdict


def test_the_truth_follows_timed_labels():
    clip = Clip(Example("e", None, (Span("a", 20, 22), Span("b", 23, 24)), "g"), shift_s=20)
    assert [clip.truth(result("a", start_s=s)) for s in range(4)] == ["a", "a", None, "b"]


def test_unlabelled_windows_are_not_scored():
    score = Score()
    for label, truth in [("a", "a"), ("a", "a"), ("b", "a"), ("unknown", "a"), ("a", None)]:
        score.add(result(label), truth)
    assert score.summary() == (
        "0 detections and 5 results came through: 50% right, 25% unknown, 25% wrong."
    )


@pytest.mark.parametrize(("width", "height"), [(80, 24), (60, 18), (200, 50)])
def test_the_table_fits_and_names_stay_text(width, height):
    score = Score()
    for station in STATIONS:
        score.add(result("Gryllus", station), "Gryllus")
    console = Console(file=io.StringIO(), width=width, height=height)
    console.print(Screen(score))
    text = console.file.getvalue()
    assert len(text.splitlines()) <= height - 5  # the facts above it stay in view
    assert text.count("✓ Gryllus") == text.count("[red]Nemo") == text.count("0.70") == 4
    assert "\x1b" not in text
