"""A small ONNX graph for each fusion. Every operand is an input, so nothing folds."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from bench.models import Model, save_arrays

SMALL_GRAPHS = {
    "prologue": """
        (float[4096, 64] x, float[64, 64] y) => (float[4096, 64] z) {
          a = Relu (x)
          b = Tanh (y)
          z = MatMul (a, b)
        }""",
    "epilogue": """
        (float[4096, 64] x, float[64, 256] y, float[256] bias) => (float[4096, 256] z) {
          product = MatMul (x, y)
          sum = Add (product, bias)
          z = Relu (sum)
        }""",
    "views": """
        (float[2048, 64] a, float[64, 512] b, float[8, 2048, 64] x) => (float[2048, 512] z) {
          product = MatMul (a, b)
          turned = Transpose <perm = [1, 0, 2]> (x)
          flat = Flatten (turned)
          z = Add (product, flat)
        }""",
    "concat": """
        (float[1024, 256] a, float[1024, 256] b, float[1024, 512] y) => (float[1024, 512] z) {
          left = Relu (a)
          right = Neg (b)
          joined = Concat <axis = 1> (left, right)
          z = Add (joined, y)
        }""",
    "reduce": """
        (float[1024, 768] x, float[768] scale, float[768] bias) => (float[1024, 768] z) {
          z = LayerNormalization (x, scale, bias)
        }""",
    "split-reduce": """
        (float[1, 1048576] x) => (float[1, 1048576] z) {
          z = Softmax (x)
        }""",
    "attention": """
        (float[8, 512, 64] q, float[8, 64, 512] k, float[8, 512, 64] v) => (float[8, 512, 64] z) {
          scores = MatMul (q, k)
          weights = Softmax (scores)
          z = MatMul (weights, v)
        }""",
}


def write_graph(folder: Path, text: str) -> Model:
    """Writes the model, and seeded inputs for it."""
    model = Model(folder)
    proto = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> graph {text}')
    onnx.save(proto, model.onnx)
    random = np.random.default_rng(0)
    shapes = {
        port.name: [size.dim_value for size in port.type.tensor_type.shape.dim]
        for port in proto.graph.input
    }
    save_arrays(
        model.inputs,
        {name: random.standard_normal(shape, dtype=np.float32) for name, shape in shapes.items()},
    )
    return model


def write_sum(folder: Path, length: int) -> Model:
    return write_graph(folder, f"(float[{length}] x) => (float[1] z) {{ z = ReduceSum (x) }}")
