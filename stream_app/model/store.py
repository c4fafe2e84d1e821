"""Saving and loading models."""

from os import PathLike
from pathlib import Path

from features.audio.extractor import AudioExtractor
from features.sensors.extractor import SensorExtractor
from stream_app.classifiers.registry import CLASSIFIERS
from stream_app.fusion.registry import STORED_CLASSES
from stream_app.model.decisions import Calibration, Familiarity
from stream_app.model.envelope import read_archive, write_archive
from stream_app.model.members import Ensemble, Member
from stream_app.model.model import ClassSummary, Model

_CLASSES: tuple[type, ...] = (
    *(Model, ClassSummary, Ensemble, Member, Calibration, Familiarity),
    *(AudioExtractor, SensorExtractor),
    *CLASSIFIERS.values(),
    *STORED_CLASSES,
)


def save_model(model: Model, path: str | PathLike[str]) -> None:
    write_archive(Path(path), "model", model)


def load_model(path: str | PathLike[str]) -> Model:
    model: Model = read_archive(Path(path), "model", _CLASSES)
    return model
