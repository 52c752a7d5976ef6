"""The fused norms, gates and embeddings of transformers, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx_models import (
    TARGETS,
    Cases,
    Model,
    assert_agrees_with_onnx_runtime,
    assert_same,
    ints,
    peer_results,
    results,
)

case = Cases()
MICROSOFT = {"domain": "com.microsoft"}


@case(21)
def activations_and_products(m):
    x, bias = m.floats(2, 3, 8), m.weights(8)
    yield from (m.Gelu(x, **MICROSOFT), m.QuickGelu(x, alpha=1.5, **MICROSOFT))
    yield from (m.FastGelu(x, bias, **MICROSOFT), m.BiasGelu(x, bias, **MICROSOFT))
    yield m.FusedMatMul(x, m.floats(2, 5, 8), transB=1, alpha=0.5, **MICROSOFT)
    yield m.FusedMatMul(x, m.floats(3, 2, 4), transA=1, transBatchA=1, **MICROSOFT)


@case(21)
def norms(m):
    x, skip, (scale, shift, bias) = m.floats(2, 3, 8), m.floats(2, 3, 8), m.weights(3, 8)
    yield m.SimplifiedLayerNormalization(x, scale, epsilon=0.01)
    yield from m.SkipLayerNormalization(x, skip, scale, shift, bias, results=4, **MICROSOFT)[::3]
    yield from m.SkipSimplifiedLayerNormalization(
        x, skip, scale, results=4, epsilon=0.1, **MICROSOFT
    )[::3]
    words, kinds = (
        m.feed(np.int32([[4, 0, 2], [1, 1, 3]])),
        m.feed(np.int32([[1, 1, 0], [1, 0, 0]])),
    )
    tables = m.weights(5, 8), m.weights(4, 8), m.weights(2, 8)
    yield from m.EmbedLayerNormalization(
        words, kinds, *tables, scale, shift, kinds, results=3, **MICROSOFT
    )


@case(21)
def rotary_embeddings(m):
    x, tables = m.floats(2, 3, 16), m.weights(2, 9, 4)
    positions = m.feed(ints([0, 1, 2], [7, 3, 4]))
    yield m.RotaryEmbedding(x, positions, *tables, **MICROSOFT)
    yield m.RotaryEmbedding(
        m.floats(2, 2, 3, 8), m.feed(ints(4)), *tables, interleaved=1, **MICROSOFT
    )
    yield m.RotaryEmbedding(x, positions, *tables, num_heads=1, rotary_embedding_dim=8, **MICROSOFT)
    yield m.RotaryEmbedding(x, positions, *tables, num_heads=2, rotary_embedding_dim=4, **MICROSOFT)
    yield m.RotaryEmbedding(x, positions, *tables, scale=2.0, is_packed_batching=1, **MICROSOFT)


@case(21)
def multimodal_rotary_embeddings(m):
    positions, tables = m.feed(m.random.integers(9, size=(3, 2, 3))), m.weights(2, 9, 8)
    options = {"mrope_section": [5, 2, 1], **MICROSOFT}
    yield m.MRotaryEmbedding(m.floats(2, 3, 32), positions, *tables, num_heads=2, **options)
    options |= {"mrope_layout": 1, "interleaved": 1, "scale": 1.5, "rotary_embedding_dim": 16}
    yield m.MRotaryEmbedding(m.floats(2, 2, 3, 20), positions, *tables, num_heads=2, **options)


@case(12)
def statistics_of_norms(m):
    x, skip, scale = m.floats(2, 3, 8), m.floats(3, 8), m.weights(8)
    yield from m.SkipLayerNormalization(x, skip, scale, results=4, **MICROSOFT)
    yield from m.SkipSimplifiedLayerNormalization(x, skip, scale, scale, results=4, **MICROSOFT)
    yield from m.SimplifiedLayerNormalization(x, scale, results=2)
    wide = m.feed(np.float64(m.weights(3, 8)))
    yield m.LayerNormalization(wide, np.float64(scale), stash_type=11)


@case(21)
def quantised_embeddings(m):
    words, kinds = (m.feed(m.random.integers(2, size=(2, 3), dtype=np.int32)) for _ in range(2))
    shapes = (5, 8), (4, 8), (2, 8), 8, 8
    codes = [m.random.integers(256, size=shape, dtype=np.uint8) for shape in shapes]
    scales, zeros = np.float32([0.1, 0.2, 0.3, 0.01, 0.02]), np.uint8([120, 3, 200, 90, 128])
    yield from m.QEmbedLayerNormalization(
        words, kinds, *codes, kinds, *scales, *zeros, results=2, **MICROSOFT
    )


@case(21)
def gates(m):
    x, y = m.floats(2, 3, 8), m.floats(2, 3, 8)
    yield m.GatedAdd(x, y, m.floats(2, 3, 1), **MICROSOFT)
    yield m.GatedRMSNorm(x, m.weights(4), y, **MICROSOFT)
    yield m.GatedRMSNorm(x, m.weights(8), y, activation="sigmoid", epsilon=0.1, **MICROSOFT)
    yield m.ScaledSiLU(x, alpha=0.3, **MICROSOFT)
    yield m.ScaledSiLU(x, np.float16(1.5), alpha=0.3, **MICROSOFT)
    yield from m.LinearAttentionGate(x, *m.weights(2, 8), y, results=2, **MICROSOFT)
    keys, queries = m.floats(2, 3, 2, 8), m.floats(2, 3, 2, 8)
    yield from m.EngramGate(keys, queries, x, *m.weights(3, 2, 8), results=2, **MICROSOFT)


@case(21)
def hyper_connections(m):
    grouped, flat, block = m.floats(2, 3, 4), m.floats(2, 12), m.floats(2, 4)
    for x, options in (grouped, MICROSOFT), (flat, {"num_branches": 3, **MICROSOFT}):
        for scale in [], [m.weights(12)], [m.weights(3, 4)], [m.weights(4)]:
            yield m.BranchwiseRMSNorm(x, *scale, **options)
        for mix in m.floats(2, 3), m.floats(2, 3, 1), m.floats(2, 3, 4):
            yield m.HyperConnectionPreMix(x, mix, reduction_scale=0.5, **options)
            yield m.HyperConnectionPostMix(x, block, mix, **options)
        yield m.HyperConnectionPostMix(x, block, mix, m.floats(2, 3, 3), **options)
    yield m.HyperConnectionPreMix(flat, m.floats(2, 12), **options)


@case(21)
def ngram_hashes(m):
    def ids(*shape, dtype=np.int64):
        return m.feed(m.random.integers(4, size=shape, dtype=dtype))

    tables = ints(2**62 + 11, -77777, 2**61 + 5), ints(11, 13, 17, 19)
    offsets, end = ints(0, 11, 24, 41), np.int64(2)
    options = {"max_ngram_size": 3, "n_head_per_ngram": 2, "pad_id": 9, **MICROSOFT}
    segments = np.int32([[0, 0, 1, 1, 1, 0, 1, 1], [5, 5, 5, 5, 6, 6, 6, 6]])
    for more, reset in [
        ([], 1),
        (["", "", end], 0),
        ([ids(2, 2), offsets, end], 1),
        ([ids(2, 2), "", "", m.feed(segments)], 0),
        (["", "", end, m.feed(segments)], 1),
    ]:
        yield from m.NGramHashMapping(
            ids(2, 8), *tables, *more, reset_on_eos=reset, results=2, **options
        )
    packed = ids(16), *tables, m.feed(np.int32([0, 1, 10, 16]))
    segments, counts = m.feed(segments.ravel() + 1), m.feed(np.int32([3, 2, -1]))
    yield from m.VarlenNGramHashMapping(*packed, results=2, **options)
    yield from m.VarlenNGramHashMapping(*packed, "", "", "", segments, results=3, **options)
    more = ids(3, 2), offsets, end, segments, ids(3, 2, dtype=np.int32), counts
    yield from m.VarlenNGramHashMapping(
        *packed, *more, reset_on_eos=1, state_update_capacity=3, results=4, **options
    )


@case(21)
def repeated_ngrams(m):
    ids = m.feed(ints([1, 2, 3, 1, 2, 0, 1, 2], [3, 3, 3, 0, 4, 4, 2, 4]), ["n", "length"])
    for size in 1, 2, 3, 9, 12:
        yield m.NGramRepeatBlock(ids, m.floats(2, 5, sizes=["n", 5]), ngram_size=size, **MICROSOFT)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("build", "opset"), case)
def test_agrees_with_onnx_runtime(build, opset, target, tmp_path):
    assert_agrees_with_onnx_runtime(build, opset, target, tmp_path)


# ONNX Runtime has this operator only for GPUs.
@pytest.mark.parametrize("channels_last", [0, 1])
def test_group_norm_agrees_with_the_standard_one(channels_last, tmp_path):
    m = Model()
    x, (scale, shift) = m.floats(2, 6, 3, 5), m.weights(2, 6)
    y = m.GroupNormalization(x, scale, shift, num_groups=2)
    if channels_last:
        x, y = (m.Transpose(value, perm=[0, 2, 3, 1]) for value in (x, y))
    [want] = peer_results(m.proto(m.Mul(y, m.Sigmoid(y))), m.feeds).values()
    options = {"groups": 2, "activation": 1, "channels_last": channels_last, **MICROSOFT}
    fused = m.GroupNorm(x, scale, shift, **options)
    onnx.save(m.proto(fused), tmp_path / "model.onnx")
    assert_same(results(tmp_path / "model.onnx", m.feeds, tmp_path), {fused: want})
