"""TensorFlow's pointwise operators, reductions, products and windows, against NumPy."""

import math

import numpy as np
import pytest
from graph_defs import GraphDef

erf = np.vectorize(math.erf, otypes=[np.float32])

UNARY = {
    "Abs": np.abs,
    "Asinh": np.arcsinh,
    "Ceil": np.ceil,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Erf": erf,
    "Erfc": np.vectorize(math.erfc, otypes=[np.float32]),
    "Exp": np.exp,
    "Floor": np.floor,
    "LeakyRelu": lambda x: np.where(x < 0, x / 5, x),
    "LogSoftmax": lambda x: x - np.log(np.exp(x).sum(-1, keepdims=True)),
    "Neg": np.negative,
    "OnesLike": np.ones_like,
    "Relu": lambda x: x.clip(0),
    "Relu6": lambda x: x.clip(0, 6),
    "Rint": np.round,
    "Round": np.round,
    "Selu": lambda x: np.where(x < 0, 1.7580993 * np.expm1(x), 1.050701 * x),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Sign": np.sign,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Softmax": lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True),
    "Softplus": lambda x: np.log1p(np.exp(x)),
    "Softsign": lambda x: x / (1 + abs(x)),
    "Square": np.square,
    "Tan": np.tan,
    "Tanh": np.tanh,
    "ZerosLike": np.zeros_like,
}
ABOVE_ONE = {
    "Acosh": np.arccosh,
    "Log": np.log,
    "Log1p": np.log1p,
    "Reciprocal": np.reciprocal,
    "Rsqrt": lambda x: x**-0.5,
    "Sqrt": np.sqrt,
}
BINARY = {
    "Add": np.add,
    "AddV2": np.add,
    "Equal": np.equal,
    "FloorDiv": np.floor_divide,
    "FloorMod": np.mod,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Mod": np.fmod,
    "Mul": np.multiply,
    "NotEqual": np.not_equal,
    "SquaredDifference": lambda a, b: (a - b) ** 2,
    "Sub": np.subtract,
}


def expect_all(g, functions, *arrays):
    names = [g.feed(array) for array in arrays]
    for operator, function in functions.items():
        g.expect(getattr(g, operator)(*names), function(*arrays))


def test_functions_of_one_value(graphweld):
    g = GraphDef()
    expect_all(g, UNARY, np.float32([[-3.2, -2.5, -0.5, 0], [0.3, 1.5, 2.5, 7]]))
    expect_all(g, ABOVE_ONE, np.float32([1.1, 2, 90]))
    expect_all(g, {"Atanh": np.arctanh}, np.float32([-0.9, 0, 0.2]))
    tests = {"IsFinite": np.isfinite, "IsInf": np.isinf, "IsNan": np.isnan}
    expect_all(g, tests, np.float32([1, np.nan, np.inf, -np.inf]))
    x = g.feed([-2.7, 0.0, 3.9])
    g.expect(g.LeakyRelu(x, alpha=0.5), [-1.35, 0, 3.9])
    g.expect(g.ClipByValue(x, -1.0, 2.0), [-1.0, 0, 2])
    g.expect(g.Cast(x, DstT=np.dtype("int32"), Truncate=False), [-2, 0, 3])
    g.expect(g.Cast(x, DstT=np.dtype("bool")), [True, False, True])
    g.check(graphweld)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_functions_of_two_values(dtype, graphweld):
    g = GraphDef()
    expect_all(g, BINARY, dtype([[-7], [-4], [0], [3], [8]]), dtype([-4, -3, 2, 3]))
    g.check(graphweld)


def test_division_logic_and_selection(graphweld):
    g = GraphDef()
    x = g.feed([1.0, 4.0, 9.0])
    g.expect(g.RealDiv(x, 2.0), [0.5, 2, 4.5])
    g.expect(g.Div(g.feed([-7, 7]), 2), [-3, 3])
    g.expect(g.DivNoNan(x, [2.0, 0.0, 3.0]), [0.5, 0, 3])
    g.expect(g.Pow(x, [3.0, 0.5, -1.0]), [1, 2, 1 / 9])
    g.expect(g.AddN(x, x, [1.0, 2.0, 3.0], N=3), [3.0, 10, 21])
    logic = {"LogicalAnd": np.logical_and, "LogicalOr": np.logical_or}
    expect_all(g, logic, np.bool([0, 0, 1, 1]), np.bool([0, 1, 0, 1]))
    bits = {"BitwiseAnd": np.bitwise_and, "BitwiseOr": np.bitwise_or, "BitwiseXor": np.bitwise_xor}
    expect_all(g, bits, np.int32([12, -1]), np.int32([10, 5]))
    g.expect(g.Invert(g.feed([0, 5])), [-1, -6])
    first = g.feed([True, False])
    g.expect(g.LogicalNot(first), [False, True])
    g.expect(g.Select(first, [[1, 2], [3, 4]], [[5, 6], [7, 8]]), [[1, 2], [7, 8]])
    g.expect(g.SelectV2(first, [[1, 2], [3, 4]], 0), [[1, 0], [3, 0]])
    g.check(graphweld)


def test_reductions(graphweld):
    g = GraphDef()
    name, x = g.input(2, 3, 4, sizes=(-1, 3, -1))
    functions = {"Max": np.max, "Mean": np.mean, "Min": np.min, "Prod": np.prod, "Sum": np.sum}
    for operator, function in functions.items():
        g.expect(getattr(g, operator)(name, [-1, 0]), function(x, (0, 2)))
        g.expect(getattr(g, operator)(name, 1, keep_dims=True), function(x, 1, keepdims=True))
    g.expect(g.Sum(name, []), x)
    g.expect(g.Mean(g.feed([[1, 2], [-1, -4]]), 1), [1, -2])
    g.expect(g.All(g.Greater(name, -1.0), 2), (x > -1).all(2))
    g.expect(g.Any(g.Greater(name, 1.0), 2), (x > 1).any(2))
    g.expect(g.ArgMax(name, -1), x.argmax(-1))
    g.expect(g.ArgMin(name, 1, output_type=np.dtype("int32")), x.argmin(1).astype(np.int32))
    g.check(graphweld)


def test_running_totals_and_the_largest_elements(graphweld):
    g = GraphDef()
    x = g.feed([[2, 5, 3, 5]])
    g.expect(g.Cumsum(x, -1), [[2, 7, 10, 15]])
    g.expect(g.Cumprod(x, 1, exclusive=True, reverse=True), [[75, 15, 5, 1]])
    top = g.TopKV2(x, 3)
    g.expect(top, [[5, 5, 3]])
    g.expect(top + ":1", [[1, 3, 2]])
    g.check(graphweld)


def test_resizing(graphweld):
    g = GraphDef()
    x = g.feed(np.float32([0, 12, 24]).reshape(1, 1, 3, 1))
    for operator, options, row in [
        ("ResizeBilinear", {}, [0, 9, 18, 24]),
        ("ResizeBilinear", {"align_corners": True}, [0, 8, 16, 24]),
        ("ResizeBilinear", {"half_pixel_centers": True}, [0, 7.5, 16.5, 24]),
        ("ResizeNearestNeighbor", {}, [0, 0, 12, 24]),
        ("ResizeNearestNeighbor", {"align_corners": True}, [0, 12, 12, 24, 24]),
        ("ResizeNearestNeighbor", {"half_pixel_centers": True}, [0, 12, 12, 24]),
        ("ResizeNearestNeighbor", {"half_pixel_centers": True}, [0, 0, 12, 12, 24, 24]),
    ]:
        resized = getattr(g, operator)(x, [2, len(row)], **options)
        g.expect(resized, np.float32([row, row]).reshape(1, 2, -1, 1))
    g.check(graphweld)


def test_matrix_products(graphweld):
    g = GraphDef()
    name, x = g.input(3, 5)
    w = g.floats(5, 3)
    g.expect(g.MatMul(name, w), x @ w)
    g.expect(g.MatMul(name, w, transpose_a=True, transpose_b=True), x.T @ w.T)
    name, x = g.input(2, 1, 3, 5)
    w = g.floats(4, 6, 5)
    g.expect(g.BatchMatMul(name, name, adj_x=True), x.mT @ x)
    g.expect(g.BatchMatMulV2(name, w, adj_y=True), x @ w.mT)
    g.expect(g.Einsum(name, w, equation="...c,dec->...de", N=2), np.tensordot(x, w, (3, 2)))
    wide = g.BatchMatMulV3(g.feed(np.int8([[100, 100]])), np.int8([[3], [4]]), Tout=np.dtype("i4"))
    g.expect(wide, [[700]])
    g.check(graphweld)


def windows(x, size, strides, padding, dilations=(1, 1), fill=0):
    """[batch, rows, columns, channels, height, width], from NHWC."""
    spans = [(k - 1) * d + 1 for k, d in zip(size, dilations, strict=True)]
    x = np.pad(x, [(0, 0), *padding, (0, 0)], constant_values=fill)
    every = np.lib.stride_tricks.sliding_window_view(x, spans, (1, 2))
    return every[:, :: strides[0], :: strides[1], :, :: dilations[0], :: dilations[1]]


def convolved(x, w, *geometry):
    return np.einsum("nrcihw,hwio->nrco", windows(x, w.shape[:2], *geometry), w)


class Images:
    """A random [2, 8, 7, 4] input, and expectations written as NHWC, in either layout."""

    def __init__(self, layout):
        self.g = GraphDef()
        self.layout = layout
        self.order = ["NHWC".index(letter) for letter in layout]
        self.x = self.g.floats(2, 8, 7, 4)
        self.name = self.g.feed(self.x.transpose(self.order), tuple(self.listed(-1, 8, 7, 4)))

    def listed(self, *entries):
        return [entries[axis] for axis in self.order]

    def steps(self, rows, columns):
        return self.listed(1, rows, columns, 1)

    def expect(self, want, operator, *operands, **attributes):
        node = getattr(self.g, operator)(
            self.name, *operands, data_format=self.layout, **attributes
        )
        self.g.expect(node, want.transpose(self.order))


# With a 3 x 2 window and strides of 2, SAME puts the odd row and column at the end.
SAME = [(0, 1), (0, 1)]
NONE = [(0, 0), (0, 0)]
layouts = pytest.mark.parametrize("layout", ["NHWC", "NCHW"])


@layouts
def test_convolutions(layout, graphweld):
    images = Images(layout)
    g, x, one, two = images.g, images.x, images.steps(1, 1), images.steps(2, 2)
    w = g.floats(3, 2, 4, 6)
    images.expect(convolved(x, w, (2, 2), SAME), "Conv2D", w, strides=two, padding="SAME")
    want = convolved(x, w, (1, 3), NONE)
    images.expect(want, "Conv2D", w, strides=images.steps(1, 3), padding="VALID")
    want = convolved(x, w, (1, 1), [(2, 2), (1, 2)], (2, 3))
    images.expect(want, "Conv2D", w, strides=one, padding="SAME", dilations=images.steps(2, 3))
    pads = [n for pair in images.listed((0, 0), (2, 0), (1, 3), (0, 0)) for n in pair]
    want = convolved(x, w, (2, 2), [(2, 0), (1, 3)])
    images.expect(want, "Conv2D", w, strides=two, padding="EXPLICIT", explicit_paddings=pads)

    w = g.floats(3, 2, 2, 6)
    groups = zip(np.split(x, 2, -1), np.split(w, 2, -1), strict=True)
    want = np.concatenate([convolved(*group, (1, 1), NONE) for group in groups], -1)
    images.expect(want, "Conv2D", w, strides=one, padding="VALID")
    for multiplier in [1, 3]:
        w = g.floats(3, 2, 4, multiplier)
        want = np.einsum("nrcihw,hwim->nrcim", windows(x, (3, 2), (2, 2), SAME), w)
        want = want.reshape(2, 4, 4, -1)
        images.expect(want, "DepthwiseConv2dNative", w, strides=two, padding="SAME")
    g.check(graphweld)


@layouts
def test_transposed_convolutions(layout, graphweld):
    images = Images(layout)
    w = images.g.floats(3, 3, 5, 4)
    spread = np.zeros((2, 18, 16, 5), np.float32)
    for row, column in np.ndindex(3, 3):
        spread[:, row : row + 16 : 2, column : column + 14 : 2] += images.x @ w[row, column].T
    for padding, want in [("SAME", spread[:, :16, 1:14]), ("VALID", spread[:, :, :15])]:
        options = {"strides": images.steps(2, 2), "padding": padding, "data_format": layout}
        node = images.g.Conv2DBackpropInput(images.listed(*want.shape), w, images.name, **options)
        images.g.expect(node, want.transpose(images.order))
    images.g.check(graphweld)


@layouts
def test_pools_leave_out_their_padding(layout, graphweld):
    images = Images(layout)
    size, two = images.steps(3, 2), images.steps(2, 2)
    for mode, padding in [("SAME", SAME), ("VALID", NONE)]:
        taps = windows(images.x, (3, 2), (2, 2), padding, fill=np.nan)
        images.expect(np.nanmax(taps, (4, 5)), "MaxPool", ksize=size, strides=two, padding=mode)
        images.expect(np.nanmax(taps, (4, 5)), "MaxPoolV2", size, two, padding=mode)
        images.expect(np.nanmean(taps, (4, 5)), "AvgPool", ksize=size, strides=two, padding=mode)
    images.g.check(graphweld)


@layouts
def test_biases_and_batch_norms(layout, graphweld):
    images = Images(layout)
    x = images.x
    scale, offset, mean, root = images.g.floats(4, 4)
    images.expect(x + offset, "BiasAdd", offset)
    want = (x - mean) / np.sqrt(root**2 + 0.25) * scale + offset
    for operator in ["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"]:
        images.expect(want, operator, scale, offset, mean, root**2, epsilon=0.25, is_training=False)
    want = (x - x.mean((0, 1, 2))) / np.sqrt(x.var((0, 1, 2)) + 1e-4) * scale + offset
    images.expect(want, "FusedBatchNormV3", scale, offset, np.float32([]), np.float32([]))
    images.g.check(graphweld)


@layouts
def test_blocks_move_between_depth_and_space(layout, graphweld):
    images = Images(layout)
    spread = images.x.reshape(2, 8, 7, 2, 2).swapaxes(2, 3).reshape(2, 16, 14, 1)
    images.expect(spread, "DepthToSpace", block_size=2)
    images.name = images.g.feed(images.x[:, :2, :2].transpose(images.order))
    images.expect(images.x[:, :2, :2].reshape(2, 1, 1, 16), "SpaceToDepth", block_size=2)
    images.g.check(graphweld)


def test_a_dilated_convolution_through_the_batch(graphweld):
    g = GraphDef()
    name, x = g.input(2, 7, 8, 3, sizes=(-1, 7, 8, 3))
    w = g.floats(3, 3, 3, 2)
    batches = g.SpaceToBatchND(name, [2, 3], [[2, 3], [3, 4]])
    product = g.Conv2D(batches, w, strides=[1, 1, 1, 1], padding="VALID")
    want = convolved(x, w, (1, 1), [(2, 2), (3, 3)], (2, 3))
    g.expect(g.BatchToSpaceND(product, [2, 3], [[0, 1], [0, 1]]), want)
    padded = np.pad(x, [(0, 0), (2, 3), (3, 4), (0, 0)])
    g.expect(batches, np.concatenate([padded[:, i::2, j::3] for i in range(2) for j in range(3)]))
    g.check(graphweld)


def test_volumes(graphweld):
    g = GraphDef()
    name, x = g.input(1, 4, 2, 6, 3)
    w = g.floats(2, 2, 3, 3, 5)
    cells = x.reshape(1, 2, 2, 1, 2, 2, 3, 3)
    tiling = {"strides": [1, 2, 2, 3, 1], "padding": "VALID"}
    g.expect(g.Conv3D(name, w, **tiling), np.einsum("nadbhcwi,dhwio->nabco", cells, w))
    g.expect(g.MaxPool3D(name, ksize=[1, 2, 2, 3, 1], **tiling), cells.max((2, 4, 6)))
    g.expect(g.AvgPool3D(name, ksize=[1, 2, 2, 3, 1], **tiling), cells.mean((2, 4, 6)))
    g.check(graphweld)


def test_random_numbers(graphweld):
    g = GraphDef()
    for name, seed in {"a": 0, "b": 0, "c": 1, "d": 1}.items():
        g.RandomUniform([100, 100], dtype=np.dtype("f4"), seed=seed, seed2=0, name=name)
    g.RandomStandardNormal([10_000], dtype=np.dtype("f8"), name="normal")
    got = g.run(graphweld, "--random-seed", 1)
    assert 0 <= got["a"].min() < 0.01 < 0.99 < got["a"].max() < 1
    assert abs(np.corrcoef(got["a"].ravel(), got["b"].ravel())[0, 1]) < 0.05
    np.testing.assert_array_equal(got["c"], got["d"])
    np.testing.assert_allclose([got["normal"].mean(), got["normal"].std()], [0, 1], atol=0.05)
