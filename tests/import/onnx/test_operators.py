"""Each operator against ONNX Runtime. A case yields the outputs of one model."""

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx_models import TARGETS, Cases, assert_agrees_with_onnx_runtime, ints

case = Cases()
LAST = np.iinfo(np.int64).max
FIRST = np.iinfo(np.int64).min


@case(21)
def unary_functions(m):
    x = m.floats(3, 11)
    for function in (m.Abs, m.Neg, m.Exp, m.Tanh, m.Erf, m.Sin, m.Cos, m.Sinh, m.Cosh, m.Asinh):
        yield function(x)
    yield from (m.Floor(x), m.Ceil(x), m.Round(x), m.Sign(x))
    positive = m.Add(m.Abs(x), np.float32(1))
    yield from (m.Sqrt(positive), m.Log(positive), m.Reciprocal(positive), m.Acosh(positive))
    fraction = m.Div(x, positive)
    yield from (m.Atanh(fraction), m.Tan(fraction), m.Identity(x), m.Dropout(x))


@case(21)
def activations(m):
    x = m.feed(np.float32([-100, -20, -3, -1, -0.3, 0, 1e-4, 0.4, 1, 2.5, 20, 100]))
    for function in (m.Relu, m.Sigmoid, m.HardSwish, m.Softplus, m.Softsign, m.Mish, m.Gelu):
        yield function(x)
    yield from (m.Selu(x), m.Shrink(x))
    for name in ["LeakyRelu", "Elu", "Celu", "HardSigmoid", "ThresholdedRelu"]:
        yield from (getattr(m, name)(x), getattr(m, name)(x, alpha=0.35))
    yield m.Gelu(x, approximate="tanh")
    yield m.PRelu(m.floats(2, 3, 4), m.weights(3, 1))
    yield from (m.Clip(x, np.float32(-1), m.floats()), m.Clip(x, "", np.float32(1)))


@case(21)
def special_floats(m):
    x = m.feed(np.float32([np.nan, np.inf, -np.inf, 0, -2]))
    yield from (m.IsNaN(x), m.IsInf(x), m.IsInf(x, detect_negative=0), m.Max(x, np.float32(1)))


@case(21)
def broadcast_arithmetic(m):
    a, b, c = m.floats(2, 1, 5), m.floats(3, 1), m.floats(5)
    yield from (m.Add(a, b), m.Sub(a, b), m.Mul(a, b), m.Div(a, b))
    for compare in (m.Less, m.LessOrEqual, m.Greater, m.GreaterOrEqual, m.Equal):
        yield compare(m.Round(a), m.Round(b))
    yield from (m.Sum(a, b, c), m.Mean(a, b, c), m.Min(a, b, c), m.Max(a), m.Mod(a, b, fmod=1))
    p, q = m.Less(a, b), m.Less(c, b)
    yield from (m.And(p, q), m.Or(p, q), m.Xor(p, q), m.Not(p), m.Where(p, b, c))


@case(21)
def integer_arithmetic(m):
    a, b = m.feed(ints(7, -7, 7, -7, 6, 0)), m.feed(ints(2, 2, -2, -2, -3, 5))
    yield from (m.Div(a, b), m.Mod(a, b), m.Mod(a, b, fmod=1), m.Sign(a), m.Abs(a))
    yield from (m.BitwiseAnd(a, b), m.BitwiseOr(a, b), m.BitwiseXor(a, b), m.BitwiseNot(a))
    yield from (m.Pow(a, ints(3)), m.Pow(a, m.Abs(b)), m.Pow(m.Abs(a), np.float32(0.5)))


@case(21)
def powers_and_casts(m):
    x = m.floats(2, 7)
    for exponent in (0, 1, 2, 3, -1, -2, 11):
        yield m.Pow(x, np.float32(exponent))
    yield from (m.Pow(x, np.float32([[[2]]])), m.Pow(m.Abs(x), x), m.Pow(x, m.feed(ints(3))))
    for element_type in (TensorProto.INT32, TensorProto.BOOL, TensorProto.FLOAT16):
        yield m.Cast(x, to=element_type)
    yield m.CastLike(x, ints(1))


@case(7)
def attributes_of_old_opsets(m):
    x = m.floats(2, 1, 4, 5)
    yield from (m.Clip(x, min=-0.5, max=0.25), m.Dropout(x, ratio=0.3), m.ReduceSum(x, axes=[2]))
    yield from (m.Squeeze(x, axes=[1]), m.Unsqueeze(x, axes=[4, 0]))
    yield m.Slice(x, starts=[1, -3], ends=[9, -1], axes=[0, 3])
    yield m.Pad(x, pads=[0, 0, 1, 0, 0, 1, 0, 2], value=1.5)
    yield from m.Split(x, axis=3, split=[2, 3], results=2)
    yield from m.Split(x, axis=2, results=2)


@case(11, 13)
def softmax(m):
    x = m.floats(2, 3, 17)
    yield from (m.Softmax(x), m.Softmax(x, axis=0), m.LogSoftmax(x, axis=1))
    yield m.Softmax(m.Mul(x, np.float32(100)), axis=-1)


@case(18)
def reductions(m):
    x = m.floats(3, 4, 5, sizes=["n", 4, "s"])
    for name in ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"]:
        reduce = getattr(m, "Reduce" + name)
        yield from (reduce(x, ints(-1, 0)), reduce(x, keepdims=0))
    yield from (m.ReduceLogSum(m.Abs(x), ints(1)), m.ReduceSum(x, noop_with_empty_axes=1))
    ties = m.Round(x)
    yield from (m.ArgMax(ties, axis=2), m.ArgMin(ties, select_last_index=1, keepdims=0))
    yield from (m.GlobalAveragePool(x), m.GlobalMaxPool(x))


@case(23)
def norms(m):
    x = m.floats(2, 6, 3, 5, sizes=["n", 6, 3, 5])
    scale, bias = m.weights(6), m.weights(6)
    yield from m.LayerNormalization(x, m.weights(3, 5), m.weights(3, 5), axis=2, results=3)
    yield m.LayerNormalization(x, m.weights(5), epsilon=0.1)
    yield m.RMSNormalization(x, m.weights(5))
    yield m.BatchNormalization(x, scale, bias, m.weights(6), np.abs(m.weights(6)), momentum=0.5)
    yield m.InstanceNormalization(x, scale, bias)
    yield m.GroupNormalization(x, scale, bias, num_groups=2)
    yield from (m.LpNormalization(x), m.LpNormalization(x, p=1, axis=1))


@case(21)
def matrix_products(m):
    a, b = m.floats(3, 4), m.floats(4, 5)
    yield from (m.Gemm(a, b), m.Gemm(a, m.weights(5, 4), m.weights(5), transB=1))
    yield m.Gemm(b, a, m.floats(5, 1), transA=1, transB=1, alpha=0.5, beta=-2.0)
    yield from (m.MatMul(m.floats(2, 1, 3, 4), m.floats(3, 4, 2)), m.MatMul(m.floats(4), b))
    yield m.MatMul(m.floats(2, 3, 4), m.floats(4))


@case(21)
def convolutions(m):
    x = m.floats(2, 4, 7, 8)
    yield m.Conv(x, m.weights(6, 4, 3, 2), m.weights(6), pads=[1, 0, 2, 1], strides=[2, 1])
    yield m.Conv(x, m.weights(6, 2, 3, 3), group=2, dilations=[2, 1], kernel_shape=[3, 3])
    yield m.Conv(x, m.floats(4, 1, 3, 3), group=4, auto_pad="VALID")
    for mode in ("SAME_UPPER", "SAME_LOWER"):
        yield m.Conv(x, m.weights(3, 4, 2, 3), auto_pad=mode, strides=[1, 2])
    yield m.Conv(m.floats(1, 2, 9), m.weights(3, 2, 4), pads=[2, 1])
    yield m.Conv(m.floats(1, 2, 4, 5, 3), m.weights(3, 2, 2, 3, 2), strides=[1, 2, 1])


def pools_of(m, x):
    for shape in (
        {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]},
        {"kernel_shape": [3, 2], "strides": [2, 3], "ceil_mode": 1},
        {"kernel_shape": [3, 3], "strides": [3, 2], "pads": [2, 1, 2, 1], "ceil_mode": 1},
        {"kernel_shape": [2, 3], "dilations": [2, 2], "pads": [1, 2, 1, 1]},
        {"kernel_shape": [3, 2], "strides": [2, 1], "auto_pad": "SAME_LOWER"},
    ):
        yield from (m.MaxPool(x, **shape), m.AveragePool(x, **shape))
        yield m.AveragePool(x, count_include_pad=1, **shape)


@case(22)
def pools(m):
    yield from pools_of(m, m.floats(2, 3, 8, 6))


@case(22)
def pools_of_dynamic_sizes(m):
    yield from pools_of(m, m.floats(1, 3, 7, 10, sizes=[1, 3, "height", "width"]))


@case(21)
def views(m):
    x = m.floats(2, 1, 3, 4)
    yield from (m.Reshape(x, ints(0, -1, 2)), m.Flatten(x, axis=-1), m.Flatten(x, axis=4))
    yield m.Reshape(m.floats(0, 3), ints(3, 0), allowzero=1)
    yield from (m.Squeeze(x), m.Squeeze(x, ints(-3)), m.Unsqueeze(x, ints(-1, 1)))
    yield from (m.Transpose(x), m.Transpose(x, perm=[2, 0, 3, 1]))
    yield from (m.Expand(x, ints(2, 1, 5, 1, 4)), m.Tile(x, ints(1, 3, 2, 1)))
    deep = m.floats(1, 8, 2, 4)
    yield from (m.DepthToSpace(deep, blocksize=2), m.DepthToSpace(deep, blocksize=2, mode="CRD"))
    yield m.SpaceToDepth(deep, blocksize=2)


def slices_of(m, x):
    for start, end, step in (
        (1, LAST, 1),
        (-3, -1, 1),
        (FIRST, 100, 2),
        (LAST, FIRST, -1),
        (-2, 0, -3),
        (5, 2, 1),
        (2, LAST, LAST),
    ):
        yield m.Slice(x, ints(start), ints(end), ints(-1), ints(step))


@case(21)
def slices(m):
    yield from slices_of(m, m.floats(2, 7))
    yield from slices_of(m, m.floats(2, 7, sizes=[2, "long"]))
    yield from slices_of(m, m.floats(2, 2, sizes=[2, "short"]))


@case(21)
def cuts_and_joins(m):
    x = m.floats(3, 7)
    yield from m.Split(x, axis=1, num_outputs=3, results=3)
    yield from m.Split(x, ints(1, 2), results=2)
    yield m.Concat(x, m.floats(3, 0), m.weights(3, 2), axis=-1)
    yield m.Pad(x, ints(1, -2, -1, 3), np.float32(4))
    yield m.Pad(x, ints(2, 1), "", ints(-1))
    yield from (m.Trilu(x), m.Trilu(x, m.feed(np.array(-1)), upper=0))


@case(21)
def gathers(m):
    x = m.floats(3, 4, 5)
    yield from (m.Gather(x, np.array(-1), axis=1), m.Gather(x, m.feed(ints([0, -1], [2, 1]))))
    yield m.GatherElements(x, m.feed(np.int32([[[0, -1], [4, 2]]])), axis=2)
    yield m.GatherND(x, m.feed(ints([0, 3], [-1, 1])))
    yield m.GatherND(x, m.feed(ints([[1], [0]], [[3], [3]], [[-2], [2]])), batch_dims=1)


@case(21)
def shape_arithmetic(m):
    x = m.floats(3, 10, 4, sizes=["batch size", "past + 1", 4])
    shape = m.Shape(x)
    batch, length = m.Gather(shape, np.array(0)), m.Gather(shape, np.array(1))
    half = m.Unsqueeze(m.Div(length, np.array(2)), ints(0))
    yield m.Reshape(x, m.Concat(m.Unsqueeze(batch, ints(0)), half, ints(-1), axis=0))
    yield from (m.Slice(x, m.Neg(half), ints(LAST), ints(1)), m.Shape(x, start=-2), m.Size(x))
    yield m.Reshape(x, m.ReduceProd(shape))
    yield m.Mul(x, m.Sqrt(m.Cast(length, to=TensorProto.FLOAT)))
    yield m.Range(np.array(1), length, np.array(3))
    yield m.Range(length, np.array(0), np.array(-4))
    yield m.Range(np.float32(0), m.Cast(length, to=TensorProto.FLOAT), np.float32(1))
    yield m.Range(np.float32(0.5), np.float32(2), np.float32(0.4))
    yield m.ConstantOfShape(m.Mod(shape, ints(4)), value=numpy_helper.from_array(ints(7)))
    yield m.ConstantOfShape(m.Div(m.Sub(ints(2), m.Mul(shape, ints(3))), ints(-4)))
    yield m.ConstantOfShape(m.Where(m.Less(shape, ints(5)), shape, ints(2)))
    # How exporters spell expand(-1, -1, 4).
    target = m.Concat(ints(-1), m.Slice(shape, ints(1), ints(3)), axis=0)
    ones = m.ConstantOfShape(m.Shape(target), value=numpy_helper.from_array(ints(1)))
    yield m.Expand(m.floats(2, 1, 1), m.Where(m.Equal(target, m.Neg(ones)), ones, target))


@case(21)
def sizes_through_floats_round_as_their_type_does(m):
    scaled = m.Mul(m.Cast(m.Shape(m.floats(10)), to=TensorProto.FLOAT), m.Constant(value_float=0.7))
    yield m.ConstantOfShape(m.Cast(m.Floor(scaled), to=TensorProto.INT64))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("build", "opset"), case)
def test_agrees_with_onnx_runtime(build, opset, target, tmp_path):
    assert_agrees_with_onnx_runtime(build, opset, target, tmp_path)
