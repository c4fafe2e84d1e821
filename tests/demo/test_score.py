import io
from types import SimpleNamespace

import pytest
from rich.console import Console

from stream_app.demo.score import Score, Verdict, judge
from stream_app.demo.screen import Screen
from stream_app.demo.stations import STATIONS, Clip, Programme, Truth
from stream_app.model.inputs import Example, Span
from stream_app.model.results import Result


def result(label, stream=STATIONS[0], start_s=0):
    memberships = {"Gryllus": 0.7, "[red]Nemobius\x1b[2J": 0.2, "Oecanthus " * 9: 0.1}
    return Result(
        version=1, model="m", stream=stream, start_s=start_s, end_s=start_s + 1,
        label=label, confidence=0.9, top="Gryllus",
        present={} if label == "unknown" else {label: 0.9}, memberships=memberships,
    )  # fmt: skip


@pytest.mark.parametrize(
    ("heard", "playing", "verdict"),
    [
        (["a"], ["a"], Verdict.RIGHT),
        (["b"], ["a"], Verdict.WRONG),
        ([], ["a"], Verdict.UNSURE),
        (["b", "a"], ["a", "b"], Verdict.RIGHT),
        (["a"], ["a", "b"], Verdict.UNSURE),
        (["a", "b"], ["a"], Verdict.WRONG),
        ([], ["Noise"], Verdict.RIGHT),
        (["a"], ["Noise"], Verdict.WRONG),
        (["a"], [], Verdict.UNSCORED),
    ],
)
def test_verdicts(heard, playing, verdict):
    assert judge(heard, Truth(tuple(playing))) is verdict


def test_the_truth_follows_timed_labels_and_changes_of_recording():
    timed = Example("t", None, (Span("a", 20, 22), Span("b", 23, 24)), "t")
    programme = Programme(
        [], SimpleNamespace(window_s=1, hop_s=0.5, span=5, is_audio=True, normal=None), []
    )
    programme.runs[""] = [Clip(0, timed, 20), Clip(4, Example("c", None, (Span("c"),), "c"), 0)]
    truths = [programme.truth(result("c", start_s=second)) for second in range(7)]
    assert ["".join(truth.labels) for truth in truths] == ["a", "a", "", "b", "c", "c", "c"]
    assert [judge(["c"], truth) for truth in truths[4:]] == ["not scored", "not scored", "right"]


def test_unlabelled_windows_are_not_scored():
    score = Score()
    for label, truth in [("a", "a"), ("a", "a"), ("b", "a"), ("unknown", "a"), ("a", "")]:
        score.add(result(label), Truth(tuple(truth)))
    assert score.summary() == (
        "5 results and 0 detections came through.\n"
        "Of 4 scored results: 50% right, 25% missed, 25% wrong."
    )


@pytest.mark.parametrize(("width", "height"), [(80, 24), (60, 18), (200, 50)])
def test_the_table_fits_and_names_stay_text(width, height):
    score = Score()
    for station in STATIONS:
        score.add(result("Gryllus", station), Truth(("Gryllus",)))
    console = Console(file=io.StringIO(), width=width, height=height)
    console.print(Screen(score))
    text = console.file.getvalue()
    assert len(text.splitlines()) <= height - 5  # the facts above it stay in view
    assert text.count("✓ Gryllus") == text.count("[red]Nemo") == text.count("0.90") == 4
    assert "\x1b" not in text
