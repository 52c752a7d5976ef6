"""Fusions as users and exporters spell them in ONNX. A case returns the outputs of one model."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx_models import Model, ints, peer_results

CASES = []
f32 = np.float32
# Here these change nothing, or their producers write in place.
NEEDS_NO_CODE = {"Cast", "Concat", "Dropout"}
SPLIT = "split_reduce reduce"
SPLIT_TWICE = "split_reduce split_reduce reduce"


def case(kinds, *variants):
    def register(build):
        for number, variant in enumerate(variants or [()]):
            CASES.append(pytest.param(build, variant, kinds, id=f"{build.__name__}-{number}"))
        return build

    return register


@case("matmul", (0, 0), (0, 1), (1, 0), (1, 1))
def gemm_with_prologues(m, flip_a, flip_b):
    a = m.Relu(m.floats(*([33, 20] if flip_a else [20, 33])))
    b = m.Tanh(m.floats(*([17, 33] if flip_b else [33, 17])))
    return m.Sigmoid(m.Gemm(a, b, m.floats(17), transA=flip_a, transB=flip_b, alpha=0.1, beta=2.0))


@case("matmul", ([9], [9, 5]), ([4, 9], [9]), ([2, 1, 4, 9], [3, 9, 5]), ([4, 9], [3, 9, 5]))
def matmul_of_unequal_ranks(m, left, right):
    return m.Relu(m.MatMul(m.Relu(m.floats(*left)), m.Tanh(m.floats(*right))))


@case("reduce matmul")
def bytes_of_two_inputs_with_a_zero_point(m):
    left = m.feed(np.arange(40 * 48).reshape(40, 48).astype(np.uint8))
    right = m.feed(np.arange(48 * 70).reshape(48, 70).astype(np.int8) // 4)
    return m.Cast(m.MatMulInteger(left, right, np.array(128, np.uint8)), to=TensorProto.FLOAT)


@case("conv pointwise")
def concat_of_a_conv_and_its_input_stays_in_planes(m):
    x = m.floats(1, 32, 56, 56)
    return m.Concat(m.Conv(x, m.weights(32, 1, 5, 5), pads=[2, 2, 2, 2], group=32), x, axis=1)


@case("conv", (8, 14, 1), (16, 14, 16))
@case("pointwise conv pointwise", (64, 56, 1))  # Loops transpose a large image.
def conv_with_prologues(m, channels, size, groups):
    scaled = m.Mul(m.floats(1, channels, size, size), m.floats(channels, 1, 1))
    x = m.Relu(m.Add(scaled, m.floats(1, channels, 1, 1)))
    weights = m.Tanh(m.floats(16, channels // groups, 3, 3))
    return m.Conv(x, weights, m.floats(16), pads=[1, 1, 1, 1], group=groups)


@case("conv")
def batch_norm_before_a_conv(m):
    statistics = [m.weights(12), m.weights(12), m.weights(12), np.abs(m.weights(12)) + 1]
    x = m.Relu(m.BatchNormalization(m.floats(2, 12, 9, 9), *statistics))
    return m.Conv(x, m.floats(7, 12, 3, 3), pads=[1, 1, 1, 1])


@case("matmul", ([6, 20], [4, 2, 15]), ([256, 512], [256, 8, 64]), ([256, 512], [16, 64, 128]))
def views_beside_a_matmul(m, shape, side):
    product = m.MatMul(m.floats(shape[0], 9), m.floats(9, shape[1]))
    return m.Add(product, m.Reshape(m.Transpose(m.floats(*side), perm=[2, 0, 1]), ints(*shape)))


@case("matmul")
def reshape_copies_a_zero_size_by_default(m):
    product = m.MatMul(m.floats(6, 9), m.floats(9, 12))
    return m.Relu(m.Transpose(m.Reshape(product, ints(0, 3, -1)))), product


@case("matmul matmul")
def gated_mlp(m):
    x = m.floats(2, 10, 32)
    gate = m.MatMul(x, m.floats(32, 88))
    hidden = m.Mul(m.Mul(gate, m.Sigmoid(gate)), m.MatMul(x, m.floats(32, 88)))
    return m.MatMul(hidden, m.floats(88, 32))


@case("matmul", ("floats",), ("weights",))
def projections_of_unequal_widths(m, source):
    x = m.floats(2, 10, 32)
    make = getattr(m, source)
    return tuple(m.Add(m.MatMul(x, make(32, width)), make(width)) for width in (48, 16, 8))


@case("matmul")
def projections_as_gemms_of_their_own_reshapes(m):
    x = m.floats(2, 10, 32)
    rows = [m.Reshape(x, ints(-1, 32)) for _ in range(3)]
    return tuple(m.Gemm(row, m.weights(24, 32), m.weights(24), transB=1) for row in rows)


@case("pointwise")
def concat_of_transposes(m):
    parts = [m.Transpose(m.floats(1, 30, 30, width), perm=[0, 3, 1, 2]) for width in (16, 24)]
    return m.Reshape(m.Add(m.Concat(*parts, axis=1), m.floats(1, 40, 30, 30)), ints(1, -1))


@case("conv conv window", (0,))
@case("conv conv window pointwise", (1,))
def inception_block(m, with_tail):
    x = m.floats(1, 8, 12, 12)
    narrow = m.Relu(m.Conv(x, m.floats(5, 8, 1, 1)))
    wide = m.Relu(m.Conv(x, m.floats(9, 8, 3, 3), pads=[1, 1, 1, 1]))
    pooled = m.MaxPool(x, kernel_shape=[3, 3], pads=[1, 1, 1, 1])
    joined = m.Concat(narrow, m.Concat(wide, pooled, axis=1), axis=1)
    return m.Tanh(m.Add(joined, m.floats(22, 1, 1))) if with_tail else joined


@case("matmul matmul pointwise")
def pointwise_work_after_a_concat_of_products(m):
    parts = [m.MatMul(m.floats(12, 7), m.floats(7, width)) for width in (10, 21)]
    return m.Relu(m.Add(m.Concat(*parts, axis=1), m.floats(31)))


@case("reduce", (3, 50))
@case(SPLIT, (3, 300_007))
def mean_without_kept_axes(m, rows, length):
    x = m.Exp(m.floats(rows, length))
    return m.Sqrt(m.Add(m.ReduceMean(x, ints(1), keepdims=0), m.Abs(m.floats(rows))))


@case("reduce", (50, 0), (50, 1))
@case(SPLIT, (300_007, 0), (300_007, 1))
def variance_from_two_means(m, length, keep):
    x = m.floats(3, length)
    mean = m.ReduceMean(x, ints(-1), keepdims=keep)
    return m.Sub(m.ReduceMean(m.Mul(x, x), ints(-1), keepdims=keep), m.Pow(mean, f32(2)))


@case("reduce", (50, 0), (50, 1))
@case(SPLIT_TWICE, (300_007, 0), (300_007, 1))
def centred_variance(m, length, keep):
    x = m.floats(3, length)
    mean = m.ReduceMean(x, ints(1), keepdims=keep)
    centred = m.Sub(x, mean if keep else m.Unsqueeze(mean, ints(1)))
    return m.ReduceMean(m.Pow(centred, f32(2)), ints(1), keepdims=keep)


@case("reduce")
def rms_norm(m):
    x = m.Add(m.floats(2, 9, 64), m.floats(2, 9, 64))
    mean = m.ReduceMean(m.Pow(x, f32(2)), ints(-1))
    return m.Mul(m.floats(64), m.Mul(x, m.Reciprocal(m.Sqrt(m.Add(mean, f32(1e-6))))))


@case("reduce")
def group_norm(m):
    y = m.GroupNormalization(m.floats(2, 12, 7, 7), m.floats(12), m.floats(12), num_groups=3)
    return m.Mul(y, m.Sigmoid(y))


@case("reduce")
def group_norm_as_instance_norm(m):
    groups = m.Reshape(m.floats(2, 12, 7, 7), ints(0, 3, -1))
    normal = m.InstanceNormalization(groups, np.ones(3, f32), np.zeros(3, f32))
    return m.Add(
        m.Mul(m.Reshape(normal, ints(2, 12, 7, 7)), m.floats(12, 1, 1)), m.floats(12, 1, 1)
    )


@case(SPLIT_TWICE)
def long_softmax(m):
    return m.Softmax(m.Mul(m.floats(1, 300_007), f32(0.5)))


def scores(m, batch=(2, 3), queries=20, keys=20):
    rank = len(batch) + 2
    flipped = m.Transpose(m.floats(*batch, keys, 8), perm=[*range(rank - 2), rank - 1, rank - 2])
    return m.MatMul(m.floats(*batch, queries, 8), flipped)


def attend(m, logits, batch=(2, 3), keys=20):
    return m.MatMul(m.Softmax(logits, axis=-1), m.floats(*batch, keys, 12))


@case("attention", ((), 20, 20), ((3,), 20, 20), ((2, 3), 5, 150), ((2, 3), 1, 33), ((2, 3), 9, 2))
def eager_attention(m, batch, queries, keys):
    logits = m.Add(m.Div(scores(m, batch, queries, keys), f32(8**0.5)), m.floats(1, keys))
    return attend(m, logits, batch, keys)


@case("attention", (-np.inf, 0), (-np.inf, 1), (np.finfo(f32).min, 0))
def sdpa_with_a_fully_masked_row(m, fill, guarded):
    q, k, v = (m.Transpose(m.floats(2, 20, 3, 8), perm=[0, 2, 1, 3]) for _ in range(3))
    keys = m.Transpose(k, perm=[0, 1, 3, 2])
    mask = m.Where(m.feed(np.tri(20, k=-1, dtype=bool)), f32(0), f32(fill))
    p = m.Softmax(m.Add(m.MatMul(m.Mul(q, f32(0.6)), m.Mul(keys, f32(0.6))), mask), axis=-1)
    heads = m.MatMul(m.Where(m.IsNaN(p), f32(0), p) if guarded else p, v)
    return m.Reshape(m.Transpose(heads, perm=[0, 2, 1, 3]), ints(2, 20, 24))


@case("attention")
def mul_and_where(m):
    hidden = m.feed(~np.tri(20, dtype=bool))
    return attend(m, m.Where(hidden, f32(-1e4), m.Mul(f32(0.3), scores(m))))


@case("attention")
def soft_cap(m):
    return attend(m, m.Add(m.Mul(m.Tanh(m.Div(scores(m), f32(5))), f32(5)), m.floats(3, 20, 20)))


@case("attention", (0,), (1,))
def softmax_written_out(m, keep):
    def along_rows(reduction, x):
        reduced = reduction(x, ints(-1), keepdims=keep)
        return reduced if keep else m.Unsqueeze(reduced, ints(-1))

    logits = scores(m)
    weights = m.Exp(m.Sub(logits, along_rows(m.ReduceMax, logits)))
    return m.MatMul(m.Div(weights, along_rows(m.ReduceSum, weights)), m.floats(2, 3, 20, 12))


@case("attention")
def heads_folded_into_the_batch(m):
    masked = m.Add(m.Reshape(scores(m, [6]), ints(2, 3, 20, 20)), m.floats(2, 1, 20, 20))
    return attend(m, m.Reshape(masked, ints(6, 20, 20)), [6])


@case("attention")
def grouped_heads(m):
    def repeated():
        shared = m.Unsqueeze(m.floats(2, 2, 20, 8), ints(2))
        return m.Reshape(m.Expand(shared, ints(2, 2, 3, 20, 8)), ints(2, 6, 20, 8))

    logits = m.MatMul(m.floats(2, 6, 7, 8), m.Transpose(repeated(), perm=[0, 1, 3, 2]))
    return m.MatMul(m.Softmax(logits), repeated())


@case("attention", ([2, 1], [2, 1]), ([], []), ([], [2, 3]), ([2, 3], []))
def keys_and_values_shared_by_broadcasting(m, key_batch, value_batch):
    logits = m.MatMul(m.floats(2, 3, 7, 8), m.floats(*key_batch, 8, 20))
    return attend(m, logits, value_batch)


@case("attention", (None, 0), (None, 1), (bool, 0), (bool, 1), (f32, 0), (f32, 1))
def attention_operator(m, mask_type, is_causal):
    m.opset = 24
    keys, values = m.floats(2, 2, 20, 8), m.floats(2, 2, 20, 12)
    seen = np.tri(20, k=-1, dtype=bool)
    masks = {None: "", bool: m.feed(seen), f32: m.feed(np.where(seen, f32(1), f32(-np.inf)))}
    return m.Attention(m.floats(2, 4, 20, 8), keys, values, masks[mask_type], is_causal=is_causal)


@case("attention", (0,), (1,))
def group_query_attention(m, has_sinks):
    fresh = m.floats(1, 20, 64), m.floats(1, 20, 32), m.floats(1, 20, 32)
    lengths = m.feed(np.int32([19])), np.int32(20)
    sinks = ["", "", "", "", m.weights(4)] if has_sinks else []
    heads = {"num_heads": 4, "kv_num_heads": 2, "domain": "com.microsoft"}
    return m.GroupQueryAttention(*fresh, "", "", *lengths, *sinks, results=3, **heads)[0]


@pytest.mark.parametrize(("build", "variant", "kinds"), CASES)
def test_kernels_and_values(graphweld, build, variant, kinds):
    model = Model()
    outputs = build(model, *variant)
    for node in model.nodes:
        node.name = f"node_{node.output[0]}"
    proto = model.proto(*([outputs] if isinstance(outputs, str) else outputs))
    onnx.save(proto, "model.onnx")
    np.savez("in.npz", **model.feeds)
    np.savez("peer.npz", **peer_results(proto, model.feeds))

    explanation = graphweld.json("explain", "model.onnx")
    kernels = explanation["kernels"]
    assert " ".join(kernel["kind"] for kernel in kernels) == kinds, explanation["declined"]
    covered = {name for kernel in kernels for name in kernel["nodes"]}
    optional = {node.name for node in model.nodes if node.op_type in NEEDS_NO_CODE}
    assert covered | optional == {node.name for node in model.nodes}
    graphweld("verify", "model.onnx", "--inputs", "in.npz", "--tol", 2e-5)
    graphweld("verify", "model.onnx", "--inputs", "in.npz", "--expect", "peer.npz")


@pytest.mark.parametrize("rounds_weights", [False, True])
def test_softmax_in_float32_with_dropout(graphweld, rounds_weights):
    """An fp16 model either rounds the softmax's weights to fp16, or widens its values."""
    m = Model()
    shapes = (2, 3, 20, 8), (2, 3, 8, 20), (2, 3, 20, 12)
    q, k, v = (m.feed(m.weights(*shape).astype(np.float16)) for shape in shapes)
    p = m.Softmax(m.Cast(m.MatMul(q, k), to=TensorProto.FLOAT), axis=3)
    if rounds_weights:
        y = m.MatMul(m.Dropout(m.Cast(p, to=TensorProto.FLOAT16)), v)
    else:
        y = m.MatMul(m.Dropout(p), m.Cast(v, to=TensorProto.FLOAT))
    onnx.save(m.proto(m.Cast(y, to=TensorProto.FLOAT)), "model.onnx")
    np.savez("in.npz", **m.feeds)

    def kinds(explanation):
        return " ".join(kernel["kind"] for kernel in explanation["kernels"])

    on_cpu = graphweld.json("explain", "model.onnx")
    assert kinds(on_cpu) == ("matmul reduce matmul" if rounds_weights else "attention")
    assert ("a cast to float16 rounds" in str(on_cpu["declined"])) == rounds_weights
    assert kinds(graphweld.json("explain", "model.onnx", "--arch", "sm_80")) == "attention"
    graphweld("verify", "model.onnx", "--inputs", "in.npz")


@pytest.mark.parametrize(("dtype", "count"), [(np.float16, 3), (np.float32, 0)])
def test_operators_that_widen_keep_their_operand_type(graphweld, dtype, count):
    m = Model(opset=24)
    q, k, v = (m.feed(m.weights(1, 2, 5, 8).astype(dtype)) for _ in range(3))
    rows = m.Reshape(m.Attention(q, k, v), ints(10, 8))
    onnx.save(m.proto(m.Gemm(rows, m.weights(8, 4).astype(dtype), alpha=0.5)), "model.onnx")
    graph = graphweld("explain", "model.onnx", "--emit", "graph").stdout
    assert graph.count("operands=f16") == count
