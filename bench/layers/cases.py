"""Fixed layers, each of a kind that a compiler's general mechanisms can easily make slow."""

from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto

from bench.layers.families import Build
from bench.layers.microsoft import quantised_experts
from bench.layers.net import Dynamic, Net, Shape
from bench.layers.quantised import CODES, codes, dequantising_matmul, dynamic_dense, on_grid
from bench.layers.recurrent import keras_lstm
from bench.layers.reductions import suppress
from bench.layers.sampling import align_regions, boxes_within, fold, sample_grid
from bench.layers.windows import convolve, upconvolve

ONE = Dynamic("n", 1)
DOUBLED = "", [1.0, 1.0, 2.0, 2.0]
NEAREST = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}


def _single(op: str, shape: Shape, *constants: Any, **attributes: Any) -> Build:
    return lambda net: net.node(op, net.floats(shape), *constants, **attributes)


def _conv(shape: Shape, outputs: int, kernel: Shape, **attributes: Any) -> Build:
    return lambda net: convolve(net, net.floats(shape), shape[1], outputs, kernel, **attributes)


def _embedding_bag(net: Net) -> str:
    rows = net.node("Gather", net.weights(10_000, 64), net.ints([256, 40], 0, 10_000))
    return net.node("ReduceSum", rows, [1], keepdims=0)


def _adaptive_regions(net: Net, has_large_box: bool) -> str:
    boxes = boxes_within(net, 100, 200, 20)
    if has_large_box:
        boxes[0] = 0, 0, 199, 199
    return align_regions(net, [1, 64, 200, 200], boxes, 100, output_height=7, output_width=7)


def _unsigned_weights(net: Net) -> str:
    weights = net.integers([384, 1536], 0, 256, np.uint8)
    return dynamic_dense(net, on_grid(net, [ONE, Dynamic("t", 128), 384]), weights, np.uint8(121))


def _two_byte_inputs(net: Net) -> str:
    operands = codes(net, [12, 128, 64]), codes(net, [12, 64, 128])
    return net.node("MatMulInteger", *operands, CODES[1], CODES[1])


def _group_norm_between_convs(net: Net) -> str:
    x = convolve(net, net.floats([1, 128, 64, 64]), 128, 128, [1, 1])
    x = net.node("GroupNormalization", x, net.weights(128), net.weights(128), num_groups=32)
    return convolve(net, x, 128, 128, [1, 1])


def _wide_concat(net: Net) -> str:
    net.title = "Concat of 100 of (256,16) axis:1"
    return net.node("Concat", *(net.floats([256, 16]) for _ in range(100)), axis=1)


def _cast_in_attention(net: Net) -> str:
    scores = net.node(
        "MatMul", net.floats([1, 8, 256, 64], -1, 1), net.floats([1, 8, 64, 256], -1, 1)
    )
    shares = net.node("Cast", net.node("Softmax", scores), to=TensorProto.FLOAT16)
    values = net.feed(net.uniform([1, 8, 256, 64]).astype(np.float16))
    return net.node("MatMul", shares, values)


CASES: dict[str, Build] = {
    # Few channels, or one axis.
    "max-pool-one-channel": _single("MaxPool", [1, 1, 512, 512], kernel_shape=[9, 9], pads=[4] * 4),
    "filter-127-taps": _conv([1, 1, 48_000], 1, [127]),
    "conv-waveform": _conv([1, 1, 16_000], 64, [10], strides=[5], pads=[0, 0]),
    "depthwise-1d": _conv([1, 256, 1000], 256, [31], group=256),
    "average-pool-32": _single(
        "AveragePool", [1, 3, 512, 512], kernel_shape=[32, 32], strides=[32, 32]
    ),
    # Loads and stores across the lanes.
    "transpose-1024": _single("Transpose", [1024, 1024]),
    "pixel-shuffle": _single("DepthToSpace", [1, 64, 128, 128], blocksize=2, mode="CRD"),
    "cumsum-down": _single("CumSum", [1024, 1024], 0),
    "softmax-4-classes": _single("Softmax", [Dynamic("n", 25_000), Dynamic("c", 4)]),
    # Work on indices.
    "resize-nearest-dynamic": _single(
        "Resize", [ONE, 64, Dynamic("h", 80), Dynamic("w", 80)], *DOUBLED, **NEAREST
    ),
    "resize-nearest-fixed": _single("Resize", [1, 64, 80, 80], *DOUBLED, **NEAREST),
    "resize-antialiased": _single(
        "Resize", [1, 3, 720, 1280], "", "", [1, 3, 224, 224], mode="linear", antialias=1
    ),
    "pad-reflect": _single("Pad", [1, 64, 128, 128], [0, 0, 3, 3] * 2, mode="reflect"),
    "col2im": partial(fold, shape=[1, 32, 64, 64], size=3, stride=1),
    "grid-sample": lambda net: sample_grid(net, [1, 32, 128, 128], "linear", "zeros", 0),
    "embedding-bag": _embedding_bag,
    # Algorithms.
    "top-50-of-50000": lambda net: net.several(2, "TopK", net.distinct([1, 50_000]), [50]),
    "suppression": partial(suppress, count=8400, classes=80, kept=100, least_score=0.99),
    "dft-dynamic": _single("DFT", [16, Dynamic("t", 1024), 1]),
    "dft-16384": _single("DFT", [1, 16_384, 1]),
    "roi-align-adaptive": partial(_adaptive_regions, has_large_box=False),
    "roi-align-large-box": partial(_adaptive_regions, has_large_box=True),
    # Forms of products.
    "matmul-batch-of-rows": lambda net: net.node(
        "MatMul", net.floats([256, 1, 512]), net.weights(1, 512, 512)
    ),
    "matmul-weights-left": lambda net: net.node(
        "MatMul", net.weights(1024, 1024), net.floats([1024, 1])
    ),
    "matmul-uint8-weights": _unsigned_weights,
    "matmul-two-byte-inputs": _two_byte_inputs,
    "cast-times-scale": lambda net: dequantising_matmul(net, [1, 2048], 2048, "Cast * scale"),
    "scale-times-cast": lambda net: dequantising_matmul(net, [1, 2048], 2048, "scale * Cast"),
    "quantised-experts": partial(quantised_experts, rows=4, experts=8, width=1024, inner=512),
    # Loops.
    "keras-lstm": partial(keras_lstm, steps=Dynamic("t", 50), depth=256, width=256),
    # Costs.
    "conv-dynamic-batch": _conv([ONE, 64, 56, 56], 64, [3, 3]),
    "conv-dynamic-batch-deep": _conv([ONE, 512, 7, 7], 512, [3, 3]),
    "group-norm-between-convs": _group_norm_between_convs,
    "conv-dilation-24": _conv([1, 256, 33, 33], 128, [3, 3], dilations=[24, 24]),
    "conv-transpose-2d": partial(upconvolve, shape=[1, 128, 32, 32], outputs=64, size=4, stride=2),
    "conv-transpose-1d": partial(upconvolve, shape=[1, 256, 200], outputs=128, size=16, stride=8),
    "concat-100": _wide_concat,
    # Fusion.
    "cast-in-attention": _cast_in_attention,
}
