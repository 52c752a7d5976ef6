"""Matrix products and attention."""

import math
from typing import Any

import numpy as np

from bench.layers.net import Net, Outputs, Shape, require
from bench.layers.sizes import WIDTHS, batch, is_fixed, length, within
from bench.layers.windows import MOST_MULTIPLIES

EQUATIONS = (
    "bik,bkj->bij",
    "bhid,bhjd->bhij",
    "bhij,bhjd->bhid",
    "bihd,bjhd->bhij",
    "bik,jk->bij",
    "bkij,bdk->bdij",
    "bid,bid->bi",
    "bi,bj->bij",
    "bhid,ijd->bhij",
    "bik,kd,bjd->bij",
)


def product_sizes(net: Net) -> tuple[int, int, int, int]:
    """A batch, rows, a depth and columns."""
    while True:
        count, rows = batch(net), length(net)
        depth, columns = net.pick(3, *WIDTHS, 3072), net.pick(1, 2, 10, *WIDTHS, 3072)
        work = max(count * rows, 8) * max(depth, 16) * max(columns, 16)
        if 2e6 <= work <= MOST_MULTIPLIES and count * rows * max(depth, columns) <= 2e6:
            return count, rows, depth, columns


def dense(net: Net, x: str, depth: int, columns: int) -> str:
    return net.node("MatMul", x, net.weights(depth, columns, depth=depth))


def matmul_by_weights(net: Net) -> Outputs:
    count, rows, depth, columns = product_sizes(net)
    leading = net.pick([count, rows], [count, rows], [rows, count], [count, rows, 1])
    weights = net.weights(*net.pick([], [], [], [1]), depth, columns, depth=depth)
    y = net.node("MatMul", net.floats([*leading, depth]), weights)
    return net.node("Add", y, net.weights(columns)) if net.chance(0.5) else y


def matmul_of_weights(net: Net) -> Outputs:
    count, rows, depth, columns = product_sizes(net)
    shape = net.pick([count, depth, rows], [count, depth, rows], [depth, rows], [depth])
    require(math.prod(shape) * columns >= 2e5)
    return net.node("MatMul", net.weights(columns, depth, depth=depth), net.floats(shape))


def matmul_of_inputs(net: Net) -> Outputs:
    count, rows, depth, columns = product_sizes(net)
    if net.chance(0.5):  # The two products of attention.
        count, size, keys = net.open_size("n", count * 8), net.pick(3, 32, 64, 80), length(net, "s")
        depth, columns = net.pick((size, keys), (keys, size))
    within(count * max(rows, 8) * depth * columns, 1e6, MOST_MULTIPLIES)
    require(count * max(rows * columns, depth * columns, rows * depth) <= 2e6)
    right = net.pick(*[[count, depth, columns]] * 3, [depth, columns])
    return net.node("MatMul", net.floats([count, rows, depth]), net.floats(right))


def gemm(net: Net) -> Outputs:
    count, rows, depth, columns = product_sizes(net)
    rows = net.open_size("n", count * rows)
    turns_left, turns_right = net.pick(0, 0, 0, 1), net.pick(0, 1, 1)
    left = net.floats([depth, rows] if turns_left else [rows, depth])
    weights = net.weights(*([columns, depth] if turns_right else [depth, columns]), depth=depth)
    right = net.feed(weights) if net.chance(0.2) else weights
    attributes = {"transA": turns_left, "transB": turns_right, "alpha": net.pick(1.0, 1.0, 0.5)}
    return net.node("Gemm", left, right, net.weights(columns), **attributes)


def einsum(net: Net) -> Outputs:
    equation = net.pick(*EQUATIONS)
    terms, result = equation.split("->")
    sizes = {"b": batch(net), "i": length(net), "j": length(net, "s"), "h": net.pick(4, 8, 12)}
    sizes |= {"k": net.pick(*WIDTHS), "d": net.pick(16, 32, 64, 80)}
    shapes = [[sizes[letter] for letter in term] for term in [*terms.split(","), result]]
    within(math.prod(size for letter, size in sizes.items() if letter in terms), 1e5, 2e8)
    within(max(map(math.prod, shapes)), 3e4, 1e6)
    operands = [
        net.uniform(shape) if "b" not in term and is_fixed(shape) else net.floats(shape)
        for term, shape in zip(terms.split(","), shapes, strict=False)
    ]
    return net.node("Einsum", *operands, equation=equation)


def attention_sizes(net: Net) -> tuple[int, int, int, int, int]:
    """A batch, heads, queries, keys and the size of a head."""
    count, heads, size = batch(net), net.pick(2, 4, 8, 12, 16), net.pick(32, 40, 64, 64, 80, 128)
    keys = length(net, "s")
    queries = net.pick(keys, keys, 1, length(net))
    within(count * heads * max(queries, 8) * keys * size, 5e5, MOST_MULTIPLIES / 3)
    require(keys > 1 and count * heads * max(keys, queries) * size <= 1e6)
    return count, heads, queries, keys, size


def attention(net: Net) -> Outputs:
    count, heads, queries, keys, size = attention_sizes(net)
    shared = net.pick(heads, heads, heads // 2)
    query = net.floats([count, heads, queries, size])
    key, value = (net.floats([count, shared, keys, size]) for _ in range(2))
    if queries is keys and net.chance(0.5):
        return net.node("Attention", query, key, value, is_causal=1)
    mask = [net.floats([queries, keys])] if net.chance(0.4) else []
    return net.node("Attention", query, key, value, *mask)


def spelled_attention(net: Net) -> Outputs:
    count, heads, queries, keys, size = attention_sizes(net)
    query, key = net.floats([count, heads, queries, size]), net.floats([count, heads, size, keys])
    scores = net.node("Mul", net.node("MatMul", query, key), size**-0.5)
    return net.node("MatMul", net.node("Softmax", scores), net.floats([count, heads, keys, size]))


def rotary(net: Net) -> Outputs:
    count, heads, steps, size = batch(net), net.pick(4, 8, 32), length(net), net.pick(64, 128)
    shape: Shape = [count, heads, steps, size]
    within(math.prod(shape), 5e4, 2e6)
    angles = net.uniform([2048, size // 2], 0, 6)
    tables, places = (np.cos(angles), np.sin(angles)), net.ints([count, steps], 0, 2048)
    attributes: dict[str, Any] = {"interleaved": net.pick(0, 1)}
    if net.chance(0.5):
        return net.node("RotaryEmbedding", net.floats(shape), *tables, places, **attributes)
    return net.node("ms.RotaryEmbedding", net.floats(shape), places, *tables, **attributes)
