"""Which column of a label table holds what, by the names that people and other tools use."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from stream_app.errors import InputError
from stream_app.recordings.clocks import UNIT_NAMES, UNITS_PER_SECOND
from stream_app.recordings.numbers import is_number
from stream_app.recordings.remarks import quoted
from stream_app.recordings.tables import Table, column_key

# Patterns match a `column_key`.
FILE = (
    *("path", "Begin Path", "Begin File", "file path", "file", "file name", "IN FILE"),
    *("notated_path", "audio path", "audio file", "sound file", "sound.files", "recording"),
)
_FILE_KEYS = frozenset(map(column_key, FILE))
_UNIT = rf"(?:time|offset)?(?:in)?(?P<unit>{UNIT_NAMES}|samples?)?"
_OF = "(?:event|segment|call|label|t|time)?"
START = re.compile(rf"(?:{_OF}(?:start|begin|onset)|from|tmin|timemin|mint){_UNIT}")
END = re.compile(rf"(?:{_OF}(?:end|stop|offset)|to|tmax|timemax|maxt){_UNIT}")
DURATION = re.compile(rf"(?:duration|length){_UNIT}")
LOW = re.compile(r"(?:low|lower|min)(?:f|freq|frequency|(?=k?hz))(?P<unit>k?hz)?")
HIGH = re.compile(r"(?:high|upper|max)(?:f|freq|frequency|(?=k?hz))(?P<unit>k?hz)?")
_LIKE_A_TIME = re.compile(
    r"(?:^|[\W_])(?:t\d?|s|ms|secs?|seconds|from|to|until|pos|position)(?:$|[\W_])"
    r"|start|begin|onset|offset|stop|time|(?<![a-z])end",
    re.IGNORECASE,
)
_SPECIES_NAMES = ("Scientific name", "Common name", "Species Code")
_USUAL_LABEL = re.compile(
    r"(?:annotation|class|tag|label)(?:e?s)?|(?:common|scientific|class)name|species(?:code|name)?"
    r"|manualid|autoid|category|eventlabel"
)
_LIKELY_LABEL = re.compile(r".*(?:type|species|taxon|class|label)|call|song|sound|syllable")
_BOOKKEEPING = re.compile(
    r"|view|channel|group|fold|split|no|n|nr|id|row|index|sequence|unnamed\d+|(?:begin|end).*|by"
    r"|.*(?:selec|observer|annotator|analyst|review|recordist|recorder|author|user|initials"
    r"|[^b]edby|quality|certain|confiden|score|rating|verified|checked|valid|note|comment|remark"
    r"|date|time|site|location|station|distance|number|file|path|folder).*"
)


class Measure(NamedTuple):
    """A column of times or frequencies, and its unit as named."""

    column: int
    unit: str

    @property
    def in_samples(self) -> bool:
        return self.unit.startswith("sample")

    @property
    def scale(self) -> float:
        """To seconds or hertz."""
        return 1e3 if self.unit == "khz" else 1 / UNITS_PER_SECOND.get(self.unit, 1)


def heads_labels(row: Sequence[str], label_column: str | None) -> bool:
    keys = [column_key(cell) for cell in row]
    labelled = any(map(_USUAL_LABEL.fullmatch, keys)) or (
        label_column is not None and column_key(label_column) in keys
    )
    if any(map(START.fullmatch, keys)):
        return labelled or any(map(END.fullmatch, keys))
    return labelled and not _FILE_KEYS.isdisjoint(keys)


def heads_selections(row: Sequence[str]) -> bool:
    """Whether a table surely marks times in recordings, and is no list of deployments."""
    keys = set(map(column_key, row))
    placed = "offset" in keys or any(map(START.fullmatch, keys))
    return "begintimes" in keys or (placed and bool(keys & _FILE_KEYS))


class Columns:
    """Hands out a table's filled columns, so that those which nobody took can be named."""

    def __init__(self, table: Table, free: list[int]) -> None:
        self._table = table
        self._free = {c: column_key(table.names[c]) for c in free if any(table.texts(c))}

    @property
    def left(self) -> list[str]:
        return [self._table.names[column] for column in self._free]

    def take(self, *names: str) -> int | None:
        """The column with the first of these names."""
        for key in map(column_key, names):
            for column in (column for column, its in self._free.items() if its == key):
                del self._free[column]
                return column
        return None

    def measure(self, pattern: re.Pattern[str]) -> Measure | None:
        """One that states its unit outranks one that does not, and that a count of samples."""
        found = [
            Measure(column, match["unit"] or "")
            for column, key in self._free.items()
            if (match := pattern.fullmatch(key))
        ]
        found = [one for one in found if not one.in_samples] or found
        found = [one for one in found if one.unit] or found
        if len({tuple(self._table.texts(one.column)) for one in found}) > 1:
            names = quoted([self._table.names[one.column] for one in found])
            raise self._error(f"{names} disagree; leave all but one out with --ignore-column")
        for one in found:
            del self._free[one.column]
        return found[0] if found else None

    def refuse_times(self) -> None:
        """Without a start, a label covers its whole file, which a column of times would belie."""
        for name in filter(_LIKE_A_TIME.search, self.left):
            if not DURATION.fullmatch(column_key(name)):
                raise self._error(
                    f"the column {name!r} looks like a time and is not understood; call a label's "
                    "times start_s and end_s, or leave it out with --ignore-column"
                )

    def labels(self, chosen: str | None, is_raven: bool) -> tuple[list[int], bool]:
        """The column of labels, or those of a species' two names; and whether that is a guess."""
        table, free = self._table, self._free
        possible = [
            column
            for column, key in free.items()
            if not (_BOOKKEEPING.fullmatch(key) or table.names[column].endswith(")"))
        ]
        if chosen is not None:
            if table.find(chosen) is None and len(table):
                raise self._choose(f"has no column {chosen!r}", possible)
            return [] if (column := self.take(chosen)) is None else [column], False
        if not is_raven and (column := self.take("label", "MANUAL ID")) is not None:
            return [column], False
        usual = [column for column, key in free.items() if _USUAL_LABEL.fullmatch(key)]
        names = [c for name in _SPECIES_NAMES for c in usual if free[c] == column_key(name)]
        if len(names) == len(usual) > 1:  # BirdNET's tables name one species in several ways
            names = [column for column in names if free[column] != "speciescode"]
            return [column for column in names if free.pop(column)], False
        likely = [column for column in possible if _LIKELY_LABEL.fullmatch(free[column])]
        worded = [c for c in possible if not all(map(is_number, filter(None, table.texts(c))))]
        candidates = usual or likely or worded
        if len({tuple(table.texts(column)) for column in candidates}) > 1:
            raise self._choose("more than one column could hold the labels", candidates)
        for column in candidates:
            del free[column]
        return candidates[:1], not (usual or likely)

    def _choose(self, problem: str, columns: list[int]) -> InputError:
        names = quoted([self._table.names[column] for column in columns]) or "none that can be seen"
        return self._error(f"{problem}; choose with --label-column from: {names}")

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self._table.path}: {problem}")
