"""Showing the stations: as a live table, or as plain lines."""

from rich.bar import Bar
from rich.console import Console, ConsoleOptions, RenderResult
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from stream_app.demo.score import Score, Station, Verdict, heard_in
from stream_app.model.results import UNKNOWN, Result

_COLOURS = {
    Verdict.RIGHT: "green",
    Verdict.UNSURE: "yellow",
    Verdict.WRONG: "red",
    Verdict.UNSCORED: "dim",
}
_MARKS = {Verdict.RIGHT: "✓", Verdict.UNSURE: "?", Verdict.WRONG: "✗", Verdict.UNSCORED: "·"}
_LINES_AROUND = 9  # the facts above the table, its header, and the score below
_WIDEST = 110


def plain_line(station: Station) -> str:
    assert station.result is not None
    return (
        f"{station.name:<8} playing {_playing(station)}, "
        f"heard {_heard(station.result)}: {station.verdicts[-1]}"
    )


class Screen:
    """Draws the score as it is at the time, in the room that the terminal has."""

    def __init__(self, score: Score) -> None:
        self._score = score
        self._waiting = Spinner("dots", "The stations are playing; the worker is joining its group")

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        stations = self._score.stations.values()
        room = (console.height - _LINES_AROUND) // max(len(stations), 1)
        width = min(options.max_width, _WIDEST)
        name_width = (width - 26) * 9 // 20
        table = Table(box=None, width=width, header_style="dim", pad_edge=False)
        table.add_column("STATION", width=7, style="bold")
        table.add_column("PLAYING, HEARD", width=name_width + 8, no_wrap=True)
        table.add_column("CLASSES", width=max(name_width - 6, 10), no_wrap=True)
        table.add_column(ratio=1)
        table.add_column(width=4)
        for station in stations:
            for row in _rows(station, name_width)[: max(2, room)]:
                table.add_row(*row)
        yield Text()
        yield table
        yield self._footer()

    def _footer(self) -> Text | Spinner:
        score = self._score
        if not score.verdicts:
            return self._waiting
        footer = Text(f"{score.scored:,} results scored:")
        for verdict, share in score.shares().items():
            footer.append(f"   {_MARKS[verdict]} {share:.0%} {verdict}", _COLOURS[verdict])
        return footer.append("   Ctrl-C stops", "dim")


def _rows(station: Station, width: int) -> list[list[Text | Bar]]:
    """Three lines and a blank one: the truth, the decision and its history, beside the bars."""
    rows: list[list[Text | Bar]] = [[Text(), Text()] for _ in range(4)]
    rows[0][0] = Text(station.name)
    if (result := station.result) is None:
        rows[0][1] = Text("♪ …", "dim")
        return rows
    verdict = station.verdicts[-1]
    rows[0][1] = Text(f"♪ {_playing(station)}")
    rows[1][1] = Text(f"{_MARKS[verdict]} {_heard(result)}", f"bold {_COLOURS[verdict]}")
    if verdict is Verdict.UNSCORED and station.truth:
        rows[1][1] = Text(f"{_MARKS[verdict]} it is changing", _COLOURS[verdict])
    history = list(station.verdicts)[-width:]
    rows[2][1] = Text.assemble("  ", *(("━", _COLOURS[past]) for past in history))
    # Memberships add up to 1, so classes that are present together show their confidences.
    degrees = result.memberships | result.present
    if result.departure is not None:
        degrees = {"departure": result.departure}
    ranked = sorted(degrees.items(), key=lambda pair: -pair[1])
    for row, (name, degree) in zip(rows[:3], ranked, strict=False):
        style = "" if name in result.present else "dim"
        bar = Bar(1, 0, degree, color="green" if name in station.truth else "blue")
        row += [Text(_shown(name), style), bar, Text(f"{degree:.2f}"[:4], style)]
    return rows


def _playing(station: Station) -> str:
    return _shown(" + ".join(station.truth) or "(no label)")


def _heard(result: Result) -> str:
    names = " + ".join(heard_in(result)) or UNKNOWN
    return _shown(f"{names} ({', '.join(result.departing)})" if result.departing else names)


def _shown(name: str) -> str:
    """A class's name comes from the user's files, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in name)
