import copy
import hashlib
import pickle
from dataclasses import dataclass, fields

import numpy as np
import pytest
from msgspec import msgpack

from features.arrays import Floats
from stream_app.errors import StridulaError
from stream_app.model.envelope import read_archive, write_archive
from stream_app.model.format_1 import content_hash
from stream_app.model.parts import to_tree
from stream_app.model.store import load_model, save_model
from stream_app.model.vocabulary import PARTS


@pytest.mark.parametrize("seed", range(5))
def test_any_damage_is_noticed(cricket_model_path, tmp_path, seed):
    content = bytearray(cricket_model_path.read_bytes())
    place = np.random.default_rng(seed).integers(9, len(content))
    content[place] ^= 1
    for damaged in (content, content[:place]):
        (tmp_path / "model").write_bytes(damaged)
        with pytest.raises(StridulaError, match="is damaged"):
            load_model(tmp_path / "model")


def test_other_files_are_named_for_what_they_are(tmp_path):
    path = tmp_path / "model"
    with pytest.raises(StridulaError, match="No such file"):
        load_model(path)
    path.write_bytes(pickle.dumps([1]))
    with pytest.raises(StridulaError, match="not a Stridula model"):
        load_model(path)
    write_archive(path, Before(np.ones(1)), {"combiner": (Before, "weights")})
    with pytest.raises(StridulaError, match="holds a combiner"):
        load_model(path)


def rewritten(model, path, change):
    """A file with a sound digest, whose data has been changed."""
    save_model(model, path)
    archive = msgpack.decode(path.read_bytes()[41:])
    change(archive)
    body = msgpack.encode(archive)
    path.write_bytes(b"STRIDULA\n" + hashlib.sha256(body).digest() + body)
    return path


def with_type(name):
    return lambda archive: archive["arrays"]["model/templates"].update(type=name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda archive: archive.update(version=3), "format 3, newer"),
        (lambda archive: archive["header"].update(later=1), "uses 'later'.*upgrade"),
        (lambda archive: archive["header"]["d-step"].update(part="later"), "uses 'later'"),
        (lambda archive: archive["header"].update(span="3"), "damaged"),
        (lambda archive: archive["header"].update(classes=[1, 2, 3]), "damaged"),
        (lambda archive: archive["header"].pop("thresholds"), "damaged"),
        (lambda archive: archive["header"].update(input={"part": "fusion/mean"}), "damaged"),
        (lambda archive: archive["header"].update({"d-step": 1}), "damaged"),
        (lambda archive: archive["arrays"].clear(), "damaged"),
        (with_type("int32"), "damaged"),
        (with_type("object"), "damaged"),
    ],
)
def test_a_header_is_checked(sensor_model, tmp_path, change, message):
    with pytest.raises(StridulaError, match=message):
        load_model(rewritten(sensor_model, tmp_path / "model", change))


def test_what_would_not_open_is_not_saved(sensor_model, tmp_path):
    with pytest.raises(TypeError, match="span of model"):
        save_model(copy.replace(sensor_model, span=2.5), tmp_path / "model")
    assert not list(tmp_path.iterdir())


@dataclass(frozen=True)
class Before:
    weights: Floats


@dataclass(frozen=True)
class After:
    shares: Floats
    extra: tuple[Floats, ...] = ()
    inner: Before | None = None


def test_renaming_and_adding_change_neither_file_nor_hash(tmp_path):
    old, new = {"x": (Before, "weights")}, {"x": (After, "weights=shares extra inner")}
    before, after = Before(np.arange(3.0)), After(np.arange(3.0))
    write_archive(tmp_path / "old", before, old)
    write_archive(tmp_path / "new", after, new)
    assert (tmp_path / "old").read_bytes() == (tmp_path / "new").read_bytes()
    assert content_hash(to_tree(before, old)) == content_hash(to_tree(after, new))
    assert read_archive(tmp_path / "old", "x", new).shares.tolist() == [0, 1, 2]

    new["y"] = old["x"]
    fuller = After(after.shares, (np.ones((2, 0), np.float32), np.eye(2)), before)
    write_archive(tmp_path / "new", fuller, new)
    read = read_archive(tmp_path / "new", "x", new)
    hashes = [content_hash(to_tree(each, new)) for each in (fuller, read, after)]
    assert hashes[0] == hashes[1] != hashes[2]


@pytest.mark.parametrize("tag", PARTS)
def test_every_field_has_a_stored_name(tag):
    cls, names = PARTS[tag]
    assert len(names.split()) == len(fields(cls))
