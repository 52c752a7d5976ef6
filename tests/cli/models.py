"""Small ONNX models, saved in the current folder, with their meaning in NumPy."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.standard_normal((4, 3)).astype(np.float32)
BIAS = RANDOM.standard_normal(3).astype(np.float32)
TABLE = RANDOM.standard_normal((5, 2)).astype(np.float32)


def port(name, dtype, shape):
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element_type, shape)


def node(operator, inputs, output, name=None):
    return helper.make_node(operator, inputs, [output], name=name or operator.lower())


def save(path, nodes, inputs, outputs, **constants):
    tensors = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"author": "tests"})
    onnx.save(model, path)
    return path


def dense():
    nodes = [
        node("MatMul", ["x", "w"], "product"),
        node("Add", ["product", "b"], "biased"),
        node("Relu", ["biased"], "y"),
    ]
    inputs, outputs = [port("x", "f4", ["batch", 4])], [port("y", "f4", ["batch", 3])]
    return save("dense.onnx", nodes, inputs, outputs, w=WEIGHTS, b=BIAS)


def dense_input(batch):
    return np.random.default_rng(batch).standard_normal((batch, 4)).astype(np.float32)


def dense_output(x):
    return np.maximum(x @ WEIGHTS + BIAS, 0)


def embedding():
    nodes = [node("Gather", ["table", "ids"], "rows", "embed"), node("Mul", ["rows", "gain"], "y")]
    inputs = [port("ids", "i8", ["n"]), port("gain", "f4", ["n", 1])]
    return save("embedding.onnx", nodes, inputs, [port("y", "f4", ["n", 2])], table=TABLE)


def copy(dtype, shape, source="x", result="y"):
    nodes = [node("Identity", [source], result)]
    return save("copy.onnx", nodes, [port(source, dtype, shape)], [port(result, dtype, shape)])


def unsupported():
    nodes = [node("Frobnicate", ["x"], "t"), node("Twiddle", ["t"], "y")]
    return save("odd.onnx", nodes, [port("x", "f4", [2])], [port("y", "f4", [2])])
