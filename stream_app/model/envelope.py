"""The file that holds a fitted object: a signature, a SHA-256 digest, and MessagePack data.

Reading one runs no code from it: objects are rebuilt only from a given list of dataclasses.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import msgpack

from stream_app.errors import StridulaError
from stream_app.files import atomic_path

FORMAT_VERSION = 1
_SIGNATURE = b"STRIDULA\n"
_DIGEST_SIZE = hashlib.sha256().digest_size


def content_hash(stored: object) -> str:
    return hashlib.sha256(msgpack.encode(_plain(stored))).hexdigest()[:16]


def write_archive(path: Path, kind: str, stored: object) -> None:
    body = msgpack.encode({"version": FORMAT_VERSION, "kind": kind, "content": _plain(stored)})
    with atomic_path(path) as scratch:
        scratch.write_bytes(_SIGNATURE + hashlib.sha256(body).digest() + body)


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE


def read_archive(path: Path, kind: str, allowed_classes: Iterable[type]) -> Any:
    try:
        with path.open("rb") as file:
            if file.read(len(_SIGNATURE)) != _SIGNATURE:
                raise StridulaError(f"{path} is not a Stridula {kind}; check the path")
            digest, body = file.read(_DIGEST_SIZE), file.read()
    except OSError as error:
        raise StridulaError(f"cannot read the {kind} {path}: {error.strerror}") from error
    damaged = StridulaError(f"{path} is damaged; copy the {kind} again, or train it again")
    if hashlib.sha256(body).digest() != digest:
        raise damaged
    try:
        archive = msgpack.decode(body)
        if archive["version"] > FORMAT_VERSION:
            raise StridulaError(
                f"{path} has format {archive['version']}, newer than this Stridula's "
                f"{FORMAT_VERSION}; upgrade Stridula"
            )
        if archive["kind"] != kind:
            raise StridulaError(f"{path} holds a {archive['kind']}, not a {kind}; check the path")
        return _rebuilt(archive["content"], {cls.__name__: cls for cls in allowed_classes})
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise damaged from error


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        parts = {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
        return {"class": type(value).__name__, "fields": parts}
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.str, "shape": value.shape, "data": value.tobytes()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _rebuilt(value: Any, classes: dict[str, type]) -> Any:
    if isinstance(value, list):
        return tuple(_rebuilt(item, classes) for item in value)
    if not isinstance(value, dict):
        return value
    if "dtype" in value:
        return np.frombuffer(value["data"], value["dtype"]).reshape(value["shape"])
    parts = {name: _rebuilt(part, classes) for name, part in value["fields"].items()}
    return classes[value["class"]](**parts)
