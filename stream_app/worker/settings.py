"""What an operator can set on a worker, with the defaults."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class WorkerSettings:
    group: str
    output_prefix: str
    topic: str | None = None  # the user's, of which the chunks topic is then a copy
    idle_timeout: float = 60
    max_streams: int = 5000
    session_timeout: float = 10
    stall_timeout: float = 120
