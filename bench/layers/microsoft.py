"""The fused operators that ONNX Runtime's transformer tools write."""

import numpy as np

from bench.layers.net import Net, Outputs, require
from bench.layers.products import attention_sizes, product_sizes
from bench.layers.sizes import tokens, within
from bench.layers.windows import MOST_MULTIPLIES


def gelu(net: Net) -> Outputs:
    shape, op = tokens(net), net.pick("Gelu", "BiasGelu", "FastGelu", "QuickGelu")
    bias = [net.weights(shape[-1])] if op in ("BiasGelu", "FastGelu") else []
    return net.node(f"ms.{op}", net.floats(shape), *bias)


def norm(net: Net) -> Outputs:
    shape, kind = tokens(net, most=1e6), net.pick("Skip", "Skip", "SkipSimplified", "Embed")
    count, steps, width = shape
    op, scale, bias = f"ms.{kind}LayerNormalization", net.weights(width), net.weights(width)
    if kind == "Embed":
        tables = net.weights(2000, width), net.weights(steps, width), ""
        words = net.ints([count, steps], 0, 2000, np.int32)
        return net.several(2, op, words, "", *tables, scale, bias)[0]
    return net.node(op, net.floats(shape), net.floats(shape), scale, bias)


def fused_matmul(net: Net) -> Outputs:
    count, rows, depth, columns = product_sizes(net)
    require(count * depth * columns <= 2e6)
    operands = net.floats([count, rows, depth]), net.floats([count, columns, depth])
    return net.node("ms.FusedMatMul", *operands, transB=1, alpha=0.125)


def attention(net: Net) -> Outputs:
    op = net.pick("Attention", "MultiHeadAttention", "GroupQueryAttention")
    count, heads, queries, keys, size = attention_sizes(net)
    width = heads * size
    if op == "Attention":
        within(count * keys * 3 * width**2, 1e6, MOST_MULTIPLIES)
        weights = net.weights(width, 3 * width, depth=width), net.weights(3 * width)
        return net.node("ms.Attention", net.floats([count, keys, width]), *weights, num_heads=heads)
    if op == "MultiHeadAttention":
        operands = [net.floats([count, rows, width]) for rows in (queries, keys, keys)]
        return net.node(f"ms.{op}", *operands, num_heads=heads)
    # One step over a cache.
    shared = heads // 2
    operands = [net.floats([count, 1, each * size]) for each in (heads, shared, shared)]
    operands += [net.floats([count, shared, keys, size]) for _ in range(2)]
    operands += (
        net.feed(np.full(count, keys, np.int32), [count]),
        net.feed(np.array(keys + 1, np.int32)),
    )
    return net.several(3, f"ms.{op}", *operands, num_heads=heads, kv_num_heads=shared)


def quantised_experts(net: Net, rows: int, experts: int, width: int, inner: int) -> str:
    x = net.floats([rows, width])
    net.title = f"ms.QMoE {net.text_of(x)}, 2 of {experts} SwiGLU experts of {inner} in 4 bits"
    layers = []
    for outputs, depth in (2 * inner, width), (width, inner):
        weights = net.integers([experts, outputs, depth // 2], 0, 256, np.uint8)
        layers += [weights, net.uniform([experts, outputs], 0.1, 0.2) / depth**0.5, ""]
    attributes = {"activation_type": "swiglu", "swiglu_fusion": 1, "expert_weight_bits": 4, "k": 2}
    return net.node("ms.QMoE", x, net.distinct([rows, experts]), *layers, **attributes)


def mixture(net: Net) -> Outputs:
    rows, experts = net.open_size("t", net.pick(1, 8, 32)), net.pick(4, 8)
    width, inner = net.pick(128, 256, 512), net.pick(128, 256, 512)
    if net.chance(0.5):
        return quantised_experts(net, rows, experts, width, inner)
    first = net.weights(experts, inner, width, depth=width)
    second = net.weights(experts, width, inner, depth=inner)
    operands = net.floats([rows, width]), net.distinct([rows, experts]), first, "", second
    return net.node("ms.MoE", *operands, k=2, activation_type="silu")
