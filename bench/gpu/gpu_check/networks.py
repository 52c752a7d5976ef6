"""How the pack states a network, and its smallest ones. Seeds give their numbers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

HEAD = 64  # The width of each head of attention.
# Larger arrays repeat their numbers. It is a prime, so that their rows still differ.
_MOST_DRAWN = 100_003


@dataclass(frozen=True)
class Node:
    operator: str
    operands: list[str]
    result: str
    attributes: dict[str, Any]


class Network:
    """Its first input is `x`, and its output is the last node's result.

    Besides ONNX's operators it has `Silu`, and `Linear`: a MatMul, perhaps with a bias.
    """

    def __init__(self, dtype: type[np.floating[Any]], *shape: int, bound: int = 0) -> None:
        """With a bound, `x` has whole numbers below it."""
        self.dtype = dtype
        self.compute = "fp16" if dtype == np.float16 else None  # For `--compute`.
        # Unlike NumPy's newer generators, this one gives the same numbers in every version.
        self._random = np.random.RandomState(0)
        x = self._random.randint(0, bound, shape, np.int64) if bound else self.noise(1, *shape)
        self.inputs: dict[str, NDArray[Any]] = {"x": x}
        self.states: dict[str, str] = {}  # By input, the result that continues it along axis 2.
        self.constants: dict[str, NDArray[Any]] = {}
        self.nodes: list[Node] = []

    @property
    def output(self) -> str:
        return self.nodes[-1].result

    @property
    def checked_steps(self) -> int:
        """A decoder's first two make its graph, and the later ones update that graph's sizes."""
        return 4 if self.states else 1

    def noise(self, fan_in: int, *shape: int) -> NDArray[Any]:
        drawn = self._random.standard_normal(min(math.prod(shape), _MOST_DRAWN)) / fan_in**0.5
        return np.resize(drawn.astype(self.dtype), shape)

    def input(self, name: str, array: NDArray[Any]) -> str:
        self.inputs[name] = array
        return name

    def constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self.constants)}"
        self.constants[name] = array
        return name

    def weights(self, fan_in: int, *shape: int) -> str:
        return self.constant(self.noise(fan_in, *shape))

    def add(self, operator: str, *operands: str, **attributes: Any) -> str:
        self.nodes.append(Node(operator, [*operands], f"{operator}{len(self.nodes)}", attributes))
        return self.nodes[-1].result

    def linear(self, x: str, inputs: int, outputs: int, has_bias: bool = True) -> str:
        matrix = self.weights(inputs, inputs, outputs)
        return self.add("Linear", x, matrix, *([self.weights(9, outputs)] if has_bias else []))

    def conv(self, x: str, inputs: int, outputs: int, window: int, stride: int = 1) -> str:
        filters = self.weights(inputs * window**2, outputs, inputs, window, window)
        geometry = {"pads": [window // 2] * 4, "strides": [stride] * 2}
        return self.add("Conv", x, filters, self.weights(9, outputs), **geometry)

    def layer_norm(self, x: str, width: int) -> str:
        return self.add("LayerNormalization", x, self.weights(1, width), self.weights(9, width))

    def reshape(self, x: str, *shape: int) -> str:
        return self.add("Reshape", x, self.constant(np.array(shape)))

    def split_heads(self, x: str, batch: int, tokens: int) -> str:
        return self.add("Transpose", self.reshape(x, batch, tokens, -1, HEAD), perm=[0, 2, 1, 3])

    def join_heads(self, x: str, batch: int, tokens: int) -> str:
        return self.reshape(self.add("Transpose", x, perm=[0, 2, 1, 3]), batch, tokens, -1)


def _residual_block(dtype: type[np.floating[Any]], scale: int) -> Network:
    width = 16 * scale
    net = Network(dtype, scale, width, 7 * scale, 7 * scale)
    inner = net.add("Relu", net.conv("x", width, width, 3))
    y = net.add("Relu", net.add("Add", net.conv(inner, width, width, 1), "x"))
    net.add("MaxPool", y, kernel_shape=[2, 2], strides=[2, 2], pads=[0] * 4)
    return net


def _transformer_layer(dtype: type[np.floating[Any]], scale: int) -> Network:
    tokens, width = 40 * scale, HEAD * scale
    net = Network(dtype, 2, tokens, width)
    normed = net.layer_norm("x", width)
    split = [net.split_heads(net.linear(normed, width, width), 2, tokens) for _ in "qkv"]
    attended = net.join_heads(net.add("Attention", *split, is_causal=1), 2, tokens)
    x = net.add("Add", "x", net.linear(attended, width, width))
    hidden = net.add("Gelu", net.linear(net.layer_norm(x, width), width, 4 * width))
    net.add("Add", x, net.linear(hidden, 4 * width, width))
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
