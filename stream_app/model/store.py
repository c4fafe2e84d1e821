"""Saving, loading and naming models."""

from os import PathLike
from pathlib import Path

from stream_app.model.encoders import check_encoder
from stream_app.model.envelope import read_archive, write_archive
from stream_app.model.format_1 import content_hash
from stream_app.model.model import Model
from stream_app.model.parts import to_tree
from stream_app.model.vocabulary import PARTS


def save_model(model: Model, path: str | PathLike[str]) -> None:
    write_archive(Path(path), model, PARTS)


def load_model(path: str | PathLike[str]) -> Model:
    model: Model = read_archive(Path(path), "model", PARTS)
    check_encoder(model.extractor)
    return model


def model_hash(model: Model) -> str:
    return content_hash(to_tree(model, PARTS))
