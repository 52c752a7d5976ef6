"""Layers that take or make integer codes."""

import math
from typing import Any

import numpy as np
from onnx import TensorProto

from bench.layers.net import Array, Net, Outputs, Shape, require
from bench.layers.products import product_sizes
from bench.layers.sizes import channels, image, tensor, within
from bench.layers.windows import MOST_MULTIPLIES

CODES = 0.02, np.uint8(128)  # The scale and the zero point of activations.
SPELLINGS = "Cast * scale", "scale * Cast", "DequantizeLinear"


def codes(net: Net, shape: Shape) -> str:
    return net.ints(shape, 0, 256, np.uint8)


def signed_weights(net: Net, *shape: int) -> Array:
    """They have 7 bits, so that ONNX Runtime's sums don't saturate on a CPU without VNNI."""
    return net.integers(shape, -63, 64, np.int8)


def on_grid(net: Net, shape: Shape) -> str:
    """Floats that dynamic quantisation keeps exactly, so that no rounding can flip."""
    steps = net.integers(shape, -128, 128, np.float32)
    steps.flat[:2] = -128, 127
    return net.feed(steps / 32, shape)


def _weight_scales(net: Net, columns: int, depth: int) -> Array:
    return net.uniform(net.pick([], [columns]), 0.5, 1) / np.float32(50 * math.sqrt(depth))


def quantise(net: Net) -> Outputs:
    shape = tensor(net)
    op = net.pick("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")
    if op == "DynamicQuantizeLinear":
        return net.several(3, op, on_grid(net, shape))
    net.steps_allowed = 1
    x = net.floats(shape) if op == "QuantizeLinear" else codes(net, shape)
    if net.chance(0.7):
        return net.node(op, x, *CODES)
    return net.node(op, x, net.uniform([shape[1]], 0.01, 0.03), np.full(shape[1], 128, np.uint8))


def dynamic_dense(net: Net, x: str, weights: Array, zero: Any) -> str:
    """A product as ONNX Runtime's dynamic quantiser writes it."""
    rounded, scale, x_zero = net.several(3, "DynamicQuantizeLinear", x)
    sums = net.node("MatMulInteger", rounded, weights, x_zero, zero)
    floats = net.node("Cast", sums, to=TensorProto.FLOAT)
    return net.node("Mul", floats, net.node("Mul", scale, 0.001))


def integer_matmul(net: Net) -> Outputs:
    count, rows, depth, columns = product_sizes(net)
    shape, kind = [count, rows, depth], net.pick("sums", "two inputs", "dynamic", "dynamic", "ms")
    weights: Array = signed_weights(net, depth, columns)
    zero: Any = np.int8(0)
    if net.chance(0.4):
        weights, zero = net.integers([depth, columns], 0, 256, np.uint8), np.uint8(121)
    if kind == "dynamic":
        return dynamic_dense(net, on_grid(net, shape), weights, zero)
    if kind == "ms":
        return net.node("ms.DynamicQuantizeMatMul", on_grid(net, shape), weights, 0.001, zero)
    right = net.feed(weights) if kind == "two inputs" else weights
    return net.node("MatMulInteger", codes(net, shape), right, CODES[1], zero)


def _requantised(net: Net, op: str, x: str, weights: Array, axis: int, **attributes: Any) -> str:
    """A product from codes to codes, as one operator or between Dequantize and Quantize."""
    net.steps_allowed = 1
    scales = _weight_scales(net, weights.shape[axis], weights.size // weights.shape[axis])
    zeros = np.zeros(scales.shape, np.int8)
    if net.chance(0.5):
        return net.node(f"QLinear{op}", x, *CODES, weights, scales, zeros, *CODES, **attributes)
    left = net.node("DequantizeLinear", x, *CODES)
    right = net.node("DequantizeLinear", weights, scales, zeros, axis=axis)
    return net.node("QuantizeLinear", net.node(op, left, right, **attributes), *CODES)


def requantised_matmul(net: Net) -> Outputs:
    count, rows, depth, columns = product_sizes(net)
    x = codes(net, [count, rows, depth])
    return _requantised(net, "MatMul", x, signed_weights(net, depth, columns), 1)


def quantised_conv(net: Net) -> Outputs:
    shape = image(net, net.pick(1, 2, 2, 2), 1e4, 1e6)
    rank, group = len(shape) - 2, net.pick(1, 1, shape[1])
    outputs, size = (group, 3) if group > 1 else (channels(net), net.pick(1, 3))
    results = math.prod(shape) / shape[1] * outputs
    within(results * (shape[1] / group * size**rank + 100), 4e6, MOST_MULTIPLIES)
    weights = signed_weights(net, outputs, shape[1] // group, *[size] * rank)
    attributes = {
        "group": group,
        "pads": [size // 2] * 2 * rank,
        "strides": [net.pick(1, 1, 2)] * rank,
    }
    if net.chance(0.25):
        return net.node("ConvInteger", codes(net, shape), weights, CODES[1], **attributes)
    return _requantised(net, "Conv", codes(net, shape), weights, 0, **attributes)


def quantised_pointwise(net: Net) -> Outputs:
    net.steps_allowed = 1
    shape = image(net, 2)
    op = net.pick("Add", "Add", "Mul", "Sigmoid", "LeakyRelu", "GlobalAveragePool")
    second = [codes(net, shape), 0.03, np.uint8(120)] if op in ("Add", "Mul") else []
    return net.node(f"ms.QLinear{op}", codes(net, shape), *CODES, *second, 0.04, np.uint8(125))


def dequantising_matmul(net: Net, shape: Shape, columns: int, spelling: str) -> str:
    weights, scales = signed_weights(net, shape[-1], columns), net.uniform([columns], 0.001, 0.002)
    if spelling == "DequantizeLinear":
        right = net.node(spelling, weights, scales)
    else:
        factors = [net.node("Cast", weights, to=TensorProto.FLOAT), scales]
        right = net.node("Mul", *(factors if spelling == "Cast * scale" else factors[::-1]))
    # ONNX Runtime may round the activations to int8, which keeps -1, 0 and 1 exactly.
    return net.node("MatMul", net.ints(shape, -1, 2, np.float32), right)


def small_weights(net: Net) -> Outputs:
    count, rows, depth, columns = product_sizes(net)
    if net.chance(0.4):
        return dequantising_matmul(net, [count, rows, depth], columns, net.pick(*SPELLINGS))
    bits, block = net.pick(4, 4, 4, 8), net.pick(32, 32, 64, 128)
    require(depth % block == 0)
    weights = net.integers([columns, depth // block, block * bits // 8], 0, 256, np.uint8)
    operands = net.floats([count, rows, depth]), weights, net.uniform(weights.shape[:2], 0.01, 0.02)
    return net.node("ms.MatMulNBits", *operands, K=depth, N=columns, bits=bits, block_size=block)
