"""ONNX Runtime's own operators, and the models that its graph optimiser saves, against it."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_models import (
    TARGETS,
    Cases,
    Model,
    assert_agrees_with_onnx_runtime,
    assert_same,
    floats,
    ints,
    peer_results,
    results,
)

case = Cases()
MICROSOFT = {"domain": "com.microsoft"}


@case(17)
def fused_activations(m):
    x, weights, bias = m.floats(2, 3, 5, 5), m.weights(4, 3, 3, 3), m.weights(4)
    yield m.FusedConv(x, weights, activation="Tanh", **MICROSOFT)
    for name, listed in {
        "LeakyRelu": [0.2],
        "Clip": [-1.0, 2.0],
        "HardSigmoid": [0.1, 0.4],
    }.items():
        activation = {"activation": name, "activation_params": listed} | MICROSOFT
        yield m.FusedConv(x, weights, bias, m.floats(2, 4, 3, 3), **activation)
    operands = m.floats(3, 5), m.weights(4, 5), bias
    for name, parameters in {
        "Softsign": {},
        "Selu": {"activation_alpha": 0.5, "activation_gamma": 2.0},
        "ParametricSoftplus": {"activation_alpha": 0.5, "activation_beta": 2.0},
    }.items():
        yield m.FusedGemm(*operands, transB=1, activation=name, **parameters, **MICROSOFT)


@case(17)
def images(m):
    x = m.floats(2, 3, 5, 6)
    boxes = m.feed(floats([0, 0, 1, 1], [0.3, 0.9, 1.2, 0.1]))
    for mode, size in (("bilinear", (4, 3)), ("nearest", (1, 3))):
        how = {"mode": mode, "extrapolation_value": 3.0} | MICROSOFT
        yield m.CropAndResize(x, boxes, np.int32([1, 0]), np.int32(size), **how)
    yield m.GridSample(x, m.floats(2, 2, 3, 2), **MICROSOFT)
    operands = x, m.weights(3, 2, 3, 3), m.feed(ints(1, 0, 2, 1)), m.weights(2)
    yield m.ConvTransposeWithDynamicPads(*operands, strides=[2, 2], **MICROSOFT)
    yield m.UnfoldTensor(x, dim=2, size=2, step=2, **MICROSOFT)


@case(17)
def matrices(m):
    x = m.feed(m.weights(2, 4, 4) + 3 * np.eye(4, dtype=np.float32)[::-1], sizes=[2, "n", "n"])
    yield from (m.Inverse(x, **MICROSOFT), m.TransposeMatMul(x, x, transA=1, **MICROSOFT))
    for metric in ("euclidean", "sqeuclidean"):
        yield m.CDist(m.floats(3, 4), m.weights(5, 4), metric=metric, **MICROSOFT)
    yield m.DynamicTimeWarping(m.floats(1, 5, 8, sizes=[1, "rows", "columns"]), **MICROSOFT)
    yield m.DynamicTimeWarping(m.feed(np.round(m.weights(7, 4))), **MICROSOFT)
    wide = m.random.integers(-3000, 3000, (4, 4), np.int16)
    yield m.MatMulInteger16(m.feed(wide), wide, **MICROSOFT)


@case(17)
def forerunners(m):
    x = m.floats(2, 3, 4)
    yield m.ExpandDims(x, np.int32(-2), **MICROSOFT)
    yield m.GatherND(x, np.int32([[0, 1], [1, 2]]), **MICROSOFT)
    yield m.Pad(x, ints(0, 1, 2, 0, 1, 0), floats(3), **MICROSOFT)
    yield m.Range(np.float32(1), m.feed(np.array(7, np.float32)), **MICROSOFT)
    yield m.Trilu(x, np.int64(1), upper=0, **MICROSOFT)
    yield from m.Unique(m.feed(floats(2, 1, 1, 3, 2)), results=3, **MICROSOFT)


@case(17)
def words(m):
    yield m.MurmurHash3(m.feed(ints(0, -3, 1 << 40)), seed=7, **MICROSOFT)
    yield m.MurmurHash3(m.floats(3), positive=0, **MICROSOFT)
    letters = m.feed(np.int32([[1, 2, 3, 0], [4, 4, 1, 3], [2, 0, 0, 0]]))
    weights = m.weights(6, 1, 2, 3), m.weights(6), m.weights(5, 3)
    yield m.WordConvEmbedding(letters, *weights, **MICROSOFT)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("build", "opset"), case)
def test_agrees_with_onnx_runtime(build, opset, target, tmp_path):
    assert_agrees_with_onnx_runtime(build, opset, target, tmp_path)


def network(m):
    """Has each layout of blocked weights, and operators between them that see the blocks."""

    def conv(x, filters, depth, window=3, **attributes):
        weights = m.weights(filters, depth, window, window) / np.float32(window * depth**0.5)
        return m.Conv(x, weights, m.weights(filters), pads=[window // 2] * 4, **attributes)

    halves = {"kernel_shape": [2, 2], "strides": [2, 2]}
    x = m.Relu(conv(m.floats(2, 3, 8, 8, sizes=["n", 3, 8, 8]), 32, 3))
    x = m.Relu(m.Add(conv(m.LeakyRelu(conv(x, 32, 1, group=32)), 32, 16, group=2), x))
    x = m.Mul(x, m.Sigmoid(conv(m.GlobalAveragePool(x), 32, 32, 1)))
    x = m.Concat(m.MaxPool(x, **halves), m.AveragePool(x, **halves), axis=1)
    x = m.Resize(x, "", floats(1, 1, 2, 2), mode="linear")
    x = m.Neg(conv(x, 20, 64, 1))
    yield m.Transpose(conv(x, 20, 20), perm=[0, 2, 3, 1])
    yield m.Tanh(m.Gemm(m.Flatten(m.GlobalMaxPool(conv(x, 16, 20))), m.weights(16, 5) / 4))


@pytest.mark.parametrize("level", ["BASIC", "EXTENDED", "ALL"])
def test_what_the_optimiser_saves(level, tmp_path):
    m = Model(17)
    proto = m.proto(*network(m))
    path = tmp_path / "model.onnx"
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(
        onnxruntime.GraphOptimizationLevel, f"ORT_ENABLE_{level}"
    )
    options.optimized_model_filepath = str(path)
    options.log_severity_level = 3
    onnxruntime.InferenceSession(proto.SerializeToString(), options)
    assert any(node.domain for node in onnx.load(path).graph.node) == (level != "BASIC")
    assert_same(results(path, m.feeds, tmp_path), peer_results(proto, m.feeds))
