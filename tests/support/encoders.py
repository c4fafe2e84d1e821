"""Tiny pretrained networks with made-up weights, in both formats."""

import numpy as np
import pytest

RATE, LENGTH, FRAME, SIZE = 16_000, 24_000, 32, 12


def filters(seed=0):
    """(FRAME, SIZE): tones, so that the rectified sums are a rough spectrum."""
    pitches = np.linspace(0.05, 0.45, SIZE) + seed / 100
    return np.cos(2 * np.pi * np.arange(FRAME)[:, None] * pitches).astype(np.float32)


def embedding(sound):
    """What both networks should make of exactly one input."""
    means = np.maximum(sound.reshape(-1, FRAME) @ filters(), 0).mean(axis=0)
    return means / np.sqrt(np.square(means).mean())


def write_onnx(path, seed=0, length=LENGTH):
    """Like Perch, it has several outputs, of which one is the embedding."""
    pytest.importorskip("onnxruntime")
    from onnx import TensorProto, helper, numpy_helper, save

    def value(name, shape):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    constants = {"shape": np.array([1, -1, FRAME]), "filters": filters(seed)}
    graph = helper.make_graph(
        [
            helper.make_node("Reshape", ["sound", "shape"], ["frames"]),
            helper.make_node("MatMul", ["frames", "filters"], ["bands"]),
            helper.make_node("Relu", ["bands"], ["levels"]),
            helper.make_node("ReduceMean", ["levels"], ["embedding"], axes=[1], keepdims=0),
            helper.make_node("Neg", ["embedding"], ["label"]),
        ],
        "tiny",
        [value("sound", ["batch", length])],
        [value("label", [1, SIZE]), value("embedding", [1, SIZE])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def write_tflite(path):
    """Like BirdNET, it gives only the scores of a dense layer that follows the embedding."""
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    import flatbuffers

    def made(kind, **fields):
        vars(part := getattr(schema, f"{kind}T")()).update(fields)
        return part

    frames, kinds = LENGTH // FRAME, schema.BuiltinOperator
    constants = [filters().T, np.int32([0]), np.ones((3, SIZE), np.float32)]
    tensors = [
        made("Tensor", shape=array.shape, buffer=number, type=2 * (array.dtype == np.int32))
        for number, array in enumerate(constants, 1)
    ]
    shapes = (1, LENGTH), (frames, SIZE), (frames, SIZE), (SIZE,), (1, 3)
    tensors += [made("Tensor", shape=shape) for shape in shapes]
    dense = kinds.FULLY_CONNECTED
    steps = (dense, [3, 0, -1]), (kinds.RELU, [4]), (kinds.MEAN, [5, 1]), (dense, [6, 2, -1])
    layers = [
        made("Operator", opcodeIndex=number, inputs=inputs, outputs=[4 + number])
        for number, (_, inputs) in enumerate(steps)
    ]
    model = made(
        "Model",
        version=3,
        operatorCodes=[
            made("OperatorCode", builtinCode=k, deprecatedBuiltinCode=k) for k, _ in steps
        ],
        subgraphs=[made("SubGraph", tensors=tensors, inputs=[3], outputs=[7], operators=layers)],
        buffers=[
            made("Buffer"),
            *(made("Buffer", data=np.frombuffer(one.tobytes(), np.uint8)) for one in constants),
        ],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path
