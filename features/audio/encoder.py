"""The user's pretrained network, such as BirdNET or Perch, as one more view of each window."""

import hashlib
import os
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from features.arrays import Array, Floats
from features.extractor import Extractor, Stretch, View

ENCODER = "encoder"
PLACE_VARIABLE = "STRIDULA_ENCODER"
_NEWEST_PYTHON = 3, 14  # for which both runtimes are built; pyproject.toml says the same
_RATE_OF_LENGTH = {144_000: 48_000, 160_000: 32_000}  # BirdNET's 3 s, and Perch's 5 s
_EMBEDDING = "embedding"
_PEAK = 0.25  # as Perch was trained; BirdNET sets its own level


class EncoderError(Exception):
    """Its message is for the user."""


class _Network(NamedTuple):
    """`shape` is its input's, with None for a size that it leaves open."""

    shape: list[int | None]
    run: Callable[[Floats], Array]

    @property
    def length(self) -> int | None:
        longest = max(size or 1 for size in self.shape)
        return longest if longest > 1 else None


@dataclass(frozen=True)
class Encoder:
    """Where the network's file lies, its SHA-256 digest, and the sample rate that it takes."""

    place: str
    digest: str
    rate: float

    @classmethod
    def of_file(cls, path: str | os.PathLike[str], rate: float | None = None) -> Self:
        place = str(Path(path).absolute())
        digest = hashlib.sha256(_content(place)).hexdigest()
        length = _network(place, digest, threading.get_ident()).length
        if not (rate := rate or _RATE_OF_LENGTH.get(length or 0)):
            raise EncoderError(f"{path}: does not say its sample rate; give --encoder-rate")
        encoder = cls(place, digest, rate)
        encoder.check()
        return encoder

    def check(self) -> None:
        """Raises EncoderError unless the very file is there, and runs."""
        self._embedding(np.sin(np.arange(round(self.rate), dtype=np.float32)), self.rate)

    def view(self, extractor: Extractor, stretches: Sequence[Stretch]) -> View:
        """Each window is heard alone, so its row is the same in any company."""
        rows = []
        for stretch in stretches:
            for window in range(stretch.first, stretch.first + stretch.windows):
                start = extractor.window_start(window, stretch.rate) - stretch.offset
                stop = extractor.window_stop(window, stretch.rate) - stretch.offset
                rows.append(self._embedding(stretch.samples[start:stop], stretch.rate))
        return View(np.stack(rows)[:, None])

    def _embedding(self, samples: Array, rate: float) -> Floats:
        """A short window is repeated to fill the input; a long one gives its pieces' mean."""
        import soxr

        sound = samples.astype(np.float32)
        sound -= sound.mean()
        sound = soxr.resample(sound * (_PEAK / (np.abs(sound).max() or 1)), rate, self.rate)
        network = _network(self.place, self.digest, threading.get_ident())
        length = network.length or len(sound)
        pieces = np.resize(sound, (max(-(-len(sound) // length), 1), length))
        try:
            outputs = np.array([network.run(piece) for piece in pieces], np.float32)
        except Exception as error:  # the runtimes' errors share no other class
            raise EncoderError(f"{self.place}: the encoder does not run: {error}") from None
        embedding = np.nan_to_num(
            outputs.reshape(-1, outputs.shape[-1]).mean(axis=0), False, 0, 0, 0
        )
        unit: Floats = embedding / (np.sqrt(np.square(embedding).mean()) or 1)
        return unit


def _content(place: str) -> bytes:
    try:
        return Path(place).read_bytes()
    except OSError as error:
        raise EncoderError(
            f"cannot read the encoder {place}: {error.strerror}; "
            f"if a model's has moved, set {PLACE_VARIABLE} to its path"
        ) from None


@lru_cache(maxsize=8)
def _network(place: str, digest: str, _thread: int) -> _Network:
    """Each thread has its own, since TFLite keeps a call's tensors in the interpreter."""
    for tried in filter(None, (os.environ.get(PLACE_VARIABLE), place)):
        if hashlib.sha256(content := _content(tried)).hexdigest() == digest:
            break
    else:
        raise EncoderError(
            f"{place} is not the encoder that the model was trained with, whose SHA-256 is "
            f"{digest}; set {PLACE_VARIABLE} to that file's path, or train again"
        )
    try:
        network = _tflite(content) if content[4:8] == b"TFL3" else _onnx(content)
    except EncoderError as error:
        raise EncoderError(f"{place}: {error}") from None
    except Exception as error:
        raise EncoderError(f"{place}: is not a TFLite or ONNX file that runs: {error}") from None
    if sum((size or 1) > 1 for size in network.shape) > 1:
        raise EncoderError(f"{place}: takes {network.shape}, and an encoder must take a waveform")
    return network


def _runtime(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        remedy = f"pip install 'stridula[{extra}]'"
        if sys.version_info[:2] > _NEWEST_PYTHON:
            here, built = ("{}.{}".format(*one) for one in (sys.version_info, _NEWEST_PYTHON))
            remedy = f"it has no build for Python {here}, so use Python {built} and {remedy}"
        raise EncoderError(f"its runtime is not installed; {remedy}") from None


def _onnx(content: bytes) -> _Network:
    runtime = _runtime("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1  # the cores are shared out among recordings
    session = runtime.InferenceSession(content, options, ["CPUExecutionProvider"])
    given, names = session.get_inputs()[0], [output.name for output in session.get_outputs()]
    wanted = min(names, key=lambda name: not name.lower().startswith(_EMBEDDING))
    shape = [size if isinstance(size, int) else None for size in given.shape]
    return _Network(
        shape, lambda sound: session.run([wanted], {given.name: _shaped(sound, shape)})[0]
    )


def _tflite(content: bytes) -> _Network:
    runtime = _runtime("ai_edge_litert.interpreter", "tflite")
    interpreter = runtime.Interpreter(model_content=_without_classifier(content), num_threads=1)
    given, wanted = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    shape = [size if size > 0 else None for size in given["shape_signature"].tolist()]

    def run(sound: Floats) -> Array:
        sound = _shaped(sound, shape)
        interpreter.resize_tensor_input(given["index"], sound.shape)
        interpreter.allocate_tensors()  # which does nothing while the shape stays
        interpreter.set_tensor(given["index"], sound)
        interpreter.invoke()
        output: Array = interpreter.get_tensor(wanted["index"])
        return output

    return _Network(shape, run)


def _without_classifier(content: bytes) -> bytes:
    """Its first output becomes the one named embedding, or else what feeds a final dense layer."""
    schema = import_module("ai_edge_litert.schema_py_generated")
    edited, kinds = bytearray(content), schema.BuiltinOperator
    model = schema.Model.GetRootAs(edited)
    graph = model.Subgraphs(0)
    outputs = graph.OutputsAsNumpy()  # a view of `edited`
    for layer in map(graph.Operators, reversed(range(graph.OperatorsLength()))):
        kind = model.OperatorCodes(layer.OpcodeIndex()).BuiltinCode()
        if kind == kinds.FULLY_CONNECTED:
            outputs[0] = layer.Inputs(0)
        if kind not in (kinds.LOGISTIC, kinds.SOFTMAX):
            break
    for signature in map(model.SignatureDefs, range(min(model.SignatureDefsLength(), 1))):
        for output in map(signature.Outputs, reversed(range(signature.OutputsLength()))):
            if output.Name().decode().lower().startswith(_EMBEDDING):
                outputs[0] = output.TensorIndex()
    return bytes(edited)


def _shaped(sound: Floats, shape: list[int | None]) -> Floats:
    """The samples lie along the longest axis, or else the last that is open."""
    axis = max(range(len(shape)), key=lambda axis: (shape[axis] or 1.5, axis))
    return sound.reshape([-1 if place == axis else 1 for place in range(len(shape))])
