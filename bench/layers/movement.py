"""Layers that only move elements."""

import math

import numpy as np

from bench.layers.net import Net, Outputs, require
from bench.layers.pointwise import broadcast_shape
from bench.layers.sizes import (
    WIDTHS,
    batch,
    image,
    is_fixed,
    length,
    long_axis,
    matrix,
    replaced,
    tensor,
    tokens,
    within,
)

REDUCTIONS = "none", "none", "add", "add", "max"


def transpose(net: Net) -> Outputs:
    shape = tensor(net)
    axes = list(range(len(shape)))
    shuffled = net.random.sample(axes, len(axes))
    order = net.pick([0, *axes[2:], 1], [0, axes[-1], *axes[1:-1]], shuffled)
    require(order != axes)
    return net.node("Transpose", net.floats(shape), perm=order)


def regroup(net: Net) -> Outputs:
    """Splits attention's heads, or shuffles channels."""
    if net.chance(0.6):
        shape, heads = tokens(net), net.pick(4, 8, 12, 16)
        require(shape[2] % heads == 0)
        split = net.node("Reshape", net.floats(shape), [0, 0, heads, shape[2] // heads])
        return net.node("Transpose", split, perm=net.pick([0, 2, 1, 3], [0, 2, 3, 1]))
    shape, groups = image(net, 2), net.pick(2, 3, 4)
    require(shape[1] % groups == 0)
    split = net.node("Reshape", net.floats(shape), [0, groups, shape[1] // groups, -1])
    return net.node("Flatten", net.node("Transpose", split, perm=[0, 2, 1, 3]))


def pixel_shuffle(net: Net) -> Outputs:
    shape, block = image(net, 2), net.pick(2, 2, 3, 4)
    if net.chance(0.6):
        require(shape[1] % block**2 == 0)
        mode = net.pick("CRD", "DCR")
        return net.node("DepthToSpace", net.floats(shape), blocksize=block, mode=mode)
    require(shape[2] % block == shape[3] % block == 0)
    return net.node("SpaceToDepth", net.floats(shape), blocksize=block)


def slice_(net: Net) -> Outputs:
    shape = tensor(net, least=1e5)
    axes = sorted({long_axis(net, shape, 4) for _ in range(net.pick(1, 1, 2))})
    half = min(shape[axis] for axis in axes) // 2
    bounds = net.pick((0, half, 1), (half, 2**31, 1), (1, -1, 1), (0, 2**31, 2), (-1, -(2**31), -1))
    start, end, step = ([bound] * len(axes) for bound in bounds)
    return net.node("Slice", net.floats(shape), start, end, axes, step)


def split(net: Net) -> Outputs:
    shape, parts = tensor(net), net.pick(2, 2, 3, 4)
    axis = long_axis(net, shape)
    require(shape[axis] % parts == 0)
    return net.several(parts, "Split", net.floats(shape), axis=axis, num_outputs=parts)


def concat(net: Net) -> Outputs:
    count = net.pick(2, 2, 2, 3, 4, 6, 26, 100)
    shape = tensor(net, 5e4 / count, 2e6 / count)
    axis = net.pick(1, 1, len(shape) - 1, long_axis(net, shape))
    shapes = [shape] * count
    if count <= 4 and is_fixed([shape[axis]]):
        shapes[-1] = replaced(shape, axis, net.pick(1, shape[axis], shape[axis] // 2 + 1))
    if count > 4:
        first = net.floats(shape)
        net.title = f"Concat of {count} of {net.text_of(first)} axis:{axis}"
        return net.node("Concat", first, *map(net.floats, shapes[1:]), axis=axis)
    return net.node("Concat", *map(net.floats, shapes), axis=axis)


def tile(net: Net) -> Outputs:
    shape = tensor(net, 5e3, 5e5)
    repeats = [net.pick(1, 1, 2, 3, 8) for _ in shape]
    within(math.prod(repeats), max(2, 5e4 / math.prod(shape)), 2e6 / math.prod(shape))
    return net.node("Tile", net.floats(shape), repeats)


def expand(net: Net) -> Outputs:
    shape = tensor(net, least=1e5)
    small = broadcast_shape(net, shape)
    require(math.prod(small) < math.prod(shape))
    sizes = shape if is_fixed(shape) else net.node("Shape", net.floats(shape))
    return net.node("Expand", net.floats(small), sizes)


def embedding(net: Net) -> Outputs:
    words, width = net.pick(256, 1000, 10_000, 30_522), net.pick(8, 32, *WIDTHS)
    shape = [batch(net), length(net)]
    within(math.prod(shape) * width, 3e4, 2e6)
    require(words * width <= 4e6)
    rows = net.node("Gather", net.weights(words, width), net.ints(shape, 0, words))
    if net.chance(0.3):
        return net.node(net.pick("ReduceSum", "ReduceMean"), rows, [1], keepdims=0)
    return rows


def gather(net: Net) -> Outputs:
    shape, op = tensor(net, most=1e6), net.pick("Gather", "GatherElements", "GatherND")
    axis = long_axis(net, shape, 4)
    count, x = net.open_size("k", shape[axis] // net.pick(1, 2, 4)), net.floats(shape)
    if op == "GatherND":
        depth = axis + 1
        count = net.open_size("k", max(1, min(math.prod(shape[:depth]) // 2, 50_000)))
        places = np.stack([net.integers([count], 0, size) for size in shape[:depth]], 1)
        return net.node(op, x, net.feed(places, [count, depth]))
    index_shape = [count] if op == "Gather" else replaced(shape, axis, count)
    return net.node(op, x, net.ints(index_shape, 0, shape[axis]), axis=axis)


def scatter_elements(net: Net) -> Outputs:
    shape = tensor(net, most=5e5)
    axis = long_axis(net, shape, 4)
    count = net.open_size("k", shape[axis] // net.pick(2, 4))
    update_shape = replaced(shape, axis, count)
    # No place is written twice, as the order of such writes is open.
    places = net.uniform(shape).argsort(axis).take(range(count), axis)
    operands = net.floats(shape), net.feed(places, update_shape), net.floats(update_shape)
    return net.node("ScatterElements", *operands, axis=axis, reduction=net.pick(*REDUCTIONS))


def scatter_nd(net: Net) -> Outputs:
    shape = tensor(net, most=1e6)
    depth = long_axis(net, shape, 4) + 1
    slots = math.prod(shape[:depth])
    count = net.open_size("k", min(slots // 4, 50_000))
    places = np.stack(np.unravel_index(net.numbers.permutation(slots)[:count], shape[:depth]), 1)
    operands = net.feed(places, [count, depth]), net.floats([count, *shape[depth:]])
    return net.node("ScatterND", net.floats(shape), *operands, reduction=net.pick(*REDUCTIONS))


def tensor_scatter(net: Net) -> Outputs:
    count, heads, room = batch(net), net.pick(2, 8), net.pick(256, 1024, 2048)
    within(count * heads * room * 64, 5e4, 2e6)
    cache, update = (net.floats([count, heads, rows, 64]) for rows in (room, net.pick(1, 16)))
    return net.node("TensorScatter", cache, update, net.ints([count], 0, room - 16))


def one_hot(net: Net) -> Outputs:
    rows, classes = matrix(net, most=1e6)
    return net.node(
        "OneHot", net.ints([rows], 0, classes), classes, [0.0, 1.0], axis=net.pick(-1, -1, 0)
    )


def triangle(net: Net) -> Outputs:
    side, count = length(net), batch(net)
    within(count * side**2, 5e4, 2e6)
    if net.chance(0.2):
        return net.node("EyeLike", net.floats([side, side]))
    return net.node("Trilu", net.floats([count, side, side]), net.pick(0, 1), upper=net.pick(0, 1))


def reverse_sequence(net: Net) -> Outputs:
    count, steps, width = tokens(net)
    operands = net.floats([steps, count, width]), net.ints([count], 1, steps + 1)
    return net.node("ReverseSequence", *operands)
