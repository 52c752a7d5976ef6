"""Chains of two to four operators, in which fusion and layouts matter."""

import math
from collections.abc import Callable
from functools import partial

from bench.layers.net import Net, Outputs, Shape
from bench.layers.pointwise import ACTIVATIONS
from bench.layers.products import dense
from bench.layers.reductions import normalise_channels
from bench.layers.sizes import image, tokens, within
from bench.layers.windows import MOST_MULTIPLIES, convolve

Step = Callable[[str], str]


def _chain(net: Net, shape: Shape, inner: list[Step], last: list[Step]) -> str:
    """Inner steps keep the shape, and the last may change it."""
    inner = [
        *inner,
        lambda x: net.node(net.pick(*ACTIVATIONS), x),
        lambda x: net.node(net.pick("Add", "Mul"), x, net.floats(shape)),
    ]
    steps = net.random.sample(inner, net.pick(2, 2, 3, 3, 4))
    if net.chance(0.4):
        steps[-1] = net.pick(*last)
    x = net.floats(shape)
    for step in steps:
        x = step(x)
    return x


def image_chain(net: Net) -> Outputs:
    shape = image(net, net.pick(1, 2, 2, 2), 2e4, 1e6)
    rank, width = len(shape) - 2, shape[1]
    within(math.prod(shape) * max(width, 16) * 3**rank, 2e6, MOST_MULTIPLIES)
    conv = partial(convolve, net, inputs=width, outputs=width)
    inner: list[Step] = [
        partial(conv, kernel=[1] * rank),
        partial(conv, kernel=[3] * rank),
        partial(conv, kernel=[net.pick(3, 5)] * rank, group=width),
        partial(normalise_channels, net, channels=width),
    ]
    last: list[Step] = [
        partial(net.node, "MaxPool", kernel_shape=[2] * rank, strides=[2] * rank),
        partial(net.node, "GlobalAveragePool"),
        partial(net.node, "Softmax", axis=1),
        partial(net.node, "Transpose", perm=[0, *range(2, rank + 2), 1]),
        lambda x: net.node("Resize", x, "", [1.0, 1.0, *[2.0] * rank]),
        lambda x: net.node("Concat", x, net.floats(shape), axis=1),
    ]
    return _chain(net, shape, inner, last)


def token_chain(net: Net) -> Outputs:
    shape = tokens(net, 1e3, 1e6)
    width = shape[2]
    within(math.prod(shape) * width, 2e6, MOST_MULTIPLIES / 2)
    inner: list[Step] = [
        partial(dense, net, depth=width, columns=width),
        partial(dense, net, depth=width, columns=width),
        lambda x: net.node("Add", x, net.weights(width)),
        lambda x: net.node("LayerNormalization", x, net.weights(width), net.weights(width)),
    ]
    last: list[Step] = [
        partial(net.node, "Softmax"),
        partial(net.node, "Transpose", perm=[0, 2, 1]),
        lambda x: net.node("ReduceMean", x, [1]),
    ]
    return _chain(net, shape, inner, last)


def squeeze_excite(net: Net) -> Outputs:
    shape = image(net, 2)
    x = net.floats(shape)
    gate = convolve(net, net.node("GlobalAveragePool", x), shape[1], shape[1], [1, 1])
    return net.node("Mul", x, net.node(net.pick("Sigmoid", "HardSigmoid"), gate))
