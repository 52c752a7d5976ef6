"""The models that the pack times, at full size or cut down."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .networks import HEAD, Network, networks
from .products import products

Float = type[np.floating[Any]]
Cases = dict[str, Callable[[], Network]]


def resnet(dtype: Float, batch: int, is_full: bool) -> Network:
    """ResNet-50, with its batch normalisations folded into the convolutions."""
    side, width, depths, classes = (224, 64, (3, 4, 6, 3), 1000) if is_full else (32, 8, (1, 1), 10)
    net = Network(dtype, batch, 3, side, side)
    x, channels = net.add("Relu", net.conv("x", 3, width, 7, 2)), width
    x = net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, depth in enumerate(depths):
        inner = width << stage
        for block in range(depth):
            stride = 2 if stage > 0 and block == 0 else 1
            y = net.add("Relu", net.conv(x, channels, inner, 1))
            y = net.add("Relu", net.conv(y, inner, inner, 3, stride))
            y = net.conv(y, inner, 4 * inner, 1)
            shortcut = net.conv(x, channels, 4 * inner, 1, stride) if block == 0 else x
            x, channels = net.add("Relu", net.add("Add", y, shortcut)), 4 * inner
    net.linear(net.reshape(net.add("GlobalAveragePool", x), batch, -1), channels, classes)
    return net


def bert(dtype: Float, batch: int, is_full: bool) -> Network:
    """BERT-base's embeddings and encoder, on 128 tokens without padding."""
    tokens, width, layers, words = (128, 768, 12, 30522) if is_full else (24, 128, 2, 50)
    net = Network(dtype, batch, tokens, bound=words)
    x = net.add("Gather", net.weights(1, words, width), "x")
    x = net.layer_norm(net.add("Add", x, net.weights(1, tokens, width)), width)
    for _ in range(layers):
        split = [net.split_heads(net.linear(x, width, width), batch, tokens) for _ in "qkv"]
        mixed = net.join_heads(net.add("Attention", *split, is_causal=0), batch, tokens)
        x = net.layer_norm(net.add("Add", x, net.linear(mixed, width, width)), width)
        hidden = net.add("Gelu", net.linear(x, width, 4 * width))
        x = net.layer_norm(net.add("Add", x, net.linear(hidden, 4 * width, width)), width)
    return net


def llama_step(dtype: Float, batch: int, is_full: bool) -> Network:
    """One token of a decoder of TinyLlama's sizes, after 128."""
    sizes = (128, 2048, 5632, 4, 22, 32000) if is_full else (9, 128, 192, 1, 2, 50)
    past, width, hidden, shared_heads, layers, words = sizes
    net = Network(dtype, batch, 1, bound=words)
    position = net.input("position", np.full((batch, 1), past))
    angles = np.outer(np.arange(2 * past), 1e4 ** -(np.arange(0, HEAD, 2) / HEAD))
    tables = [net.constant(wave(angles).astype(dtype)) for wave in (np.cos, np.sin)]
    project = partial(net.linear, has_bias=False)

    def norm(x: str) -> str:
        return net.add("RMSNormalization", x, net.weights(1, width))

    def heads(x: str, count: int, is_rotated: bool) -> str:
        split = net.split_heads(project(x, width, count * HEAD), batch, 1)
        return net.add("RotaryEmbedding", split, *tables, position) if is_rotated else split

    def cached(name: str, rows: str) -> str:
        cache = net.input(name, net.noise(1, batch, shared_heads, past, HEAD))
        net.states[name] = net.add("Concat", cache, rows, axis=2)
        return net.states[name]

    x = net.add("Gather", net.weights(1, words, width), "x")
    for layer in range(layers):
        normed = norm(x)
        queries = heads(normed, width // HEAD, True)
        keys = cached(f"keys{layer}", heads(normed, shared_heads, True))
        values = cached(f"values{layer}", heads(normed, shared_heads, False))
        mixed = net.join_heads(net.add("Attention", queries, keys, values, is_causal=0), batch, 1)
        x = net.add("Add", x, project(mixed, width, width))
        normed = norm(x)
        gate = net.add("Silu", project(normed, width, hidden))
        gated = net.add("Mul", gate, project(normed, width, hidden))
        x = net.add("Add", x, project(gated, hidden, width))
    project(norm(x), width, words)
    return net


def matmul(is_full: bool) -> Network:
    side = 8192 if is_full else 96
    net = Network(np.float16, side, side)
    net.add("MatMul", "x", net.input("y", net.noise(side, side, side)))
    return net


_MODELS = {"resnet50": (resnet, 64), "bert-base": (bert, 32), "llama-step": (llama_step, 32)}


def checked_cases(scale: int) -> Cases:
    """Those that the pack holds whole, with their right results."""
    built = networks(scale) | products(scale)
    layers = {name: partial(lambda net: net, net) for name, net in built.items()}
    cut = {
        f"small {name} fp16": partial(build, np.float16, 2, False)
        for name, (build, _) in _MODELS.items()
    }
    return {**layers, **cut}


def gpu_cases(is_full: bool) -> Cases:
    cases: Cases = {
        f"{name} batch {batch}": partial(build, np.float16, batch, is_full)
        for name, (build, large) in _MODELS.items()
        for batch in (1, large if is_full else 3)
    }
    return cases | {"matmul": partial(matmul, is_full)}


def cpu_cases(is_full: bool) -> Cases:
    return {
        f"{name} fp32 batch 1": partial(_MODELS[name][0], np.float32, 1, is_full)
        for name in ("resnet50", "bert-base")
    }
