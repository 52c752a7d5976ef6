"""Softmax attention in all its operators, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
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
LOWEST = np.finfo(np.float32).min


def heads(m, queries=3, keys=6):
    return m.floats(2, 4, queries, 8), m.floats(2, 2, keys, 8), m.floats(2, 2, keys, 5)


@case(23)
def grouped_attention_with_a_cache(m):
    fresh = [m.floats(2, 3, width, sizes=["n", "s", width]) for width in (32, 16, 16)]
    past = [m.floats(2, 2, 5, 8, sizes=["n", 2, "past", 8]) for _ in range(2)]
    counts = {"q_num_heads": 4, "kv_num_heads": 2}
    yield from m.Attention(*fresh, "", *past, is_causal=1, results=3, **counts)


@case(25)
def lengths_move_the_diagonal_and_the_window(m):
    operands = *heads(m), "", "", "", m.feed(ints(5, 2))
    yield m.Attention(*operands, is_causal=1)
    yield m.Attention(*operands, left_window_size=1, right_window_size=1)
    yield m.Attention(*heads(m), is_causal=1, left_window_size=1)


@case(23)
def the_cap_comes_before_the_bias(m):
    operands = *heads(m), m.floats(4, 3, 6)
    for mode in range(4):
        yield from m.Attention(*operands, softcap=0.7, qk_matmul_output_mode=mode, results=4)[::3]


@case(23)
def only_a_fully_masked_row_hides_a_nan(m):
    queries = m.weights(2, 4, 3, 8)
    queries[0, :, :2, 5] = np.nan
    operands = m.feed(queries), *heads(m)[1:]
    seen = np.tri(3, 6, -1, dtype=bool)
    yield m.Attention(*operands)
    yield m.Attention(*operands, is_causal=1)
    yield m.Attention(*operands, m.feed(seen))
    for fill in np.float32([-np.inf, LOWEST]):
        yield m.Attention(*operands, m.feed(np.where(seen, np.float32(0), fill)))
    yield m.Attention(*operands, m.feed(seen), qk_matmul_output_mode=3, results=4)[3]


@case(21)
def attention_with_projections(m):
    operands = m.floats(2, 3, 8), m.weights(8, 24) / 3, m.weights(24)
    options = {"num_heads": 2, **MICROSOFT}
    bounds = [3, 1], [3, 2, 1, 0], [2, 1, 0, 3, 6, 0, 3, 6]
    for mask in (*bounds, [[1, 0, 1], [1, 1, 0]], np.ones((2, 1, 1)) * np.tri(3)):
        yield m.Attention(*operands, m.feed(np.int32(mask)), **options)
    yield m.Attention(*operands, m.feed(np.int32([3, 2, 1, 0]), ["bounds"]), **options)
    yield m.Attention(
        *operands, "", "", m.floats(1, 2, 3, 3), qkv_hidden_sizes=[6, 6, 12], **options
    )
    yield from m.Attention(
        *operands, "", m.floats(2, 2, 2, 4, 4), unidirectional=1, results=2, **options
    )
    left_padding = m.feed(np.int32([[0, 0, 1], [0, 1, 1]]))
    for penalty in -3.0, float(LOWEST):
        yield m.Attention(
            *operands, left_padding, unidirectional=1, mask_filter_value=penalty, **options
        )


@case(21)
def quantised_attention(m):
    x = m.feed(m.random.integers(256, size=(2, 3, 8), dtype=np.uint8))
    weights = m.random.integers(-60, 60, size=(8, 24), dtype=np.int8)
    start = x, weights, m.weights(24), np.float32(0.01)
    options = {"num_heads": 2, **MICROSOFT}
    mask = m.feed(np.int32([3, 2]))
    yield m.QAttention(*start, np.float32(0.01), mask, np.uint8(120), np.int8(3), **options)
    columns = m.weights(24) / 100, "", np.uint8(120), weights[0] // 8, m.floats(2, 2, 2, 4, 4)
    yield from m.QAttention(*start, *columns, unidirectional=1, results=2, **options)


@case(21)
def multi_head_attention(m):
    q, k, v = (m.floats(2, 3, 8) for _ in range(3))
    past = m.floats(2, 2, 4, 4), m.floats(2, 2, 4, 4)
    options = {"num_heads": 2, **MICROSOFT}
    masks = m.feed(np.int32([[1, 0, 1], [1, 1, 0]])), m.floats(2, 1, 3, 3)
    y, _, _, scores = m.MultiHeadAttention(
        q, k, v, m.weights(24), *masks, scale=0.3, unidirectional=1, results=4, **options
    )
    yield from (y, m.typed(scores))
    yield m.MultiHeadAttention(q, *past, m.weights(24), **options)
    yield from m.MultiHeadAttention(
        q, k, v, "", "", "", *past, unidirectional=1, results=3, **options
    )
    yield m.MultiHeadAttention(m.feed(np.full((2, 1, 8), np.nan, np.float32)), k, v, **options)


@case(21)
def the_last_causal_query_sees_every_key(m):
    k, v = (m.floats(2, 4, 8, sizes=[2, "keys", 8]) for _ in range(2))
    for queries in 1, 2, 6:
        q = m.floats(2, queries, 8, sizes=[2, f"queries{queries}", 8])
        yield m.MultiHeadAttention(q, k, v, unidirectional=1, num_heads=2, **MICROSOFT)


@case(21)
def shared_buffers_and_beams(m):
    fresh = [m.floats(4, 1, 8) for _ in range(3)]
    past = m.floats(4, 2, 6, 4), m.floats(4, 2, 6, 4), m.feed(np.int32([3]))
    sources = m.feed(m.random.integers(2, size=(2, 2, 6), dtype=np.int32))
    masks = m.feed(np.int32([[1, 0, 1, 1], [0, 1, 1, 1]] * 2)), m.floats(1, 2, 1, 4)
    bias, options = m.weights(24), {"num_heads": 2, **MICROSOFT}
    yield from m.MultiHeadAttention(*fresh, bias, "", "", *past, sources, results=3, **options)
    shared = {"past_present_share_buffer": 1, "output_qk": 1, "results": 4, **options}
    for beams in ("", ""), (np.int32([2]), sources):
        *outputs, scores = m.DecoderMaskedMultiHeadAttention(
            *fresh, *masks, *past, *beams, bias, **shared
        )
        yield from (*outputs, m.typed(scores))
    yield m.DecoderMaskedMultiHeadAttention(fresh[0], *past[:2], **options)


@case(21)
def attention_lstm(m):
    x, memory = m.floats(4, 2, 3), m.floats(2, 5, 6)
    options = {"hidden_size": 4, "results": 3, **MICROSOFT}

    def weights(directions, *shapes):
        return [m.weights(directions, *shape) / 2 for shape in shapes]

    scoring = (4, 7), (6, 7), (7,)
    cell = weights(1, (16, 9), (16, 4))
    yield from m.AttnLSTM(x, *cell, "", "", "", "", "", *weights(1, *scoring), memory, **options)
    cell = *weights(2, (16, 5), (16, 4), (32,)), m.feed(np.int32([4, 2]))
    start = weights(2, (2, 4), (2, 4), (12,), *scoring)
    more = memory, m.feed(np.int32([3, 5])), *weights(2, (10, 2))
    yield from m.AttnLSTM(x, *cell, *start, *more, direction="bidirectional", clip=1.0, **options)


def group_query(m, fresh, past, lengths, more=None, packed=False, keys=None, **options):
    """`past` is a length or two caches, and `more` has the later inputs by their positions."""
    batch, keys = len(lengths), fresh if keys is None else keys
    shapes = [(fresh, 128)] if packed else [(fresh, 64), (keys, 32), (keys, 32)]
    parts = [m.floats(batch, *shape) for shape in shapes] + [""] * (3 - len(shapes))
    parts += [m.floats(batch, 2, past, 16) for _ in range(2)] if isinstance(past, int) else past
    parts += m.feed(np.int32(lengths) - 1), m.feed(np.array(max(lengths), np.int32))
    parts += [more.get(position, "") for position in range(7, max(more) + 1)] if more else []
    options = {"num_heads": 4, "kv_num_heads": 2, "results": 3, **MICROSOFT, **options}
    return m.GroupQueryAttention(*parts, **options)


def tables(m):
    return dict(zip((7, 8), m.weights(2, 12, 8) / 2, strict=True))


@case(21)
def group_query_attention(m):
    yield from group_query(m, 4, 0, [4, 4], tables(m), do_rotary=1)
    yield from group_query(m, 1, 5, [6, 6], tables(m), True, do_rotary=1, rotary_interleaved=1)
    yield from group_query(m, 3, 4, [7], local_window_size=2, softcap=1.5)
    yield from group_query(m, 1, 9, [6, 3])
    yield from group_query(m, 3, 0, [3, 2], causal=0)
    yield from group_query(m, 2, 5, [5], tables(m), keys=0, do_rotary=1)


@case(21)
def group_query_defaults_spelt_out(m):
    zeros = ["do_rotary", "rotary_interleaved", "qk_output", "sliding_window_cache"]
    defaults = dict.fromkeys([*zeros, "kv_cache_bit_width"], 0) | {"scale": 0.0, "softcap": 0.0}
    defaults |= {"causal": 1, "local_window_size": -1, "smooth_softmax": -1}
    defaults |= {"k_quant_type": "NONE", "v_quant_type": "NONE", "qk_norm_epsilon": 1e-6}
    yield from group_query(m, 3, 2, [5], **defaults)


@case(21)
def group_query_positions(m):
    for fresh, past, lengths in (3, 0, [3, 3]), (1, 0, [1, 1]), (1, 4, [5, 3]), (3, 2, [5]):
        positions = m.feed(m.random.integers(9, size=(len(lengths), fresh)))
        yield from group_query(m, fresh, past, lengths, tables(m) | {9: positions}, do_rotary=1)


@case(21)
def group_query_sinks_and_scores(m):
    yield group_query(m, 3, 0, [3, 3], smooth_softmax=1)[0]
    more = {10: m.floats(1, 4, 3, 5), 11: m.weights(4)}
    for stage in 1, 2:
        options = {"softcap": 1.5, "local_window_size": 3, "qk_output": stage, "results": 4}
        yield from group_query(m, 3, 8, [5], more, **options)


@case(21)
def group_query_quantised_caches(m):
    for bits, dtype, width in (8, np.int8, 16), (4, np.uint8, 8):
        for kind, shape in ("PER_TENSOR", 1), ("PER_CHANNEL", (1, 2, 1, 16)):
            codes = m.random.integers(256, size=(2, 1, 2, 3, width)).astype(dtype)
            scales = np.float32(m.random.uniform(2, 4, (2, *np.atleast_1d(shape))) / 2**bits)
            options = {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}
            past, more = [m.feed(part) for part in codes], {12: scales[0], 13: scales[1]}
            yield from group_query(m, 2, past, [5], more, **options)


def start(m, x, axis, length):
    """ONNX Runtime leaves the rest undefined."""
    return m.Slice(x, ints(0), ints(length), ints(axis))


@case(21)
def group_query_sliding_caches(m):
    options = {"sliding_window_cache": 1, "local_window_size": 3, "do_rotary": 1}
    for fresh, lengths, resident in (7, [7], 4), (4, [11], 5), (1, [2, 9], 2), (1, [6, 8], 3):
        more = tables(m) | {10: m.floats(1, 4, fresh, max(lengths))}
        y, *present = group_query(m, fresh, 5, lengths, more, **options)
        yield from (y, *(start(m, cache, 2, resident) for cache in present))


@case(21)
def group_query_padded_chunks(m):
    more = tables(m) | {16: m.feed(np.int32([3, 2]))}
    y, *present = group_query(m, 4, 9, [5, 6], more, do_rotary=1, local_window_size=4)
    yield from (start(m, y, 1, 2), *(start(m, cache, 2, 5) for cache in present))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("build", "opset"), case)
def test_agrees_with_onnx_runtime(build, opset, target, tmp_path):
    assert_agrees_with_onnx_runtime(build, opset, target, tmp_path)


# ONNX Runtime takes only a mask that has a column for each key.
@pytest.mark.parametrize(("opset", "rest"), [(23, None), (24, -np.inf)])
@pytest.mark.parametrize("sizes", [[3, 1], [3, "columns"]])
def test_a_mask_of_one_column_is_broadcast_and_later_padded(opset, rest, sizes, tmp_path):
    m = Model(opset)
    operands, column = heads(m), np.float32([[1], [-np.inf], [2]])
    whole = np.tile(column, 6)
    if rest:
        whole[:, 1:] = rest
    [want] = peer_results(m.proto(m.Attention(*operands, whole)), m.feeds).values()
    y = m.Attention(*operands, m.feed(column, sizes))
    onnx.save(m.proto(y), tmp_path / "model.onnx")
    assert_same(results(tmp_path / "model.onnx", m.feeds, tmp_path), {y: want})


@pytest.mark.parametrize(("fresh", "lengths"), [(50, [50, 50]), (1, [60, 35])])
def test_sparse_attention(fresh, lengths, tmp_path):
    m = Model()
    operands = [m.floats(2, fresh, width, sizes=["n", fresh, width]) for width in (64, 32, 32)]
    past = [m.floats(2, 2, 64, 16, sizes=["n", 2, 64, 16]) for _ in range(2)]
    starts = np.int32([[0, 1, 3, 5, 7], [0, 1, 2, 4, 6]])
    columns = np.int32([[0, 0, 1, 1, 2, 2, 3], [0, 1, 0, 2, 1, 3, -1]])
    counts = m.feed(np.array(max(lengths), np.int32)), m.feed(np.int32(lengths), ["n"])
    options = {"num_heads": 4, "kv_num_heads": 2, "sparse_block_size": 16, "do_rotary": 1}
    more = starts, columns, *counts, *m.weights(2, 64, 8) / 2
    outputs = m.SparseAttention(*operands, *past, *more, results=3, **options, **MICROSOFT)
    path = tmp_path / "model.onnx"
    onnx.save(m.proto(*outputs), path)
    got = results(path, m.feeds, tmp_path)

    # ONNX Runtime insists that the present caches are the past ones. It gets one item at a time,
    # as it misreads the mask for items that are shorter than the longest.
    session = onnxruntime.InferenceSession(path)
    for item, length in enumerate(lengths):
        feeds = {
            name: x[[item]] if x.ndim else np.array(length, x.dtype) for name, x in m.feeds.items()
        }
        values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(x) for name, x in feeds.items()}
        binding = session.io_binding()
        for name, value in values.items():
            binding.bind_ortvalue_input(name, value)
        binding.bind_output(outputs[0])
        for name, source in zip(outputs[1:], past, strict=True):
            binding.bind_ortvalue_output(name, values[source])
        session.run_with_iobinding(binding)
        want = dict(zip(outputs, binding.copy_outputs_to_cpu(), strict=True))
        assert_same({name: x[[item]] for name, x in got.items()}, want)
