"""Turning fitted dataclasses into plain trees and back, by a table of stored names.

A tree holds lists, arrays and plain values, and a mapping for each part: its tag under "part",
and its fields under their stored names. Only classes in the table are ever built.
"""

from collections.abc import Mapping
from dataclasses import MISSING, fields
from functools import cache
from types import UnionType
from typing import (
    Any,
    Literal,
    TypeAliasType,
    get_args,
    get_origin,
    get_protocol_members,
    get_type_hints,
    is_protocol,
)

import numpy as np

from features.arrays import Array, Bools, Floats, Ints

TAG = "part"
_ARRAY_KINDS = {Floats: "f", Ints: "iu", Bools: "b", Array: "fiub"}

type Table = Mapping[str, tuple[Any, str]]


class UnknownNameError(Exception):
    """A tag or a name that the table lacks, as in a file from a later release."""


def to_tree(value: Any, table: Table) -> Any:
    """A field at its default is left out, so that adding one changes no file and no hash."""
    if isinstance(value, tuple):
        return [to_tree(item, table) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray | str | bytes | int | float | None):
        return value
    for tag, (cls, names) in table.items():
        if value.__class__ is cls:
            defaults = {field.name: field.default for field in fields(cls)}
            return {TAG: tag} | {
                name: to_tree(getattr(value, field), table)
                for name, field in _fields_by_name(cls, names).items()
                if not _is_default(getattr(value, field), defaults[field])
            }
    raise TypeError(f"{type(value).__name__} needs a line in model/vocabulary.py")


def from_tree(tree: Any, table: Table) -> Any:
    """Raises TypeError where a field is missing, or is not what its annotation says."""
    if isinstance(tree, list):
        return tuple(from_tree(item, table) for item in tree)
    if not isinstance(tree, dict):
        return tree
    if (tag := tree[TAG]) not in table:
        raise UnknownNameError(tag)
    cls, names = table[tag]
    known, values = _fields_by_name(cls, names), {}
    for name in tree.keys() - {TAG}:
        if name not in known:
            raise UnknownNameError(name)
        values[known[name]] = value = from_tree(tree[name], table)
        if not _fits(value, _annotations(cls)[known[name]]):
            raise TypeError(f"{name} of {tag} has the wrong type")
    return cls(**values)


_annotations = cache(get_type_hints)


@cache
def _fields_by_name(cls: type, names: str) -> dict[str, str]:
    pairs = (entry.partition("=") for entry in names.split())
    known = {name: field or name.replace("-", "_") for name, _, field in pairs}
    if odd := set(known.values()) ^ {field.name for field in fields(cls)}:
        raise AssertionError(f"{cls.__name__} and its line in model/vocabulary.py differ in {odd}")
    return known


def _is_default(value: object, default: object) -> bool:
    if default is MISSING or isinstance(value, np.ndarray):
        return False
    return value is default or value == default


def _fits(value: Any, annotation: Any) -> bool:
    if isinstance(annotation, TypeAliasType):
        if kinds := _ARRAY_KINDS.get(annotation):
            return isinstance(value, np.ndarray) and value.dtype.kind in kinds
        return _fits(value, annotation.__value__)
    origin, options = get_origin(annotation), get_args(annotation)
    if origin is UnionType:
        return any(_fits(value, option) for option in options)
    if origin is Literal:
        return isinstance(value, str | int) and value in options
    if origin is tuple:
        if not isinstance(value, tuple):
            return False
        items = options[:1] * len(value) if options[-1] is ... else options
        return len(items) == len(value) and all(map(_fits, value, items, strict=True))
    if is_protocol(annotation):
        return all(hasattr(value, member) for member in get_protocol_members(annotation))
    return isinstance(value, int | float if annotation is float else annotation)
