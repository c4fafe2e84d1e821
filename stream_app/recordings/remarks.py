"""What the user is told about recordings, said once however many it holds for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

type Tell = Callable[[str], None]


class Remarks:
    def __init__(self) -> None:
        self._places: dict[str, dict[Path | str, None]] = {}

    def __call__(self, place: Path | str, remark: str) -> None:
        self._places.setdefault(remark, {})[place] = None

    def __iter__(self) -> Iterator[str]:
        for remark, (first, *others) in self._places.items():
            yield f"{first}{f' and {len(others):,} more' if others else ''}: {remark}"


@dataclass(frozen=True)
class Account:
    """Of loading training data: recordings to `skip`, what to `note`, and how each was `read`."""

    skip: Tell
    note: Remarks = field(default_factory=Remarks)
    read: Remarks = field(default_factory=Remarks)


def quoted(names: list[str] | tuple[str, ...]) -> str:
    return ", ".join(map(repr, names))
