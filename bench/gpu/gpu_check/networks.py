"""The networks of the pack, in ONNX's operators. Seeds give their numbers, so none is stored."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Node:
    operator: str
    operands: list[str]
    result: str
    attributes: dict[str, Any]


class Network:
    """Its input is `x`, and its output is the last node's result."""

    def __init__(self, dtype: type[np.floating[Any]], *shape: int) -> None:
        self.dtype = dtype
        # Unlike NumPy's newer generators, this one gives the same numbers in every version.
        self._random = np.random.RandomState(0)
        self.x = self._random.standard_normal(shape).astype(dtype)
        self.constants: dict[str, NDArray[Any]] = {}
        self.nodes: list[Node] = []

    def constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self.constants)}"
        self.constants[name] = array
        return name

    def weights(self, fan_in: int, *shape: int) -> str:
        return self.constant((self._random.standard_normal(shape) / fan_in**0.5).astype(self.dtype))

    def add(self, operator: str, *operands: str, **attributes: Any) -> str:
        self.nodes.append(Node(operator, [*operands], f"{operator}{len(self.nodes)}", attributes))
        return self.nodes[-1].result


def _residual_block(dtype: type[np.floating[Any]], scale: int) -> Network:
    width = 16 * scale
    net = Network(dtype, scale, width, 7 * scale, 7 * scale)

    def conv(x: str, window: int) -> str:
        filters = net.weights(width * window**2, width, width, window, window)
        return net.add("Conv", x, filters, net.weights(9, width), pads=[window // 2] * 4)

    y = net.add("Relu", net.add("Add", conv(net.add("Relu", conv("x", 3)), 1), "x"))
    net.add("MaxPool", y, kernel_shape=[2, 2], strides=[2, 2])
    return net


def _transformer_layer(dtype: type[np.floating[Any]], scale: int) -> Network:
    tokens, heads, width = 40 * scale, scale, 64 * scale
    net = Network(dtype, 2, tokens, width)

    def dense(x: str, inputs: int, outputs: int) -> str:
        product = net.add("MatMul", x, net.weights(inputs, inputs, outputs))
        return net.add("Add", product, net.weights(9, outputs))

    def norm(x: str) -> str:
        return net.add("LayerNormalization", x, net.weights(1, width), net.weights(9, width))

    def reshape(x: str, *shape: int) -> str:
        return net.add("Reshape", x, net.constant(np.array(shape)))

    def swap(x: str) -> str:
        return net.add("Transpose", x, perm=[0, 2, 1, 3])

    normed = norm("x")
    split = [swap(reshape(dense(normed, width, width), 2, tokens, heads, 64)) for _ in "qkv"]
    attended = reshape(swap(net.add("Attention", *split, is_causal=1)), 2, tokens, width)
    x = net.add("Add", "x", dense(attended, width, width))
    hidden = net.add("Gelu", dense(norm(x), width, 4 * width))
    net.add("Add", x, dense(hidden, 4 * width, width))
    return net


def _softmax(dtype: type[np.floating[Any]], scale: int) -> Network:
    net = Network(dtype, 64 * scale, 250 * scale)
    net.add("Softmax", net.add("Mul", "x", net.weights(1, 250 * scale)))
    return net


def _long_sum(dtype: type[np.floating[Any]], scale: int) -> Network:
    net = Network(dtype, 2, 100_003 * scale**2)
    net.add("ReduceMean", net.add("Mul", "x", "x"), net.constant(np.array([1])))
    return net


def networks(scale: int) -> dict[str, Network]:
    builders: dict[str, Callable[[type[np.floating[Any]], int], Network]] = {
        "residual block": _residual_block,
        "transformer layer": _transformer_layer,
    }
    return {
        **{f"{name} fp32": build(np.float32, scale) for name, build in builders.items()},
        **{f"{name} fp16": build(np.float16, scale) for name, build in builders.items()},
        "softmax fp32": _softmax(np.float32, scale),
        "long sum fp32": _long_sum(np.float32, scale),
    }
