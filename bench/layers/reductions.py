"""Layers that reduce, normalise, accumulate or select."""

import math

import numpy as np

from bench.layers.net import Net, Outputs, Shape, require
from bench.layers.sizes import image, length, long_axis, matrix, tensor, tokens

COMMON = "Sum", "Mean", "Max"
RARE = "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare"


def _usual_axis(net: Net, shape: Shape) -> int:
    return len(shape) - 1 if net.chance(0.5) else long_axis(net, shape)


def reduce(net: Net) -> Outputs:
    shape, kind = tensor(net, most=1e6), net.pick(*COMMON * 4, *RARE)
    axes = {_usual_axis(net, shape)}
    if net.chance(0.5):
        axes |= {axis for axis in range(len(shape)) if net.chance(0.5)}
    # A long sum or product in f32 is too rough to check by, and one that cancels is too.
    require(math.prod(shape[axis] for axis in axes) <= (4096 if kind == "Prod" else 200_000))
    x = net.floats(shape, *((0.98, 1.02) if kind == "Prod" else (0.1, 2)))
    return net.node(f"Reduce{kind}", x, sorted(axes), keepdims=net.pick(0, 1))


def arg_reduce(net: Net) -> Outputs:
    shape = tensor(net, most=1e6)
    op = net.pick("ArgMax", "ArgMax", "ArgMin")
    return net.node(op, net.distinct(shape), axis=_usual_axis(net, shape), keepdims=net.pick(0, 1))


def softmax(net: Net) -> Outputs:
    shape, op = (
        tensor(net, most=1e6),
        net.pick(*["Softmax"] * 5, "LogSoftmax", "LogSoftmax", "Hardmax"),
    )
    x = net.distinct(shape) if op == "Hardmax" else net.floats(shape, -4, 4)
    return net.node(op, x, axis=_usual_axis(net, shape))


def loss(net: Net) -> Outputs:
    rows, classes = matrix(net, most=1e6)
    op = net.pick("SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss")
    x, labels = net.floats([rows, classes], -4, 0), net.ints([rows], 0, classes)
    return net.node(op, x, labels, reduction=net.pick("none", "mean"))


def layer_norm(net: Net) -> Outputs:
    shape = tokens(net)
    x, scale = net.floats(shape), net.weights(shape[-1])
    if net.chance(0.3):
        return net.node("RMSNormalization", x, scale)
    return net.node("LayerNormalization", x, scale, net.weights(shape[-1]))


def normalise_channels(net: Net, x: str, channels: int) -> str:
    op = net.pick("Batch", "Instance", "Group") + "Normalization"
    operands = [x, net.weights(channels), net.weights(channels)]
    if op == "BatchNormalization":
        return net.node(op, *operands, net.weights(channels), net.uniform([channels], 0.5, 2))
    if op == "GroupNormalization":
        return net.node(op, *operands, num_groups=math.gcd(channels, net.pick(1, 8, 32, 32)))
    return net.node(op, *operands)


def channel_norm(net: Net) -> Outputs:
    shape = image(net)
    return normalise_channels(net, net.floats(shape), shape[1])


def other_norm(net: Net) -> Outputs:
    op = net.pick("LRN", "LpNormalization", "LpNormalization", "MeanVarianceNormalization")
    if op == "LpNormalization":
        shape = tensor(net, most=1e6)
        return net.node(op, net.floats(shape), axis=_usual_axis(net, shape), p=net.pick(1, 2, 2))
    x = net.floats(image(net, 2, most=5e5))
    return net.node(op, x, size=net.pick(3, 5)) if op == "LRN" else net.node(op, x)


def cumulative(net: Net) -> Outputs:
    shape = tensor(net, most=1e6)
    axis, op = _usual_axis(net, shape), net.pick("CumSum", "CumSum", "CumSum", "CumProd")
    x = net.floats(shape, *((0.98, 1.02) if op == "CumProd" else (0, 1)))
    return net.node(op, x, axis, exclusive=net.pick(0, 0, 1), reverse=net.pick(0, 0, 1))


def top_k(net: Net) -> Outputs:
    shape, k = tensor(net, 1e4, 3e5), net.pick(1, 2, 5, 10, 50, 100, 300, 1000)
    axis = _usual_axis(net, shape)
    require(k <= shape[axis])
    return net.several(2, "TopK", net.distinct(shape), [k], axis=axis, largest=net.pick(1, 1, 0))


def non_zero(net: Net) -> Outputs:
    shape, share = tensor(net, 2e4, 5e5), net.pick(0.01, 0.1, 0.5)
    if net.chance(0.6):
        return net.node("NonZero", net.feed(net.uniform(shape, 0, 1) < share, shape))
    axis = long_axis(net, shape, 16)
    mask = net.feed(net.uniform([shape[axis]], 0, 1) < 0.5, [shape[axis]])
    return net.node("Compress", net.floats(shape), mask, axis=axis)


def unique(net: Net) -> Outputs:
    count = net.open_size("n", net.pick(1000, 4096, 20_000))
    x = net.ints([count], 0, net.pick(10, 1000, 30_000), net.pick("int64", "float32"))
    return net.several(net.pick(1, 4), "Unique", x)


def suppress(net: Net, count: int, classes: int, kept: int, least_score: float) -> str:
    corners = net.integers([1, count, 2], 0, 600, np.float32)
    boxes = np.concatenate([corners, corners + net.integers(corners.shape, 10, 200, np.float32)], 2)
    operands = net.feed(boxes, [1, count, 4]), net.distinct([1, classes, count])
    # No overlap of boxes with whole corners is within rounding of a threshold just over a half.
    return net.node("NonMaxSuppression", *operands, [kept], [0.500003], [least_score])


def non_max_suppression(net: Net) -> Outputs:
    count, classes = net.pick(300, 1000, 3234, 8400, 25200), net.pick(1, 1, 20, 80)
    least_score = net.pick(0.0, 0.5, 0.9, 0.99)
    require(count * classes <= 7e5 and count * classes * (1 - least_score) <= 3e4)
    return suppress(net, net.open_size("n", count), classes, net.pick(20, 100, 300), least_score)


def determinant(net: Net) -> Outputs:
    side = net.pick(2, 3, 4, 8)
    shape = [length(net, "n"), 16, side, side]
    matrices = net.uniform(shape, -0.1, 0.1) + np.eye(side, dtype=np.float32)
    return net.node("Det", net.feed(matrices, shape))
