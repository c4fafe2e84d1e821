"""A folder with one table for each sensor, as phones and wearables save a recording."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress
from pathlib import Path

import numpy as np

from features.arrays import Floats
from stream_app.errors import InputError
from stream_app.recordings.options import ReadOptions
from stream_app.recordings.sensors import SensorFile
from stream_app.recordings.series import SensorRecording

_SENSOR = re.compile(
    r"(?:(?:linear|total|user|watch|raw)[ _]?)?(?:accel[a-z]*|gyro[a-z]*|magnet[a-z]*|gravity"
    r"|orientation|rotation[a-z]*|quaternion|baro[a-z]*|pressure|temperature|humidity|compass"
    r"|location|heart[ _]?rate|(?<![a-z])(?:acc|gyr|mag|gps|temp|hr|e[cem]g|ppg|eda|bvp)(?![a-z]))"
    r"(?:[ _]?uncalibrated)?",
    re.IGNORECASE,
)
_MOST_SENSORS = 40
_BRIDGED_STEPS = 4
_TOGETHER_S = 60


def is_one_recording(tables: list[Path], options: ReadOptions) -> bool:
    """Whether a folder's tables are named after sensors, or begin together and share no channel."""
    takes: dict[str, set[str]] = defaultdict(set)
    for path in tables:
        if found := _SENSOR.search(path.stem):
            takes[_SENSOR.sub("", path.stem).casefold()].add(found[0].casefold())
    together = sum(len(sensors) > 1 for sensors in takes.values())
    if together > 1:
        raise InputError(
            f"{tables[0].parent}: holds several recordings with a table for each sensor; "
            "put each recording in a folder of its own"
        )
    if together or not 1 < len(tables) <= _MOST_SENSORS:
        return bool(together)
    seen: set[str] = set()
    starts = []
    try:
        for path in tables:
            file = SensorFile(path, options)
            if seen & (names := {name.casefold() for name in file.names}):
                return False
            seen |= names
            starts.append(file.first_s)
    except InputError:  # it is named when it is read
        return False
    return max(starts) - min(starts) < _TOGETHER_S


class SensorFolder(SensorRecording):
    """Every channel at the times of the fastest sensor; named like `Gyroscope.x` if names clash."""

    def __init__(self, folder: Path, tables: list[Path], options: ReadOptions) -> None:
        super().__init__(str(folder))
        files: dict[str, SensorFile] = {}
        for path in tables:
            found = _SENSOR.search(path.stem)
            sensor = found[0] if found and found[0] not in files else path.stem
            try:
                files[sensor] = SensorFile(path, options)
            except InputError as error:
                if found:
                    raise
                self.note(f"left out: {error}")
        if not files:
            raise InputError(f"{folder}: none of its tables can be used")
        self._files = list(files.values())
        # Of sensors that are about as fast, always the same one leads.
        fastest = min(file.step_s or np.inf for file in self._files)
        self._lead = next(f for f in self._files if (f.step_s or np.inf) <= 1.2 * fastest)
        self.step_s, self.utc = self._lead.step_s, self._lead.utc
        names = [name for file in self._files for name in file.names]
        if len(set(map(str.casefold, names))) < len(names):
            names = [f"{sensor}.{name}" for sensor, file in files.items() for name in file.names]
        self._kept = [not options.ignores(name) for name in names]
        self.columns = self.names = tuple(compress(names, self._kept))

    @property
    def how(self) -> str:
        return f"one recording, with a table for each sensor; {self._lead.how}"

    def arrays(self) -> Iterator[tuple[Floats, Floats]]:
        followers = [None if file is self._lead else _Follower(file) for file in self._files]
        for times, values in self._lead.arrays():
            parts = [follower.at(times) if follower else values for follower in followers]
            yield times, np.hstack(parts)[:, self._kept]
        for file, follower in zip(self._files, followers, strict=True):
            apart = ["shares no time with the others"] if follower and not follower.met else []
            for remark in file.notes + apart:
                self.note(f"{Path(file.stream).name}: {remark}")


class _Follower:
    """One sensor's values at another's times; NaN where it has no readings near."""

    def __init__(self, file: SensorFile) -> None:
        self._parts, self._reach = file.arrays(), _BRIDGED_STEPS * file.step_s
        self._rows = np.zeros((0, len(file.names) + 1))
        self.met = False

    def at(self, times: Floats) -> Floats:
        rows = self._rows
        while (not len(rows) or rows[-1, 0] < times.max()) and (part := next(self._parts, None)):
            rows = np.vstack([rows[rows[:, 0] >= times.min() - self._reach], np.c_[part]])
        self._rows = rows = rows[np.argsort(rows[:, 0], kind="stable")]
        values = np.full((len(times), rows.shape[1] - 1), np.nan)
        for channel, column in enumerate(rows[:, 1:].T):
            own, known = rows[~np.isnan(column), 0], column[~np.isnan(column)]
            first = np.searchsorted(own, times - self._reach / 2)
            near = first < np.searchsorted(own, times + self._reach / 2, "right")
            if near.any():
                values[near, channel], self.met = np.interp(times[near], own, known), True
        return values
