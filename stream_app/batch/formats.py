"""The result formats. To add one, subclass `Format` and list it in `FORMATS`."""

import io
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import msgspec

from stream_app.batch.orders import Event, Heard, Judge, Settings, printable
from stream_app.model.results import Detection, Result
from stream_app.recordings.tables import as_text, write_csv


class Format:
    """One output file: a header, then each recording's rows.

    A format writes either records as they come, or a recording's whole events at its end.
    """

    suffix: ClassVar[str]
    of_events: ClassVar[bool] = False
    holds_many: ClassVar[bool] = True

    def __init__(self, model: Judge, settings: Settings) -> None:
        self._model, self._settings = model, settings

    def header(self) -> bytes:
        return b""

    def records(self, records: Sequence[Result | Detection]) -> bytes:
        """Called in any process and in any order."""
        return b""

    def events(self, heard: Heard, events: list[Event]) -> bytes:
        """Called in the order in which they are written."""
        return b""


class JsonLines(Format):
    suffix = ".jsonl"

    def records(self, records: Sequence[Result | Detection]) -> bytes:
        return msgspec.json.Encoder().encode_lines(records)


class Csv(Format):
    suffix = ".csv"

    def header(self) -> bytes:
        names = ["path", "start_s", "end_s", "start", "end", "label", "confidence"]
        if self._settings.per == "event":
            return table_bytes([[*names, "continues", *self._further]])
        degrees = [f"membership:{name}" for name in self._model.classes]
        return table_bytes([[*names, "top", "present", *degrees, *self._further]])

    def records(self, records: Sequence[Result | Detection]) -> bytes:
        return table_bytes(map(self._row, records))

    @cached_property
    def _further(self) -> list[str]:
        """The fields that only some runs fill."""
        if not self._model.is_audio:
            return ["missing", "departure", "departing"]
        names = ["low_hz", "high_hz"] if self._settings.per == "event" else []
        return names + ["channel"] * (self._settings.reading.channel == "each")

    def _row(self, record: Result | Detection) -> list[object]:
        row: list[object] = [record.path, record.start_s, record.end_s]
        row += [utc_text(record.start), utc_text(record.end), record.label, record.confidence]
        if isinstance(record, Detection):
            row.append("true" if record.continues else "false")
        else:
            row += [record.top, "|".join(record.present)]
            row += map(record.memberships.get, self._model.classes)
        further = (getattr(record, name) for name in self._further)
        return row + ["|".join(value) if isinstance(value, tuple) else value for value in further]


class Raven(Format):
    """Begin times run on across the recordings, as in Raven's view of a file sequence.

    Raven and Audacity show a time-expanded file as it plays, so their tables do too.
    """

    suffix = ".selections.txt"
    of_events = True

    def __init__(self, model: Judge, settings: Settings) -> None:
        super().__init__(model, settings)
        self._selections, self._elapsed_s = 0, 0.0
        self._begins_s: dict[str, float] = {}

    def header(self) -> bytes:
        return (
            b"Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\t"
            b"High Freq (Hz)\tBegin File\tBegin Path\tFile Offset (s)\tAnnotation\tConfidence\t"
            b"Start (UTC)\tMixed Channels\n"
        )

    def events(self, heard: Heard, events: list[Event]) -> bytes:
        path = Path(heard.path).absolute()
        chosen, slower = self._settings.reading.channel, heard.expansion
        all_heard = (0.0, min(heard.rate, self._model.rate) / 2)
        if heard.path not in self._begins_s:
            self._begins_s[heard.path] = self._elapsed_s
            self._elapsed_s += heard.stretches[-1][1] * slower
        begin_s = self._begins_s[heard.path]
        rows = [
            [
                *(number, "Spectrogram 1", event.channel or chosen or 1),
                *(_fixed(begin_s + time * slower) for time in (event.start_s, event.end_s)),
                *(hertz / slower for hertz in event.band or all_heard),
                *(path.name, printable(path), _fixed(event.start_s * slower)),
                *(event.label, event.confidence, utc_text(heard.time_at(event.start_s))),
                None if chosen else "yes",
            ]
            for number, event in enumerate(events, self._selections + 1)
        ]
        self._selections += len(events)
        return table_bytes(rows, "\t")


class Audacity(Format):
    suffix = ".txt"
    of_events = True
    holds_many = False

    def events(self, heard: Heard, events: list[Event]) -> bytes:
        lines, slower = [], heard.expansion
        for event in events:  # Audacity knows no quoting
            label = as_text(" ".join(event.label.split()))
            lines.append(f"{event.start_s * slower:.6f}\t{event.end_s * slower:.6f}\t{label}\n")
            if event.band:
                lines.append(f"\\\t{event.band[0] / slower:.6f}\t{event.band[1] / slower:.6f}\n")
        return "".join(lines).encode()


class BirdNet(Format):
    """A class has one name, unless it is written `Scientific name_Common name` as in BirdNET."""

    suffix = ".birdnet.csv"
    of_events = True

    def header(self) -> bytes:
        return b"Start (s),End (s),Scientific name,Common name,Confidence,File\n"

    def events(self, heard: Heard, events: list[Event]) -> bytes:
        return table_bytes(
            [event.start_s, event.end_s, *_two_names(event.label), event.confidence, heard.path]
            for event in events
        )


FORMATS: dict[str, type[Format]] = {
    "jsonl": JsonLines,
    "csv": Csv,
    "raven": Raven,
    "audacity": Audacity,
    "birdnet": BirdNet,
}


def table_bytes(rows: Iterable[Iterable[object]], separator: str = ",") -> bytes:
    text = io.StringIO()
    write_csv(text, rows, separator)
    return text.getvalue().encode()


def utc_text(time: datetime | None) -> str | None:
    return time.isoformat().replace("+00:00", "Z") if time else None


def _fixed(seconds: float) -> str:
    return f"{seconds:.6f}"


def _two_names(label: str) -> tuple[str, str]:
    scientific, _, common = label.partition("_")
    return (scientific, common) if common and " " in scientific else (label, label)
