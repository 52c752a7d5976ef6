"""Forms of operators that only the oldest or the newest opsets have."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from onnx_models import (
    TARGETS,
    Cases,
    Model,
    assert_agrees_with_onnx_runtime,
    assert_same,
    floats,
    ints,
    results,
    run,
)

case = Cases()


@case(7)
def experimental_operators(m):
    x = m.floats(2, 3, 5, 6)
    for function in (m.Affine, m.ScaledTanh, m.ParametricSoftplus):
        yield function(x, alpha=0.3, beta=1.7)
    yield from (m.Scale(x, scale=0.5), m.ImageScaler(x, scale=0.5, bias=[1.0, 2.0, 3.0]))
    yield from (m.Crop(x, border=[1, 2, 3, 0]), m.Crop(x, border=[1, 2, 0, 0], scale=[2, 3]))
    yield m.DynamicSlice(x, ints(1), m.feed(ints(-1)), ints(2))
    yield m.MeanVarianceNormalization(x, across_channels=1)
    yield m.MeanVarianceNormalization(x, normalize_variance=0)


@case(7, 15)
def batch_norms(m):
    def parameters(*shape):
        return [np.abs(m.weights(*shape)) + 0.5 for _ in range(4)]

    yield m.BatchNormalization(m.floats(5), *parameters(1))
    x = m.floats(4, 3, 2)
    if m.opset == 7:
        yield m.BatchNormalization(x, *parameters(3, 2), spatial=0)
        yield from m.BatchNormalization(x, *parameters(3), results=5)
    else:
        yield from m.BatchNormalization(x, *parameters(3), training_mode=1, momentum=0.7, results=3)


@case(26)
def bit_casts(m):
    for real, whole in ((np.float16, np.uint16), (np.float32, np.int32), (np.float64, np.int64)):
        limits = np.finfo(real)
        edges = [0, -0.0, -1, 0.1, np.inf, limits.max, limits.tiny, limits.smallest_subnormal]
        x = np.array(
            [*edges, np.nextafter(real(8), real(0)), np.nextafter(limits.tiny, real(0))], real
        )
        as_real, as_whole = (
            onnx.helper.np_dtype_to_tensor_dtype(np.dtype(t)) for t in (real, whole)
        )
        yield m.BitCast(m.feed(x), to=as_whole)
        yield m.BitCast(m.BitCast(m.feed(x.view(whole)), to=as_real), to=as_whole)
    nan_with_a_payload = np.array([0xFFC0_1234], np.uint32).view(np.float32)
    yield m.BitCast(m.feed(nan_with_a_payload), to=onnx.TensorProto.INT32)


@case(25)
def narrow_integers(m):
    x = m.feed(floats(0.5, 1.5, 2.5, 0.7, -1.7, -0.5, 9.6))
    for narrow in (TensorProto.INT4, TensorProto.INT2, TensorProto.UINT2):
        yield m.Cast(m.Cast(x, to=narrow), to=TensorProto.FLOAT)
    codes = m.random.integers(-2, 2, (32, 5)).astype(ml_dtypes.int2)
    weights = m.DequantizeLinear(codes, m.weights(2, 5), codes[:2], axis=0, block_size=16)
    yield m.MatMul(m.floats(3, 32), weights)


def sparse(indices):
    parts = numpy_helper.from_array(floats(1.5, -2), "few"), numpy_helper.from_array(indices)
    return onnx.helper.make_sparse_tensor(*parts, [2, 3])


@case(21)
def sparse_constants(m):
    for indices in (ints(1, 5), ints([0, 2], [1, 0])):
        yield m.Add(m.floats(2, 3), m.Constant(sparse_value=sparse(indices)))


@case(21)
def reductions_at_their_limits(m):
    x = m.feed(ints([3, 4, 12], [70, 1, 9]))
    yield from (reduce(x, ints(1)) for reduce in (m.ReduceL2, m.ReduceLogSum, m.ReduceLogSumExp))
    yield m.ReduceMean(m.floats(0, 3, sizes=["n", 3]), ints(0))
    whole = m.feed(np.zeros((2, 0), np.int64))
    yield from (m.GatherND(x, whole), m.ScatterND(x, whole, m.GatherND(x, whole), reduction="add"))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("build", "opset"), case)
def test_agrees_with_onnx_runtime(build, opset, target, tmp_path):
    assert_agrees_with_onnx_runtime(build, opset, target, tmp_path)


# ONNX Runtime has no kernels for most of these, so each comes with what the specification says.
def opset_1(m):
    x = m.weights(2, 3, 4, 5)
    fed = m.feed(x)
    yield m.Relu(fed, consumed_inputs=[0]), np.maximum(x, 0)
    yield m.Reshape(fed, shape=[0, -1, 5]), x.reshape(2, 12, 5)
    yield m.Cast(fed, to="DOUBLE"), x.astype(np.float64)
    yield m.Concat(fed, fed), np.concatenate([x, x], 1)
    yield m.Pad(fed, paddings=[0, 0, 1, 0, 0, 0, 0, 2]), np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 2)])
    yield m.Tile(fed, np.int64(2), np.int64(2)), np.tile(x, [1, 1, 2, 1])
    yield m.Upsample(fed, height_scale=2.0, width_scale=3.0), x.repeat(2, 2).repeat(3, 3)
    yield m.GlobalLpPool(fed, p=1.0), np.abs(x).sum((2, 3), keepdims=True)


def opset_6(m):
    x = m.weights(3, 3, 3, 3)
    fed, row, square = m.feed(x), m.weights(3), x[0, 0]
    yield m.Add(fed, row, broadcast=1), x + row
    yield m.Mul(fed, row, broadcast=1, axis=1), x * row[:, None, None]
    yield m.Greater(fed, square, broadcast=1, axis=0), x > square[:, :, None, None]
    yield m.Pow(m.Abs(fed), row, broadcast=1, axis=2), np.abs(x) ** row[:, None]
    yield m.PRelu(fed, row), np.where(x < 0, x * row[:, None, None], x)
    yield m.Gemm(square, m.feed(square), row, broadcast=1), square @ square + row
    yield m.Dropout(fed, is_test=1), x
    ones, zeros = floats(1, 1, 1), floats(0, 0, 0)
    normal = m.BatchNormalization(fed, ones, row, zeros, ones, is_test=1, epsilon=3.0)
    yield normal, x / 2 + row[:, None, None]


@pytest.mark.parametrize(("build", "opset"), [(opset_1, 1), (opset_6, 6)])
def test_first_opsets(build, opset, tmp_path):
    m = Model(opset)
    want = dict(build(m))
    onnx.save(m.proto(*want), tmp_path / "model.onnx")
    assert_same(results(tmp_path / "model.onnx", m.feeds, tmp_path), want)


def test_gguf_blocks_agree_with_onnx_reference(tmp_path):
    m = Model(29)
    outputs = []
    for name, kind in GGUF_FORMATS.items():
        if not name.startswith(("gguf:iq1", "gguf:iq2", "gguf:iq3")):
            numbers, size = GGUF_BLOCK_SIZES[kind]
            stored = m.feed(m.random.integers(0, 256, 6 * size, np.uint8))
            outputs.append(m.DequantizePacked(stored, format=name, shape=[3, 2 * numbers]))
    proto = m.proto(*outputs)
    onnx.save(proto, tmp_path / "model.onnx")
    with np.errstate(all="ignore"):  # Random bytes make some scales infinite.
        want = dict(zip(outputs, ReferenceEvaluator(proto).run(None, m.feeds), strict=True))
    assert_same(results(tmp_path / "model.onnx", m.feeds, tmp_path), want)


def test_a_sparse_initialiser_is_dense_unless_an_index_is_out_of_range(tmp_path):
    def saved(indices):
        proto = m.proto(output)
        proto.graph.sparse_initializer.append(sparse(indices))
        onnx.save(proto, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    m = Model()
    output = m.Mul(m.feed(floats(2)), "few")
    want = {output: floats([0, 3, 0], [0, 0, -4])}
    assert_same(results(saved(ints(1, 5)), m.feeds, tmp_path), want)
    refusal = run(saved(ints([0, 1], [0, 3])), m.feeds, tmp_path).stderr
    assert "sparse tensor 'few': its index 3 is out of range for a size of 3" in refusal
