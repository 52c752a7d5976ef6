"""Attention and the com.microsoft operators, against ONNX Runtime."""

import numpy as np
import pytest
from onnx_models import TARGETS, Cases, assert_agrees_with_onnx_runtime, ints

case = Cases()
MICROSOFT = {"domain": "com.microsoft"}


@case(23)
def grouped_attention_with_a_cache(m):
    fresh = [m.floats(2, 3, width, sizes=["n", "s", width]) for width in (32, 16, 16)]
    past = [m.floats(2, 2, 5, 8, sizes=["n", 2, "past", 8]) for _ in range(2)]
    heads = {"q_num_heads": 4, "kv_num_heads": 2}
    yield from m.Attention(*fresh, "", *past, is_causal=1, results=3, **heads)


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


@case(21)
def attention_with_projections(m):
    operands = m.floats(2, 3, 8), m.weights(8, 24) / 3, m.weights(24)
    options = {"num_heads": 2, **MICROSOFT}
    for mask in ([3, 1], [3, 2, 1, 0], [[1, 0, 1], [1, 1, 0]], np.ones((2, 1, 1)) * np.tri(3)):
        yield m.Attention(*operands, m.feed(np.int32(mask)), **options)
    yield m.Attention(
        *operands, "", "", m.floats(1, 2, 3, 3), qkv_hidden_sizes=[6, 6, 12], **options
    )
    yield from m.Attention(
        *operands, "", m.floats(2, 2, 2, 4, 4), unidirectional=1, results=2, **options
    )


@case(21)
def multi_head_attention(m):
    q, k, v = (m.floats(2, 3, 8) for _ in range(3))
    past = m.floats(2, 2, 4, 4), m.floats(2, 2, 4, 4)
    options = {"num_heads": 2, **MICROSOFT}
    mask = m.feed(np.int32([[1, 0, 1], [1, 1, 0]]))
    yield m.MultiHeadAttention(
        q, k, v, m.weights(24), mask, m.floats(2, 1, 3, 3), scale=0.3, **options
    )
    yield m.MultiHeadAttention(q, *past, **options)
    yield from m.MultiHeadAttention(
        q, k, v, "", "", "", *past, unidirectional=1, results=3, **options
    )


@case(21)
def group_query_attention(m):
    def attend(fresh, past, lengths, *more, packed=False, **options):
        batch = len(lengths)
        parts = [m.floats(batch, fresh, width) for width in ([128] if packed else [64, 32, 32])]
        parts += [""] * (3 - len(parts)) + [m.floats(batch, 2, past, 16) for _ in range(2)]
        counts = m.feed(np.int32(lengths) - 1), m.feed(np.array(max(lengths), np.int32))
        heads = {"num_heads": 4, "kv_num_heads": 2, "results": 3, **MICROSOFT}
        return m.GroupQueryAttention(*parts, *counts, *more, **heads, **options)

    tables = m.weights(2, 12, 8)
    yield from attend(4, 0, [4, 4], *tables, do_rotary=1)
    yield from attend(1, 5, [6, 6], *tables, do_rotary=1, rotary_interleaved=1, packed=True)
    yield from attend(3, 4, [7], local_window_size=2, softcap=1.5)
    yield attend(1, 9, [6, 3])[0]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("build", "opset"), case)
def test_agrees_with_onnx_runtime(build, opset, target, tmp_path):
    assert_agrees_with_onnx_runtime(build, opset, target, tmp_path)
