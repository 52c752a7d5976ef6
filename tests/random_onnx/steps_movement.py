"""Steps that move elements, and change sizes and ranks."""

import numpy as np
from onnx import TensorProto, numpy_helper

from tests.random_onnx.builder import ints, step
from tests.random_onnx.sizes import any_size, formula, numbers, size_of, vector
from tests.random_onnx.steps_pointwise import broadcasts
from tests.random_onnx.values import need

ANY = "fib"
END = 2**63 - 1


def _bound(b, x, axis, usual):
    match b.between(0, 7):
        case 0:
            return formula(b, size_of(b, x, axis))
        case 1:
            return b.Neg(any_size(b)) if b.chance(0.3) else any_size(b)
        case 2 | 3:
            return b.choose(-100, -3, -2, -1, 0, 1, 2, 3, 5, 100)
    return b.choose(*usual)


@step(6, ANY)
def slice_(b, x):
    axes = b.axes(x)
    strides = [b.choose(1, 1, 1, 1, 2, 3, -1, -1, -2) for _ in axes]
    starts, ends = [], []
    for axis, stride in zip(axes, strides, strict=True):
        starts.append(_bound(b, x, axis, [0, 0, 1, -2] if stride > 0 else [-1, END, -2]))
        ends.append(_bound(b, x, axis, [END, 2**31 - 1, -1] if stride > 0 else [-END, -END - 1]))
    steps = [] if set(strides) == {1} and b.chance(0.5) else [ints(*strides)]
    return b.Slice(x, vector(b, *starts), vector(b, *ends), ints(*axes), *steps)


@step(4)
def pad(b, x):
    mode = b.choose("constant", "constant", "reflect", "edge", *["wrap"] * (b.opset >= 19))
    rank = b.rank(x)
    pads = [0] * 2 * rank
    for axis in b.axes(x):
        size, least = b.size(x, axis), -1 if mode == "constant" else 0
        before, after = b.between(least, 2), b.between(least, 2)
        if b.chance(0.3):  # Up to a whole number of windows.
            window = b.choose(2, 3, 4)
            after = b.Mod(b.Sub(window, b.Mod(size_of(b, x, axis), window)), window)
        elif b.chance(0.15):
            after = any_size(b)
        both = np.array([numbers(b, before), numbers(b, after)])
        need(both >= least)
        need(size + np.minimum(both, 0).sum(0) >= 0)
        need(mode == "constant" or size > 0)
        need(mode not in ("reflect", "wrap") or both < size + (mode == "wrap"))
        pads[axis % rank], pads[axis % rank + rank] = before, after
    fill = [b.choose(0.0, -1.5)] if mode == "constant" and b.chance(0.5) else []
    return b.Pad(x, vector(b, *pads), *fill, mode=mode)


def _joins(b, x, y, axis):
    return y.dtype == x.dtype and all(
        first.ndim == second.ndim
        and np.array_equal(np.delete(first.shape, axis), np.delete(second.shape, axis))
        for first, second in zip(b.arrays(x), b.arrays(y), strict=True)
    )


@step(4, ANY)
def concat(b, x):
    axis, parts = b.axis(x), [x]
    for _ in range(b.choose(1, 1, 2)):
        if x.dtype.kind == "f" and b.chance(0.4):  # As a cache is, it may be empty.
            shape = b.shape(x)
            shape[axis] = b.choose(2, np.array([b.between(0, 4) for _ in b.runs]))
            parts.append(b.weights(shape))
        else:
            parts.append(b.pick(ANY, lambda y: _joins(b, x, y, axis)))
    b.random.shuffle(parts)
    return b.Concat(*parts, axis=axis)


@step(2, ANY)
def split(b, x):
    axis = b.axis(x)
    size = b.size(x, axis)
    if b.chance(0.5):
        count = b.choose(2, 2, 3)
        if b.opset < 18:
            need(size % count == 0)
            return b.node("Split", x, results=count, axis=axis)
        return b.node("Split", x, results=count, axis=axis, num_outputs=count)
    if np.ptp(size) == 0:
        first = b.between(1, size[0] - 1)
        lengths = [first, int(size[0]) - first]
        if b.opset < 13:
            return b.node("Split", x, results=2, axis=axis, split=lengths)
    else:
        whole = size_of(b, x, axis)
        first = formula(b, whole) if b.chance(0.6) else 1
        lengths = [first, b.Sub(whole, first)]
    return b.node("Split", x, vector(b, *lengths), results=2, axis=axis)


@step(6, ANY)
def reshape(b, x):
    if b.chance(0.15):
        return b.Reshape(x, ints(*b.choose([-1], [1, -1], [-1, 1], [0, -1], [-1, 2], [1, 1, -1])))
    shape = b.shape(x)
    axis = b.between(0, len(shape) - 1)

    def kept(index, may_copy):
        if may_copy and b.chance(0.5):
            return 0
        if np.ptp(shape[index]) == 0 and b.chance(0.7):
            return int(shape[index][0])
        return size_of(b, x, index)

    if b.chance(0.5):
        need(axis + 1 < len(shape))
        rest = axis + 2
        middle = [-1 if b.chance(0.6) else b.Mul(size_of(b, x, axis), size_of(b, x, axis + 1))]
    else:
        factor = b.choose(*[n for n in (1, 2, 3, 4) if not (shape[axis] % n).any()][-2:])
        rest = axis + 1
        middle = [factor, -1 if b.chance(0.6) else b.Div(size_of(b, x, axis), factor)]
        b.random.shuffle(middle)
    before = [kept(index, True) for index in range(axis)]
    after = [kept(index, False) for index in range(rest, len(shape))]
    zeros = {"allowzero": 1} if b.opset >= 14 and 0 not in before and b.chance(0.3) else {}
    return b.Reshape(x, vector(b, *before, *middle, *after), **zeros)


@step(1)
def reshape_back(b, x):
    flat = b.Reshape(x, ints(-1) if b.chance(0.5) else vector(b, -1, size_of(b, x, -1)))
    return b.Reshape(b.node(b.choose("Relu", "Tanh"), flat)[0], b.Shape(x))


@step(1, ANY)
def reshape_like(b, x):
    counts = [array.size for array in b.arrays(x)]
    other = b.pick(ANY, lambda y: y is not x and [a.size for a in b.arrays(y)] == counts)
    return b.Reshape(x, b.Shape(other))


@step(1, ANY)
def flatten(b, x):
    return b.Flatten(x, axis=b.axis(x))


@step(4, ANY)
def transpose(b, x):
    rank = b.rank(x)
    need(rank > 1)
    if b.chance(0.1):
        return b.Transpose(x)
    return b.Transpose(x, perm=b.random.sample(range(rank), rank))


@step(2, ANY)
def squeeze(b, x):
    if b.chance(0.2):
        return b.Squeeze(x)
    ones = [axis for axis, size in enumerate(b.shape(x)) if (size == 1).all()]
    return b.with_axes("Squeeze", x, [b.choose(*ones) - b.choose(0, b.rank(x))])


@step(3, ANY)
def unsqueeze(b, x):
    rank = min(array.ndim for array in b.arrays(x))
    return b.with_axes("Unsqueeze", x, [b.between(-rank - 1, rank)])


@step(2, ANY)
def expand(b, x):
    if b.chance(0.3):
        wanted = b.Shape(b.pick(ANY, lambda y: broadcasts(b, x, y)))
    else:
        sizes = [1] * b.choose(0, 1) + b.shape(x)
        wanted = vector(b, *(_stretched(b) if np.all(size == 1) else 1 for size in sizes))
    return b.Expand(x, wanted)


def _stretched(b):
    size = any_size(b) if b.chance(0.6) else b.between(1, 3)
    need(numbers(b, size) >= 0)
    return size


@step(1)
def expand_as_torch(b, x):
    """PyTorch's `expand`, where -1 keeps a size."""
    wanted = vector(b, _stretched(b), *[-1] * b.rank(x))
    one = numpy_helper.from_array(ints(1))
    ones = b.ConstantOfShape(b.Shape(wanted), value=one)
    return b.Expand(x, b.Where(b.Equal(wanted, b.Mul(ones, -1)), ones, wanted))


@step(1, ANY)
def tile(b, x):
    repeats = [1] * b.rank(x)
    for axis in b.axes(x):
        repeats[axis] = _stretched(b)
    return b.Tile(x, vector(b, *repeats))


@step(3, ANY)
def gather(b, x):
    axis = b.axis(x)
    size = b.size(x, axis)
    need(size > 0)
    match b.between(0, 4):
        case 0:
            indices = b.Sub(size_of(b, x, axis), 1)
        case 1:
            indices = b.Range(0, size_of(b, x, axis), b.choose(1, 2))
        case 2:
            indices = b.feed([b.noise.integers(-each, each, b.between(1, 4)) for each in size])
        case 3:
            whole = b.Cast(b.pick("i"), to=TensorProto.INT64)
            indices = b.Mod(whole, size_of(b, x, axis))
        case _:
            indices = b.noise.integers(-size.min(), size.min(), b.choose((), (), (3,), (2, 2)))
    return b.Gather(x, indices, axis=axis)


@step(1)
def positions(b, x):
    """Rows of a table, or a ramp, for each position along an axis."""
    if b.chance(0.5):
        table = b.weights([24, b.size(x, -1)])
        return b.Add(x, b.Gather(table, b.Range(0, size_of(b, x, -2), 1)))
    length = b.Cast(size_of(b, x, -1), to=TensorProto.FLOAT)
    return b.Add(x, b.Range(0.0, length, 1.0))


@step(1, ANY)
def range_(b, x):
    size = size_of(b, x, b.axis(x))
    if b.chance(0.3):
        return b.Range(size, b.choose(0, -1, 2), b.choose(-1, -2))
    return b.Range(any_size(b) if b.chance(0.3) else b.choose(0, 1), size, b.choose(1, 1, 2, 3))


@step(1)
def causal_mask(b, x):
    rows, columns = size_of(b, x, -2), size_of(b, x, -1)
    if b.opset >= 14 and b.chance(0.5):
        fill = numpy_helper.from_array(np.array([-2], np.float32))
        return b.Add(x, b.Trilu(b.ConstantOfShape(vector(b, rows, columns), value=fill), 1))
    down = b.with_axes("Unsqueeze", b.Range(0, rows, 1), [1])
    return b.Where(b.Less(down, b.Range(0, columns, 1)), -2.0, x)


@step(1, ANY)
def shape_as_data(b, x):
    return b.Shape(x) if b.chance(0.6) else b.Size(x)


@step(2)
def nonzero(b, x):
    need([array.ndim > 0 for array in b.arrays(x)])
    source = x if x.exact else b.input(b.shape(x))
    match b.between(0, 2):
        case 0:
            return b.NonZero(b.Relu(source))
        case 1:
            return b.GatherND(x, b.Transpose(b.NonZero(b.Greater(source, 0.0)), perm=[1, 0]))
    axis = b.axis(x)
    keep = b.Greater(b.input([b.size(x, axis)]), -0.75)
    if b.chance(0.4):
        return b.Compress(x, keep, axis=axis)
    return b.Gather(x, b.with_axes("Squeeze", b.NonZero(keep), [0]), axis=axis)
