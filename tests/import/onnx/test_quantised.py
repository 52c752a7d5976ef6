"""Quantised operators, and the models that ONNX Runtime's quantisers write, against it."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx_models import (
    TARGETS,
    Cases,
    Model,
    assert_agrees_with_onnx_runtime,
    graphweld,
    peer_results,
    results,
)
from onnxruntime import quantization

case = Cases()
MICROSOFT = {"domain": "com.microsoft"}


def codes(m, dtype, *shape, limit=None):
    limits = np.iinfo(dtype)
    low, high = (-limit, limit) if limit else (limits.min, limits.max)
    return m.random.integers(low, high, shape, dtype, endpoint=True)


def scales(m, *shape):
    return m.random.uniform(0.01, 0.03, shape).astype(np.float32)


@case(21)
def integer_products(m):
    a, zero = m.feed(codes(m, np.uint8, 2, 5, 37)), m.feed(np.array(7, np.uint8))
    yield m.MatMulInteger(a, codes(m, np.uint8, 37, 9), zero, codes(m, np.uint8, 9))
    yield m.MatMulInteger(a, m.feed(codes(m, np.int8, 2, 37, 4, limit=63)))
    image, weights = m.feed(codes(m, np.uint8, 2, 6, 7, 5)), codes(m, np.uint8, 4, 3, 3, 2)
    yield m.ConvInteger(image, weights, zero, np.uint8(99), group=2, pads=[1, 0, 2, 1])
    yield from m.DynamicQuantizeLinear(m.floats(3, 40), results=3)


@case(21)
def packed_weights(m):
    x = m.floats(3, 80)
    for bits in (4, 8):
        sizes = {"K": 80, "N": 70, "bits": bits, "block_size": 32} | MICROSOFT
        packed, scale = codes(m, np.uint8, 70, 3, 4 * bits), scales(m, 70, 3) / bits**2
        yield m.MatMulNBits(x, packed, scale, **sizes)
        zeros = codes(m, np.uint8, 70, 2 if bits == 4 else 3)
        yield m.MatMulNBits(x, packed, scale, zeros, "", m.weights(70), **sizes)
    table, ids = codes(m, np.uint8, 300, 32), m.feed(np.array([[7, 299]]))
    yield m.GatherBlockQuantized(table, ids, scales(m, 300, 2), block_size=32, **MICROSOFT)


@case(21)
def other_packings(m):
    x, sizes = m.floats(3, 40), {"K": 40, "N": 5, "block_size": 16} | MICROSOFT
    zeros = codes(m, np.uint8, 5, 1)
    yield m.MatMulNBits(x, codes(m, np.uint8, 5, 3, 4), scales(m, 5, 3), zeros, bits=2, **sizes)
    packed, groups = codes(m, np.uint8, 5, 3, 8), m.random.integers(0, 3, 40, np.int32)
    yield m.MatMulNBits(x, m.feed(packed), scales(m, 5, 3), **sizes)
    yield m.MatMulNBits(x, packed, scales(m, 5, 3), "", groups, **sizes)
    for kind in (0, 1):
        yield m.MatMulBnb4(x, codes(m, np.uint8, 100), m.weights(13), quant_type=kind, **sizes)


@case(21)
def gathers_of_gguf_blocks(m):
    ids = m.feed(np.array([[4, 0, 2]]), sizes=[1, "tokens"])
    for kind, size in {1: 512, 2: 144, 13: 176, 14: 210}.items():
        table = m.random.integers(0, 32, (5, size), np.uint8)  # Small bytes make small scales.
        yield m.GatherPacked(table, ids, K=256, packed_type=kind, output_dtype=1, **MICROSOFT)


@case(21)
def channels_last(m):
    x, zero, scale = m.feed(codes(m, np.uint8, 2, 7, 6, 3)), np.uint8(99), np.float32(0.02)
    window = {"kernel_shape": [3, 2], "strides": [2, 1], "auto_pad": "SAME_UPPER"} | MICROSOFT
    yield m.NhwcMaxPool(x, **window)
    output = np.float32(0.0317), zero
    yield m.QLinearAveragePool(x, scale, zero, *output, channels_last=1, **window)
    weights = codes(m, np.int8, 4, 3, 3, 2, limit=9), scales(m, 4), np.zeros(4, np.int8)
    yield m.QLinearConv(x, scale, zero, *weights, *output, channels_last=1, **window)
    condition = m.feed(m.weights(6, 3) > 0)
    yield m.QLinearWhere(condition, x, scale, zero, x, scales(m), zero, *output, **MICROSOFT)


@case(21)
def softmax_with_a_scale_that_is_no_unit_fraction(m):
    x, zero = m.feed(codes(m, np.uint8, 6, 3)), np.uint8(0)
    yield m.QLinearSoftmax(
        x, np.float32(0.02), zero, np.float32(1 / 255), zero, opset=13, **MICROSOFT
    )


@case(21)
def quantised_lstms(m):
    operands = [m.floats(4, 3, 5), *(codes(m, np.int8, 2, n, 12, limit=63) for n in (5, 3))]
    how = {"hidden_size": 3, "direction": "bidirectional", "results": 3} | MICROSOFT
    for lengths, shape in (("", [2]), (m.feed(np.int32([3, 0, 1])), [2, 12])):
        states = m.weights(2, 24), lengths, m.weights(2, 3, 3), "", m.weights(2, 9)
        parameters = [scales(m, *shape), np.zeros(shape, np.int8)] * 2
        yield from m.DynamicQuantizeLSTM(*operands, *states, *parameters, **how)


@case(21)
def blocks(m):
    stored = codes(m, np.int8, 100, 70)
    parameters = scales(m, 4, 70) / 50, codes(m, np.int8, 4, 70)
    yield m.MatMul(m.floats(2, 100), m.DequantizeLinear(stored, *parameters, axis=0, block_size=32))
    nibbles = m.QuantizeLinear(m.floats(5, 9), np.float32(0.25), output_dtype=TensorProto.INT4)
    yield m.DequantizeLinear(nibbles, np.float32(0.25))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("build", "opset"), case)
def test_agrees_with_onnx_runtime(build, opset, target, tmp_path):
    assert_agrees_with_onnx_runtime(build, opset, target, tmp_path)


def network():
    m = Model(17)
    x = m.Relu(m.Conv(m.floats(2, 5, 12, 12), m.weights(16, 5, 3, 3), m.weights(16), pads=[1] * 4))
    branch = m.Conv(x, m.weights(16, 1, 3, 3) / 3, m.weights(16), group=16, pads=[1] * 4)
    x = m.MaxPool(m.Add(x, m.LeakyRelu(branch)), kernel_shape=[2, 2], strides=[2, 2])
    x = m.Concat(m.Mul(x, m.Sigmoid(x)), m.AveragePool(x, kernel_shape=[1, 1]), axis=1)
    x = m.Gemm(m.Flatten(m.GlobalAveragePool(x)), m.weights(24, 32), m.weights(24), transB=1)
    return m, onnx.shape_inference.infer_shapes(m.proto(m.MatMul(x, m.weights(24, 40))))


class Once:
    def __init__(self, feeds):
        self.feeds = [feeds]

    def get_next(self):
        return self.feeds.pop() if self.feeds else None


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_what_the_quantisers_write(form, tmp_path):
    m, proto = network()
    path = tmp_path / "model.onnx"
    onnx.save(proto, tmp_path / "fp32.onnx")
    # ONNX Runtime's own sums would saturate without the reduced range.
    if form == "dynamic":
        quantization.quantize_dynamic(tmp_path / "fp32.onnx", path, reduce_range=True)
    else:
        quantization.quantize_static(
            tmp_path / "fp32.onnx",
            path,
            Once(m.feeds),
            quantization.QuantFormat[form],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
    [got] = results(path, m.feeds, tmp_path).values()
    [want] = peer_results(onnx.load(path), m.feeds).values()
    assert np.abs(got - want).max() <= np.ptp(want) / 200  # One step of the last rounding.
    report = graphweld("verify", path, "--inputs", tmp_path / "in.npz", "--bisect", "--json")
    assert json.loads(report.stdout)["passed"]
    assert json.loads(report.stdout)["bisect"]["culprit"] is None
    graph = graphweld("explain", path, "--emit", "graph").stdout
    assert "constant i8[" in graph
    assert "constant f32[3, 3, 5, 16]" not in graph
