"""The file that holds a model or a combiner: a signature, a SHA-256 digest, and MessagePack data.

The data is a small header of tagged parts, and little-endian arrays named by their place in it,
such as `model/c-step/members/0/directions`. Reading runs no code from the file.
"""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import msgpack

from stream_app.errors import StridulaError
from stream_app.files import atomic_path
from stream_app.model.format_1 import migrated
from stream_app.model.parts import TAG, Table, UnknownNameError, from_tree, to_tree

FORMAT_VERSION = 2
_SIGNATURE = b"STRIDULA\n"
_DIGEST_SIZE = hashlib.sha256().digest_size


def write_archive(path: Path, stored: object, table: Table) -> None:
    tree = to_tree(stored, table)
    from_tree(tree, table)  # what would not open again must fail now
    arrays: dict[str, Any] = {}
    header = _without_arrays(tree, tree[TAG], arrays)
    body = msgpack.encode(
        {"version": FORMAT_VERSION, "kind": tree[TAG], "header": header, "arrays": arrays}
    )
    with atomic_path(path) as scratch:
        scratch.write_bytes(_SIGNATURE + hashlib.sha256(body).digest() + body)


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE


def read_archive(path: Path, kind: str, table: Table) -> Any:
    try:
        if not is_archive(path):
            raise StridulaError(f"{path} is not a Stridula {kind}; check the path")
        content = memoryview(path.read_bytes())[len(_SIGNATURE) :]
    except OSError as error:
        raise StridulaError(f"cannot read the {kind} {path}: {error.strerror}") from error
    digest, body = content[:_DIGEST_SIZE], content[_DIGEST_SIZE:]
    damaged = StridulaError(f"{path} is damaged; copy the {kind} again, or train it again")
    if hashlib.sha256(body).digest() != digest:
        raise damaged
    try:
        archive = msgpack.decode(body)
        if (version := archive["version"]) > FORMAT_VERSION:
            raise StridulaError(
                f"{path} has format {version}, newer than this Stridula's {FORMAT_VERSION}; "
                "upgrade Stridula"
            )
        if version == 1:
            tree = migrated(archive["content"])
        else:
            tree = _with_arrays(archive["header"], archive["arrays"])
        if tree[TAG] != kind:
            raise StridulaError(f"{path} holds a {tree[TAG]}, not a {kind}; check the path")
        return from_tree(tree, table)
    except UnknownNameError as error:
        raise StridulaError(
            f"{path} uses {str(error)!r}, which this Stridula does not know; upgrade Stridula"
        ) from error
    except (LookupError, AttributeError, TypeError, ValueError, RecursionError) as error:
        raise damaged from error


def _without_arrays(tree: Any, place: str, arrays: dict[str, Any]) -> Any:
    if isinstance(tree, np.ndarray):
        data = tree.astype(tree.dtype.newbyteorder("<"), copy=False).tobytes()
        arrays[place] = {"type": tree.dtype.name, "shape": tree.shape, "data": data}
        return {"array": place}
    if isinstance(tree, list):
        return [_without_arrays(item, f"{place}/{n}", arrays) for n, item in enumerate(tree)]
    if isinstance(tree, dict):
        return {key: _without_arrays(part, f"{place}/{key}", arrays) for key, part in tree.items()}
    return tree


def _with_arrays(header: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(header, list):
        return [_with_arrays(item, arrays) for item in header]
    if not isinstance(header, dict):
        return header
    if TAG in header:
        return {key: _with_arrays(part, arrays) for key, part in header.items()}
    array = arrays[header["array"]]
    dtype = np.dtype(array["type"]).newbyteorder("<")
    return np.frombuffer(array["data"], dtype).reshape(array["shape"])
