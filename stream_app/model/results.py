"""What the engine gives back. Encoded as JSON, these records are the published messages."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

MESSAGE_VERSION = 1
UNKNOWN = "unknown"


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A stretch of a stream (`stream`, `run` and `id`) or of a file (`path`), and its label.

    `channel`, counted from 1, is set where a file's channels are classified apart.
    `missing` names the sensor channels that it was judged without. `departure` says how far it
    lies from normal, where 1 is the alarm's threshold, and `departing` by which channels most.
    `reason` says why the label is unknown: silent, unfamiliar, unsure or background.
    """

    version: int
    model: str
    id: str | None = None
    stream: str | None = None
    run: str | None = None
    path: str | None = None
    channel: int | None = None
    start_s: float
    end_s: float
    start: datetime | None = None
    end: datetime | None = None
    label: str
    confidence: float
    missing: tuple[str, ...] = ()
    departure: float | None = None
    departing: tuple[str, ...] = ()
    reason: str | None = None


class Result(Record, frozen=True, kw_only=True, omit_defaults=True):
    """The memberships of one window after the T-step, or of a whole file."""

    top: str
    present: dict[str, float]
    memberships: dict[str, float]


class ChunkRange(Struct, frozen=True):
    """The messages that hold a detection's samples, among those of other streams."""

    topic: str
    partition: int
    first_offset: int
    last_offset: int


class Detection(Record, frozen=True, kw_only=True, omit_defaults=True):
    """One event, or one piece of a long one. `profile` and `template` are feature → class → degree.

    Classes whose degree rounds to zero are left out of both. `weights` is each feature's share in
    the decision, and `threshold` the confidence that the label needed. The odds were multiplied by
    `familiarity`, which is under 1 for a sound unlike those that the model was trained on.
    """

    continues: bool
    profile: dict[str, dict[str, float]]
    template: dict[str, dict[str, float]]
    chunks: ChunkRange | None = None
    low_hz: float | None = None
    high_hz: float | None = None
    weights: dict[str, float] = {}
    threshold: float | None = None
    familiarity: float | None = None


class Cause(StrEnum):
    """Why a stream has no results, or poorer ones."""

    OK = "ok"
    WAITING = "waiting"
    REJECTED = "rejected"
    GAPS = "gaps"
    OUT_OF_ORDER = "out_of_order"
    CLOCK_STOPPED = "clock_stopped"
    TOO_SLOW = "too_slow"
    MISSING_CHANNELS = "missing_channels"
    STUCK_CHANNELS = "stuck_channels"


class Status(Struct, frozen=True, kw_only=True):
    """What ails a stream, until its next status. `reason` says so in words, with the remedy."""

    version: int
    model: str
    stream: str
    run: str
    time: datetime
    cause: Cause
    channels: tuple[str, ...]
    reason: str
    has_results: bool
