"""Writes the small model that docs/architecture.md follows through the compiler."""

import sys

import numpy as np
import onnx
from onnx import helper, numpy_helper


def dense_layer() -> onnx.ModelProto:
    random = np.random.default_rng(0)
    weights = random.standard_normal((64, 256), dtype=np.float32)
    bias = random.standard_normal(64, dtype=np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("Gemm", ["x", "w", "b"], ["sums"], name="dense", transB=1),
            helper.make_node("Relu", ["sums"], ["y"], name="relu"),
        ],
        "dense",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [96, 256])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [96, 64])],
        [numpy_helper.from_array(weights, "w"), numpy_helper.from_array(bias, "b")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


if __name__ == "__main__":
    onnx.save(dense_layer(), sys.argv[1])
