"""Steps that mix elements: products, windows, norms and reductions."""

import math

import numpy as np

from tests.random_onnx.builder import ints, step
from tests.random_onnx.sizes import any_size, formula, numbers, size_of, vector
from tests.random_onnx.values import need


def _scale(depth):
    return 1 / math.sqrt(max(np.max(depth), 1))


@step(5)
def matmul(b, x):
    width = b.choose(1, 2, 3, 4, 8, 17)
    depth = b.size(x, -1)
    match b.between(0, 6):
        case 0:
            rows = b.size(x, -2)
            return b.MatMul(b.weights([width, rows], _scale(rows)), x)
        case 1:
            return b.MatMul(x, b.weights([depth], _scale(depth)))
        case 2:
            batch = [b.choose(size, 1) for size in b.shape(x)[:-2]]
            return b.MatMul(x, b.input([*batch, depth, b.choose(width, *b.shape(x))], 0.5))
        case 3:
            y = b.pick("f", lambda y: all(each.ndim > 1 for each in b.arrays(y)))
            need(b.size(y, -2) == depth)
            return b.MatMul(x, y)
    product = b.MatMul(x, b.weights([depth, width], _scale(depth)))
    return b.Add(product, b.weights([width])) if b.chance(0.5) else product


@step(2)
def gemm(b, x):
    x = x if b.rank(x) == 2 else b.Flatten(x, axis=b.between(0, b.rank(x)))
    flip_left, flip_right = int(b.chance(0.2)), int(b.chance(0.6))
    depth, width = b.size(x, 1 - flip_left), b.between(1, 9)
    need(depth > 0)
    right = b.weights([width, depth] if flip_right else [depth, width], _scale(depth))
    bias = [b.weights(b.choose([width], [1, width], []))] if b.chance(0.7) else []
    factors = {"alpha": b.choose(1.0, 1.0, 0.5), "beta": b.choose(1.0, 1.0, -2.0)}
    return b.Gemm(x, right, *bias, transA=flip_left, transB=flip_right, **factors)


@step(1)
def attention(b, x):
    need(b.rank(x) > 1)
    *batch, _, depth = b.shape(x)
    need(depth > 0)
    length = np.array([b.between(1, 6) for _ in b.runs])
    keys = x if b.chance(0.5) else b.input([*batch, length, depth])
    order = [*range(len(batch)), len(batch) + 1, len(batch)]
    scores = b.Mul(b.MatMul(x, b.Transpose(keys, perm=order)), 0.25)
    if b.chance(0.5):
        scores = b.Add(scores, b.input([1, b.size(keys, -2)]))
    return b.MatMul(b.Softmax(scores, axis=-1), keys)


def _spatial(b, x):
    shape = b.shape(x)
    need(len(shape) >= 3)
    need(np.array(shape[1:]) > 0)
    return shape[2:]


def _window(b, x, dilates):
    """Attributes of a window that fits `x` in every run."""
    window = {"kernel_shape": [], "strides": [], "dilations": []}
    before, after = [], []
    for size in _spatial(b, x):
        kernel, dilation = b.choose(1, 2, 3, 3, 5), b.choose(1, 1, 1, 2) if dilates else 1
        reach = (kernel - 1) * dilation + 1
        pads = [reach // 2] * 2 if b.chance(0.6) else [b.between(0, kernel - 1) for _ in range(2)]
        need(size + sum(pads) >= reach)
        for entries, entry in zip(
            [*window.values(), before, after],
            [kernel, b.choose(1, 1, 2, 3), dilation, *pads],
            strict=True,
        ):
            entries.append(entry)
    is_plain = max(window["dilations"]) == 1
    if is_plain:
        del window["dilations"]
    leaves_gaps = np.greater(window["strides"], window["kernel_shape"]).any()
    if is_plain and not leaves_gaps and b.chance(0.25):
        return window | {"auto_pad": b.choose("SAME_UPPER", "SAME_LOWER")}
    return window | {"pads": before + after}


def _groups(b, x):
    """The number of groups, and of channels in each."""
    channels = b.size(x, 1)
    need(np.ptp(channels) == 0 or b.chance(0.1))  # Weights are seldom inputs.
    if np.ptp(channels) or b.chance(0.5):
        return 1, channels
    count = int(channels[0])
    groups = b.choose(count, 2 if count % 2 == 0 else count)
    return groups, count // groups


@step(6)
def conv(b, x):
    window = _window(b, x, dilates=True)
    groups, depth = _groups(b, x)
    kernel = window["kernel_shape"]
    if b.chance(0.1):
        del window["kernel_shape"]
    filters = groups * b.choose(1, 1, 2) if groups > 1 else b.choose(1, 2, 3, 4, 8)
    weights = b.weights([filters, depth, *kernel], _scale(depth * math.prod(kernel)))
    bias = [b.weights([filters])] if b.chance(0.6) else []
    return b.Conv(x, weights, *bias, group=groups, **window)


@step(2)
def conv_transpose(b, x):
    sizes = _spatial(b, x)
    groups, depth = _groups(b, x)
    kernel = [b.between(1, 4) for _ in sizes]
    strides = [b.between(1, 2) for _ in sizes]
    filters = b.between(1, 3)
    weights = b.weights([depth * groups, filters, *kernel], _scale(depth * 2))
    return b.ConvTranspose(
        x,
        weights,
        *([b.weights([filters * groups])] if b.chance(0.5) else []),
        group=groups,
        kernel_shape=b.choose(kernel, kernel, kernel, None),
        strides=strides,
        pads=[b.between(0, (size - 1) // 2) for size in kernel * 2],
        output_padding=[b.between(0, stride - 1) for stride in strides],
    )


@step(3)
def pool(b, x):
    if b.chance(0.2):
        _spatial(b, x)
        return b.node(b.choose("GlobalAveragePool", "GlobalMaxPool"), x)[0]
    window = _window(b, x, dilates=False)
    if "pads" in window:
        window["ceil_mode"] = int(b.chance(0.3))
    if b.chance(0.5):
        return b.MaxPool(x, **window)
    return b.AveragePool(x, count_include_pad=b.between(0, 1), **window)


@step(2)
def resize(b, x):
    sizes = _spatial(b, x)
    mode = b.choose("nearest", "nearest", "linear", "linear", "cubic")
    transforms = ["half_pixel", "asymmetric", "pytorch_half_pixel"]
    attributes, factors = {"mode": mode}, [0.5, 1, 2, 2]
    if mode == "nearest":  # It is discontinuous, so its coordinates must be exact.
        attributes["nearest_mode"] = b.choose("floor", "round_prefer_floor", "ceil")
    else:
        transforms.append("align_corners")
        factors += [1.5, 3]
    attributes["coordinate_transformation_mode"] = b.choose(*transforms)
    absent = np.zeros(0, np.float32) if b.opset < 13 else None
    if b.chance(0.5):
        scales = [b.choose(*factors) for _ in sizes]
        need([size * scale >= 1 for size, scale in zip(sizes, scales, strict=True)])
        return b.Resize(x, absent, np.array([1, 1, *scales], np.float32), **attributes)
    if mode == "nearest":
        wanted = [b.Mul(size_of(b, x, 2 + axis), 2) for axis in range(len(sizes))]
    else:
        wanted = [any_size(b) if b.chance(0.5) else b.between(1, 7) for _ in sizes]
    need([numbers(b, size) > 0 for size in wanted])
    shape = b.Concat(b.Slice(b.Shape(x), ints(0), ints(2)), vector(b, *wanted), axis=0)
    return b.Resize(x, absent, absent, shape, **attributes)


def _epsilon(b, x, first_axis):
    """One that keeps the variance from cancelling, however an engine works it out."""
    need(np.array(b.shape(x)[first_axis:]) > 0)
    axes = tuple(range(first_axis, b.rank(x)))
    shortfall = max((a.mean(axes) ** 2 / 16 - a.var(axes)).max(initial=0) for a in b.arrays(x))
    return 1e-5 + float(shortfall)


@step(3)
def norm(b, x):
    shape = b.shape(x)
    match b.between(0, 3):
        case 0:
            channels = [b.size(x, 1)]
            need(channels[0] > 0)
            variance = np.abs(b.floats(b.same(channels[0]))) + np.float32(0.5)
            return b.BatchNormalization(x, *(b.weights(channels) for _ in range(3)), variance)
        case 1:
            _spatial(b, x)
            affine = [b.weights([shape[1]]) for _ in range(2)]
            return b.InstanceNormalization(x, *affine, epsilon=_epsilon(b, x, 2))
        case 2 if b.opset >= 17:
            axis = b.between(max(len(shape) - 2, 0), len(shape) - 1)
            affine = [b.weights(shape[axis:]) for _ in range(b.between(1, 2))]
            return b.LayerNormalization(x, *affine, axis=axis, epsilon=_epsilon(b, x, axis))
    b.size(x, -1)
    epsilon = _epsilon(b, x, len(shape) - 1)
    centred = b.Sub(x, b.with_axes("ReduceMean", x, [-1], 18)) if b.chance(0.6) else x
    variance = b.with_axes("ReduceMean", b.Pow(centred, 2.0), [-1], 18)
    return b.Div(centred, b.Sqrt(b.Add(variance, epsilon)))


@step(2)
def softmax(b, x):
    return b.node(b.choose("Softmax", "Softmax", "LogSoftmax"), x, axis=b.axis(x))[0]


@step(3)
def reduce(b, x):
    kind = b.choose("Sum", "Sum", "Mean", "Mean", "Max", "Min", "L2", "LogSumExp")
    axes = None if b.chance(0.1) else b.axes(x)
    if kind != "Sum":  # The mean or the largest of nothing isn't a number.
        need([b.size(x, axis) > 0 for axis in axes] if axes else [a.size for a in b.arrays(x)])
    since = 13 if kind == "Sum" else 18
    return b.with_axes(f"Reduce{kind}", x, axes, since, keepdims=int(b.chance(0.65)))


@step(1, "fi")
def cumsum(b, x):
    return b.CumSum(x, b.axis(x), exclusive=int(b.chance(0.3)), reverse=int(b.chance(0.3)))


@step(2)
def largest(b, x):
    need(x.exact)
    axis = b.axis(x)
    need(b.size(x, axis) > 0)
    if b.chance(0.3):
        return b.node(b.choose("ArgMax", "ArgMin"), x, axis=axis, keepdims=b.between(0, 1))
    count = b.between(1, b.size(x, axis).min())
    if b.chance(0.6):
        count = formula(b, size_of(b, x, axis))
    return b.node("TopK", x, vector(b, count), results=2, axis=axis, largest=b.between(0, 1))
