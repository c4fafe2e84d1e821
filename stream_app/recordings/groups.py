"""Which recordings must never be split between training and testing."""

import hashlib
import os
from collections import defaultdict
from pathlib import Path


class Groups:
    """Sets of keys that grow together whenever they share one."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}

    def join(self, keys: list[str]) -> None:
        """A new set is named after its first key. Empty keys are ignored."""
        roots = [self.name(key) for key in dict.fromkeys(keys) if key]
        oldest = next((root for root in roots if root in self._parents), roots[0])
        self._parents.update(dict.fromkeys(roots, oldest))

    def name(self, key: str) -> str:
        while (parent := self._parents.get(key, key)) != key:
            key = parent
        return key


def find_copies(files: list[str]) -> list[list[str]]:
    """Sets of files with the same content. Only those that look alike are read in full."""
    sets = [files]
    for fingerprint in (os.path.getsize, _middle, _digest):
        alike = defaultdict(list)
        for index, candidates in enumerate(sets):
            for file in candidates:
                alike[index, fingerprint(file)].append(file)
        sets = [candidates for candidates in alike.values() if len(candidates) > 1]
    return sets


def _middle(file: str) -> bytes:
    with Path(file).open("rb") as content:
        content.seek(content.seek(0, os.SEEK_END) // 2)
        return content.read(256)


def _digest(file: str) -> bytes:
    with Path(file).open("rb") as content:
        return hashlib.file_digest(content, "blake2b").digest()
