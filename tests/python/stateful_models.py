"""Small models that feed outputs back, each with a way to make the feeds for its next step."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper
from onnx_models import Model, ints, peer_results

HEADS, WIDTH = 2, 16
MS = "com.microsoft"


@dataclass
class Stateful:
    proto: onnx.ModelProto
    pairs: dict[str, str]
    first: Callable  # The states' shapes, for a batch.
    feeds: Callable  # From a generator, the batch, the past's length and the step's.
    grows: bool = True
    dtype: type = np.float32


class ByHand:
    """ONNX Runtime, with each run's outputs fed to the next."""

    def __init__(self, model, batch):
        self.model = model
        self.state = {name: np.zeros(model.first(batch), model.dtype) for name in model.pairs}

    def run(self, feeds):
        outputs = peer_results(self.model.proto, feeds | self.state)
        results = {name: outputs.pop(output) for name, output in self.model.pairs.items()}
        self.state = self.state | {name: array for name, array in results.items() if array.size}
        return outputs


def _port(m, dtype, *sizes):
    return m.feed(np.zeros([size if isinstance(size, int) else 1 for size in sizes], dtype), sizes)


def _normal(random, *shape, dtype=np.float32):
    return random.standard_normal(shape).astype(dtype)


def _rows(dtype=np.float32):
    """x0 has a row for each head and position."""
    return lambda random, batch, _, count: {
        "x0": _normal(random, batch, HEADS, count, WIDTH, dtype=dtype)
    }


def _attend(m, queries, keys, values):
    scores = m.MatMul(queries, m.Transpose(keys, perm=[0, 1, 3, 2]))
    return m.MatMul(m.Softmax(scores), values)


def _caches(m, dtype=np.float32, length="past"):
    x = _port(m, dtype, "batch", HEADS, "sequence", WIDTH)
    return x, *(_port(m, dtype, "batch", HEADS, length, WIDTH) for _ in "kv")


def _empty(batch):
    return batch, HEADS, 0, WIDTH


def concat(dtype=np.float32):
    m = Model()
    x, past_keys, past_values = _caches(m, dtype)
    keys = m.Concat(past_keys, m.Sin(x), axis=2)
    values = m.Concat(past_values, m.Neg(x), axis=2)
    proto = m.proto(_attend(m, x, keys, values), keys, values)
    return Stateful(
        proto, {past_keys: keys, past_values: values}, _empty, _rows(dtype), dtype=dtype
    )


def concat_in_fp16():
    return concat(np.float16)


def cast_at_the_ports():
    m = Model()
    x, past, _ = _caches(m)
    m.inputs.pop()
    narrow = [m.Cast(rows, to=onnx.TensorProto.FLOAT16) for rows in (past, x)]
    present = m.Cast(m.Concat(*narrow, axis=2), to=onnx.TensorProto.FLOAT)
    return Stateful(
        m.proto(_attend(m, x, present, present), present), {past: present}, _empty, _rows()
    )


def stacked():
    """As older exports of GPT-2: one tensor has keys and values, and the keys are turned."""
    m = Model()
    x = _port(m, np.float32, "batch", HEADS, "sequence", WIDTH)
    past = _port(m, np.float32, 2, "batch", HEADS, "past", WIDTH)

    def turned(tensor):
        return m.Transpose(tensor, perm=[0, 1, 3, 2])

    keys = m.Concat(turned(m.Gather(past, np.array(0))), turned(m.Sin(x)), axis=3)
    values = m.Concat(m.Gather(past, np.array(1)), m.Neg(x), axis=2)
    present = m.Concat(m.Unsqueeze(turned(keys), ints(0)), m.Unsqueeze(values, ints(0)), axis=0)
    proto = m.proto(m.MatMul(m.Softmax(m.MatMul(x, keys)), values), present)
    return Stateful(proto, {past: present}, lambda batch: (2, *_empty(batch)), _rows())


def time_first():
    """The batch comes after the axis that grows."""
    m = Model()
    x = _port(m, np.float32, "sequence", "batch", WIDTH)
    past = _port(m, np.float32, "past", "batch", WIDTH)
    present = m.Concat(past, x, axis=0)
    proto = m.proto(m.ReduceSum(m.Mul(present, present), ints(0)), present)

    def feeds(random, batch, _, count):
        return {x: _normal(random, count, batch, WIDTH)}

    return Stateful(proto, {past: present}, lambda batch: (0, batch, WIDTH), feeds)


def attention():
    m = Model(23)
    x, past_keys, past_values = _caches(m)
    y, keys, values = m.Attention(x, m.Sin(x), m.Neg(x), "", past_keys, past_values, results=3)
    return Stateful(
        m.proto(y, keys, values), {past_keys: keys, past_values: values}, _empty, _rows()
    )


def _flat(m, heads):
    x = _port(m, np.float32, "batch", "sequence", heads * WIDTH)
    return x, *(_port(m, np.float32, "batch", HEADS, "past", WIDTH) for _ in "kv")


def multi_head():
    m = Model()
    x, *past = _flat(m, HEADS)
    results = m.MultiHeadAttention(
        x, m.Sin(x), m.Neg(x), "", "", "", *past, num_heads=HEADS, domain=MS, results=3
    )
    y, keys, values = map(m.typed, results)

    def feeds(random, batch, _, count):
        return {x: _normal(random, batch, count, HEADS * WIDTH)}

    return Stateful(
        m.proto(y, keys, values), dict(zip(past, [keys, values], strict=True)), _empty, feeds
    )


def group_query():
    """Its total length is an input's value, so only the run tells how long the cache becomes."""
    m = Model()
    x, *past = _flat(m, 5 * HEADS)
    lengths, total = _port(m, np.int32, "batch"), m.feed(np.array(1, np.int32))
    heads = {"num_heads": 3 * HEADS, "kv_num_heads": HEADS}
    results = m.GroupQueryAttention(x, "", "", *past, lengths, total, **heads, domain=MS, results=3)
    y, keys, values = map(m.typed, results)

    def feeds(random, batch, past, count):
        return {
            x: _normal(random, batch, count, 5 * HEADS * WIDTH),
            lengths: np.full(batch, past + count - 1, np.int32),
            total: np.array(past + count, np.int32),
        }

    return Stateful(
        m.proto(y, keys, values), dict(zip(past, [keys, values], strict=True)), _empty, feeds
    )


def tensor_scatter(capacity=64):
    m = Model(24)
    x, past_keys, past_values = _caches(m, length=capacity)
    starts = _port(m, np.int64, "batch")
    keys = m.TensorScatter(past_keys, m.Sin(x), starts)
    values = m.TensorScatter(past_values, m.Neg(x), starts)

    def feeds(random, batch, past, count):
        return _rows()(random, batch, past, count) | {starts: np.full(batch, past)}

    proto = m.proto(_attend(m, x, keys, values), keys, values)
    pairs = {past_keys: keys, past_values: values}
    return Stateful(proto, pairs, lambda batch: (batch, HEADS, capacity, WIDTH), feeds, grows=False)


def lstm():
    m = Model()
    x = _port(m, np.float32, "sequence", "batch", 4)
    first = [_port(m, np.float32, 1, "batch", 8) for _ in "hc"]
    weights = m.weights(1, 32, 4), m.weights(1, 32, 8)
    y, *last = m.LSTM(x, *weights, "", "", *first, hidden_size=8, results=3)

    def feeds(random, batch, _, count):
        return {x: _normal(random, count, batch, 4)}

    pairs = dict(zip(first, last, strict=True))
    return Stateful(m.proto(y, *last), pairs, lambda batch: (1, batch, 8), feeds, grows=False)


def sliding():
    """It keeps only its last five rows."""
    m = Model()
    x, past, _ = _caches(m)
    m.inputs.pop()
    rows = m.Concat(past, x, axis=2)
    present = m.Slice(rows, ints(-5), ints(1 << 40), ints(2))
    return Stateful(
        m.proto(_attend(m, x, rows, rows), present), {past: present}, _empty, _rows(), False
    )


def merged(returns_dummy):
    """One branch fills both caches. The other adds to the first, and only reads the second."""
    m = Model()
    x, own, heard = _caches(m)
    m.inputs[2].type.tensor_type.shape.dim[2].dim_param = "heard"
    audio = _port(m, np.float32, "batch", HEADS, "frames", WIDTH)
    is_later = m.feed(np.array([True]))

    def step(b, rows, context):
        return _attend(b, _attend(b, x, rows, rows), context, context)

    def first(b):
        rows, context = b.Sin(x), b.Cos(audio)
        return [step(b, rows, context), rows, context]

    def later(b):
        rows = b.Concat(own, b.Sin(x), axis=2)
        dummy = helper.make_tensor("dummy", onnx.TensorProto.FLOAT, [0, HEADS, 1, WIDTH], [])
        return [step(b, rows, heard), rows, b.Constant(value=dummy) if returns_dummy else heard]

    y, *present = m.If(
        is_later, then_branch=m.subgraph(later), else_branch=m.subgraph(first), results=3
    )

    def feeds(random, batch, past, count):
        frames = _normal(random, batch, HEADS, 7, WIDTH)
        return _rows()(random, batch, past, count) | {audio: frames, is_later: np.array([past > 0])}

    return Stateful(
        m.proto(y, *present), dict(zip([own, heard], present, strict=True)), _empty, feeds
    )


def merged_with_dummy():
    return merged(returns_dummy=True)


def merged_handing_on():
    return merged(returns_dummy=False)


def failing_late(model):
    """Adds a gather that waits for the model's result, and fails for the `index` 2."""
    graph = model.proto.graph
    graph.input.append(helper.make_tensor_value_info("index", onnx.TensorProto.INT64, [1]))
    graph.node.extend(
        [
            helper.make_node("ReduceMax", [graph.output[0].name], ["most"], keepdims=0),
            helper.make_node("Constant", [], ["pair"], value_floats=[1.0, 2.0]),
            helper.make_node("Cast", ["most"], ["wide"], to=onnx.TensorProto.FLOAT),
            helper.make_node("Mul", ["pair", "wide"], ["both"]),
            helper.make_node("Gather", ["both", "index"], ["picked"]),
        ]
    )
    graph.output.append(onnx.ValueInfoProto(name="picked"))
    return model


GROWING = [concat, concat_in_fp16, stacked, time_first, attention, multi_head, group_query]
GROWING += [cast_at_the_ports, merged_with_dummy, merged_handing_on]
ALL = [*GROWING, tensor_scatter, lstm, sliding]
