"""Random operators: what they draw, and which draws are alike."""

import math

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import Model, floats, ints, peer_results

import graphweld as gw

COUNT = 100_000
TRIP, FLAG, VECTOR = np.array(0), np.array(True), floats(0)
TYPES = [TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16]


def drawn(m, *outputs, **options):
    program = gw.compile(m.proto(*outputs), cache=False, **{"random_seed": 1} | options)
    return list(program.run(m.feeds).values())


def assert_follows(samples, distribution, slack=0.0):
    """By Kolmogorov's test, which fails one right sample in a million."""
    ranks = distribution(np.sort(samples.astype(np.float64).ravel()))
    distance = np.abs(ranks - (np.arange(ranks.size) + 0.5) / ranks.size).max()
    assert distance < 2.7 / math.sqrt(ranks.size) + slack


def assert_unrelated(rows):
    correlations = np.corrcoef(rows) - np.eye(len(rows))
    assert np.abs(correlations).max() < 5 / math.sqrt(len(rows[0]))


def assert_shares(events, probability):
    error = np.abs(events.mean(axis=-1) - probability)
    assert np.all(error <= 5 * np.sqrt(probability * (1 - probability) / events.shape[-1]))


@pytest.mark.parametrize("element_type", TYPES)
def test_uniform_and_normal(element_type):
    m = Model(22)
    like = m.feed(np.zeros((4, COUNT // 4), np.int8), ["a", "b"])
    uniform, normal = drawn(
        m,
        m.RandomUniform(shape=[4, COUNT // 4], low=-1.0, high=3.0, dtype=element_type),
        m.RandomNormalLike(like, mean=2.0, scale=0.5, dtype=element_type),
    )
    dtype = helper.tensor_dtype_to_np_dtype(element_type)
    assert (uniform.dtype, uniform.shape) == (normal.dtype, normal.shape) == (dtype, (4, 25_000))
    uniform, normal = uniform.astype(np.float64), normal.astype(np.float64)
    assert -1 <= uniform.min() < uniform.max() < 3
    rounding = float(ml_dtypes.finfo(dtype).eps)
    assert_follows(uniform, lambda x: (x + 1) / 4, rounding)
    erf = np.vectorize(math.erf)
    assert_follows(normal, lambda x: (1 + erf((x - 2) / math.sqrt(0.5))) / 2, rounding)
    flat = uniform.ravel()
    assert_unrelated([*uniform, *normal, flat[1:25_001]])
    if element_type == TensorProto.DOUBLE:
        assert np.unique(uniform).size == np.unique(normal).size == COUNT


def test_odd_shapes_and_ranges():
    m = Model()
    scalar, empty, wide, point = drawn(
        m,
        m.RandomUniformLike(m.feed(np.float64(7).reshape(()))),
        m.RandomNormal(shape=[3, 0]),
        m.RandomUniform(shape=[1000], low=-3e38, high=3e38),
        m.RandomUniform(shape=[2], low=5.0, high=5.0),
    )
    assert (scalar.dtype, scalar.shape, empty.shape) == (np.float64, (), (3, 0))
    assert_follows(wide, lambda x: x / 6e38 + 0.5)
    assert point.tolist() == [5, 5]


def test_positions_past_32_bits_do_not_repeat():
    m = Model()
    noise = m.RandomUniform(shape=[2**34])
    assert_unrelated(drawn(m, *(m.Slice(noise, ints(i), ints(i + 2000)) for i in (0, 2**32))))


def test_bernoulli_gives_one_with_the_stated_probability():
    m = Model()
    probabilities = floats(0, 0.1, 0.75, 1)
    x = m.feed(np.repeat(probabilities[:, None], COUNT // 4, 1))
    same, flags = drawn(m, m.Bernoulli(x), m.Bernoulli(x, dtype=TensorProto.BOOL))
    assert (same.dtype, flags.dtype) == (np.float32, np.bool_)
    assert_shares(same, probabilities)
    assert_shares(flags, probabilities)


def test_multinomial():
    m = Model()
    logits = floats([1000, 1001, 998, 1000], [-np.inf, 0, np.nan, 1], [0, np.inf, 0, -np.inf])
    x = m.feed(logits, ["rows", "classes"])
    outputs = m.Multinomial(x, sample_size=20_000), m.Multinomial(x, dtype=TensorProto.INT64)
    weights = np.where(np.isfinite(logits), np.exp(logits - [[1000], [0], [0]]), 0)
    peers = peer_results(m.proto(m.Multinomial(x, sample_size=20_000, seed=1.0)), m.feeds)
    many, one = drawn(m, *outputs)
    assert (many.dtype, one.dtype, one.shape) == (np.int32, np.int64, (3, 1))
    for samples in (many, *peers.values()):
        is_class = samples[:, None] == np.arange(4)[:, None]
        assert_shares(is_class, weights / weights.sum(1, keepdims=True))


def test_dropout_in_training():
    m = Model()
    x, ratio = m.floats(COUNT), np.float32(0.25)
    y, mask, halved, idle, all_kept = drawn(
        m,
        *m.Dropout(x, m.feed(ratio.reshape(())), m.feed(FLAG), results=2),
        m.Dropout(x, "", FLAG, seed=3),
        *m.Dropout(x, ratio, m.feed(np.array(False)), results=2),
    )
    assert_shares(mask, 0.75)
    assert_shares(halved == 2 * m.feeds[x], 0.5)
    np.testing.assert_allclose(y, m.feeds[x] * mask / 0.75, 1e-6)
    np.testing.assert_array_equal(idle, m.feeds[x])
    assert all_kept.all()


def test_nodes_and_calls_differ_unless_their_seeds_are_equal():
    m = Model()
    body = [helper.make_node("RandomUniform", [], ["y"], shape=[2000])]
    opsets = [helper.make_opsetid("", m.opset)]
    m.functions.append(helper.make_function("own", "Noise", [], ["y"], body, opsets))
    outputs = [m.Noise(domain="own"), m.Noise(domain="own")]
    outputs += [m.RandomUniform(shape=[2000], seed=seed) for seed in (None, None, 0.0, 1.0, 1.0)]
    *different, twin = drawn(m, *outputs)
    assert_unrelated(different)
    np.testing.assert_array_equal(twin, different[-1])
    np.testing.assert_array_equal(*list(peer_results(m.proto(*outputs), {}).values())[-2:])


@pytest.mark.parametrize("seed", [None, 4.0])
def test_each_trip_draws_anew_whether_or_not_it_is_unrolled(seed):
    def nested(count):
        m = Model()
        trips = count(m, np.array(2))

        def choose(b, _, on):
            noise = b.subgraph(lambda c: [c.RandomUniform(shape=[2000], seed=seed)])
            zeros = b.subgraph(lambda c: [np.zeros(2000, np.float32)])
            return [on, b.If(b.Less(np.array(0), trips), then_branch=noise, else_branch=zeros)]

        def outer(b, _, on):
            return [on, b.Loop(trips, FLAG, body=b.subgraph(choose, TRIP, FLAG))]

        return drawn(m, m.Loop(trips, FLAG, body=m.subgraph(outer, TRIP, FLAG)))[0]

    run = nested(Model.feed)
    assert_unrelated(run.reshape(4, -1))
    np.testing.assert_array_equal(run, nested(Model.name_of))


@pytest.mark.parametrize("opset", [8, 21])
def test_each_row_of_a_scan_draws_anew(opset):
    m = Model(opset)
    body = m.subgraph(lambda b, row: [b.RandomUniformLike(row)], VECTOR)
    operands = ["", m.floats(2, 2, 2000)] if opset == 8 else [m.floats(4, 2000)]
    [rows] = drawn(m, m.Scan(*operands, body=body, num_scan_inputs=1))
    assert_unrelated(rows.reshape(4, -1))


def test_each_item_of_a_mapped_sequence_draws_anew():
    m = Model()
    x = m.floats(2000)
    body = m.subgraph(lambda b, item: [b.RandomUniformLike(item)], VECTOR)
    items = m.SequenceMap(m.SequenceConstruct(x, x), body=body)
    assert_unrelated(*drawn(m, m.ConcatFromSequence(items, axis=0, new_axis=1)))


def test_every_use_of_a_draw_sees_the_same_numbers():
    m = Model()
    noise = m.RandomNormal(shape=[40, 40])
    x, product = drawn(m, noise, m.MatMul(noise, m.Transpose(noise)))
    np.testing.assert_allclose(product, x @ x.T, 1e-4, 1e-4)


def test_noise_fuses_like_any_pointwise_op():
    m = Model()
    x = m.floats(1, 192, 5, sizes=["batch", 192, "time"])
    noisy = m.Add(x, m.Mul(m.RandomNormalLike(x), m.Exp(x)))
    assert len(gw.explain(m.proto(noisy)).kernels) == 1
    product = m.MatMul(m.floats(256, 64), m.weights(64, 512))
    assert len(gw.explain(m.proto(m.Add(product, m.RandomUniformLike(product)))).kernels) == 1


REFUSALS = {
    "expected a float type, but found int64": lambda m: m.RandomNormalLike(ints(1)),
    "expected a sample_size of at least 1": lambda m: m.Multinomial(floats([1]), sample_size=0),
    "expected int32 or int64": lambda m: m.Multinomial(floats([1]), dtype=TensorProto.FLOAT),
    "expected a ratio in": lambda m: m.Dropout(floats(1), np.float32(1), FLAG),
    "it is computed at run time$": lambda m: m.ReduceSum(
        m.floats(2), m.Bernoulli(floats(0), dtype=TensorProto.INT64)
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(message):
    m = Model()
    with pytest.raises(gw.Error, match=message):
        drawn(m, REFUSALS[message](m))
