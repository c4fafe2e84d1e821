"""What the relay writes on each copy, so that one made twice is used once."""

from collections.abc import Iterable

import msgspec

HEADER = "stridula.origin"
PARTS = 4096  # a message gives fewer copies than this, one for each of its streams


class Origin(msgspec.Struct, frozen=True, array_like=True):
    """The user's message, and the `problem` if it is unusable.

    `copied` has the last `serial` of each partition so far, this one included. Serials can be
    compared within an `epoch`, which lasts until the topic is read from the start again.
    """

    topic: str
    partition: int
    serial: int  # offset × PARTS + part
    epoch: str
    copied: list[int]
    problem: str | None = None

    @property
    def offset(self) -> int:
        return self.serial // PARTS


def origin_of(headers: Iterable[tuple[str, bytes | None]]) -> Origin | None:
    for name, value in headers:
        if name == HEADER:
            try:
                return _decode(value or b"")
            except msgspec.DecodeError:
                return None
    return None


class Copies:
    """One copy tells all that came before it, so a reader may start anywhere in the log."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[str, dict[int, int]]] = {}

    def is_repeat(self, partition: int, origin: Origin) -> bool:
        epoch, copied = self._seen.get(partition, ("", {}))
        if epoch != origin.epoch:
            self._seen[partition] = epoch, copied = origin.epoch, {}
        if origin.serial <= copied.get(origin.partition, -1):
            return True
        for source, serial in enumerate(origin.copied):
            copied[source] = max(serial, copied.get(source, -1))
        return False


_decode = msgspec.json.Decoder(Origin).decode
