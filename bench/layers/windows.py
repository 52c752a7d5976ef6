"""Convolutions and pools."""

import math
from typing import Any

import numpy as np

from bench.layers.net import Net, Outputs, Shape, require
from bench.layers.sizes import channels, image, spatial_rank, within

KERNELS = {1: (1, 3, 3, 5, 7, 11, 15, 31, 127), 2: (1, 1, 1, 3, 3, 3, 3, 5, 7), 3: (1, 3, 3)}
MOST_MULTIPLIES = 3e8


def convolve(net: Net, x: str, inputs: int, outputs: int, kernel: Shape, **attributes: Any) -> str:
    """A Conv with a bias. Unless told otherwise, it pads so as to keep the size."""
    dilations = attributes.get("dilations", [1] * len(kernel))
    pads = [size // 2 * step for size, step in zip(kernel, dilations, strict=True)]
    if any(pads):
        attributes.setdefault("pads", pads * 2)
    depth = inputs // attributes.get("group", 1)
    weights = net.weights(outputs, depth, *kernel, depth=depth * math.prod(kernel))
    return net.node("Conv", x, weights, net.weights(outputs), **attributes)


def _conv(net: Net, shape: Shape, outputs: int, group: int) -> str:
    _, inputs, *sides = shape
    rank = len(sides)
    kernel = [net.pick(*KERNELS[rank])] * rank
    if rank > 1 and net.chance(0.1):
        kernel[net.pick(0, 1)] = 1
    attributes: dict[str, Any] = {"group": group} if group > 1 else {}
    stride = net.pick(1, 1, 1, 2, *([5] if rank == 1 else []))
    if stride > 1:
        attributes["strides"] = [stride] * rank
    elif max(kernel) > 1 and net.chance(0.25):
        attributes["dilations"] = [net.pick(2, 2, 3, 4, 6, 12, 24)] * rank
        require(attributes["dilations"][0] * max(kernel) <= 2 * min(sides))
    if net.chance(0.15) and "dilations" not in attributes and max(kernel) <= min(sides):
        attributes["pads"] = [0] * 2 * rank
    results = shape[0] * outputs * math.prod(sides) / stride**rank
    depth = inputs // group * math.prod(kernel)
    require(results <= 2e6 and (group == 1 or max(kernel) > 1 or group < inputs))
    # Few channels use little of a core's arithmetic.
    within(results * depth * max(1, 16 * group / outputs), 2e6, MOST_MULTIPLIES)
    return convolve(net, net.floats(shape), inputs, outputs, kernel, **attributes)


def dense_conv(net: Net, rank: int) -> Outputs:
    return _conv(net, image(net, rank, least=5e3), channels(net), 1)


def depthwise_conv(net: Net) -> Outputs:
    shape = image(net, least=2e4)
    return _conv(net, shape, shape[1] * net.pick(1, 1, 1, 1, 2), shape[1])


def grouped_conv(net: Net) -> Outputs:
    shape, group = image(net, least=2e4), net.pick(2, 3, 4, 8, 16, 32)
    require(shape[1] % group == 0 and shape[1] > group)
    return _conv(net, shape, shape[1] * net.pick(1, 1, 2), group)


def upconvolve(net: Net, shape: Shape, outputs: int, size: int, stride: int, group: int = 1) -> str:
    rank, inputs = len(shape) - 2, shape[1]
    weights = net.weights(inputs, outputs // group, *[size] * rank, depth=inputs // group)
    attributes = {"strides": [stride] * rank, "pads": [(size - stride + 1) // 2] * 2 * rank}
    operands = net.floats(shape), weights, net.weights(outputs)
    return net.node("ConvTranspose", *operands, group=group, **attributes)


def conv_transpose(net: Net) -> Outputs:
    rank = spatial_rank(net)
    shape = image(net, rank, 5e3, 5e5)
    wide = [(16, 8), (20, 10), (8, 4)] if rank == 1 else []
    size, stride = net.pick((2, 2), (2, 2), (4, 2), (3, 2), (3, 1), *wide)
    group = shape[1] if net.chance(0.15) else 1
    outputs = group if group > 1 else net.pick(1, 3, shape[1], *[max(1, shape[1] // 2)] * 3)
    columns = math.prod(shape) / shape[1] * outputs * size**rank
    within(columns * (shape[1] / group + 50), 3e6, MOST_MULTIPLIES)
    return upconvolve(net, shape, outputs, size, stride, group)


def deform_conv(net: Net) -> Outputs:
    shape = image(net, 2, 5e3, 1e5)
    count, width, *sides = shape
    within(math.prod(shape) * width * 9, 1e6, MOST_MULTIPLIES)
    operands = net.floats(shape), net.weights(width, width, 3, 3, depth=9 * width)
    return net.node("DeformConv", *operands, net.floats([count, 18, *sides]), pads=[1] * 4)


def pool(net: Net) -> Outputs:
    op = net.pick(*["MaxPool"] * 5, *["AveragePool"] * 4, "LpPool")
    shape = image(net, most=1e6)
    rank = len(shape) - 2
    size, stride = net.pick((2, 2), (2, 2), (3, 2), (3, 2), (3, 1), (5, 1), (9, 1), (4, 4), (7, 7))
    require(size <= min(shape[2:]))
    require(math.prod(shape) * (size / stride) ** rank <= (3e5 if op == "LpPool" else 1e7))
    attributes: dict[str, Any] = {"kernel_shape": [size] * rank, "strides": [stride] * rank}
    if size > stride:
        attributes["pads"] = [size // 2] * 2 * rank
        if op == "AveragePool":
            attributes["count_include_pad"] = net.pick(0, 1)
    elif net.chance(0.2):
        attributes["ceil_mode"] = 1
    if op == "MaxPool" and net.chance(0.1):
        return net.several(2, op, net.distinct(shape), **attributes)
    return net.node(op, net.floats(shape), **attributes)


def global_pool(net: Net) -> Outputs:
    op = net.pick(*["GlobalAveragePool"] * 4, "GlobalMaxPool", "GlobalMaxPool", "GlobalLpPool")
    return net.node(op, net.floats(image(net, most=3e5 if "Lp" in op else 2e6), -1, 2))


def max_unpool(net: Net) -> Outputs:
    shape = image(net, 2, 2e4, 3e5)
    rows = np.arange(math.prod(shape[:3])).reshape(*shape[:3], 1) * 2 + net.integers(shape, 0, 2)
    places = rows * 2 * shape[3] + np.arange(shape[3]) * 2 + net.integers(shape, 0, 2)
    operands = net.floats(shape), net.feed(places, shape)
    return net.node("MaxUnpool", *operands, kernel_shape=[2, 2], strides=[2, 2])
