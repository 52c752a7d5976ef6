"""Control flow, recurrent layers and sizes that depend on data, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, helper
from onnx_models import TARGETS, Cases, assert_agrees_with_onnx_runtime, floats, ints

case = Cases()
TRIP, FLAG, VECTOR, MATRIX = np.array(0), np.array(True), floats(0), floats([0])


@case(21)
def branches(m):
    x, weights = m.floats(3, 4, sizes=["n", 4]), m.name_of(m.weights(4, 5))
    for condition in (m.feed(FLAG), m.feed(np.array(False)), FLAG):
        yield from m.If(
            condition,
            results=2,
            then_branch=m.subgraph(lambda b: [b.MatMul(x, weights), b.Relu(x)]),
            else_branch=m.subgraph(lambda b: [b.Concat(x, x, axis=0), x]),
        )


@case(21)
def loops(m):
    x, weights = m.floats(2, 4, sizes=["n", 4]), m.name_of(m.weights(4, 4))

    def step(b, trip, _, state, grown):
        state = b.Tanh(b.MatMul(state, weights))
        return [b.Less(trip, np.array(2)), state, b.Concat(grown, state, axis=0), b.Add(state, x)]

    body = m.subgraph(step, TRIP, FLAG, MATRIX, MATRIX)
    yield from m.Loop(m.feed(np.array(2)), FLAG, x, x, body=body, results=3)
    yield from m.Loop("", m.feed(FLAG), x, x, body=body, results=3)
    doubling = m.subgraph(lambda b, _, on, v: [on, b.Add(v, v), v], TRIP, FLAG, VECTOR)
    yield from m.Loop(np.array(3), FLAG, floats(1, 2), body=doubling, results=2)


@case(21)
def loops_as_tensorflow_writes_them(m):
    """They count for themselves, carry their weights, and write rows into a tensor."""
    x, zero = m.floats(6, 2, 4, sizes=["t", "n", 4]), np.array(0, np.int32)
    length = m.Cast(m.Gather(m.Shape(x), np.array(0)), to=TensorProto.INT32)

    def step(b, _trip, _on, time, limit, weights, state, rows):
        product = b.MatMul(b.Gather(x, time), weights)
        state = b.Tanh(b.Add(product, b.MatMul(state, weights)))
        place = b.Reshape(b.Cast(time, to=TensorProto.INT64), ints(1, 1))
        rows = b.ScatterND(rows, place, b.Unsqueeze(state, ints(0)))
        time = b.Add(time, np.array(1, np.int32))
        return [b.Less(time, limit), time, limit, weights, state, rows]

    body = m.subgraph(step, TRIP, FLAG, zero, zero, MATRIX, MATRIX, floats([[0]]))
    carried = zero, length, m.weights(4, 4), m.Gather(x, np.array(0)), m.Neg(x)
    for starts in (FLAG, np.array(False)):
        yield from m.Loop("", m.feed(starts), *carried, body=body, results=5)


@case(21)
def weights_carried_through_nested_bodies(m):
    def inner(c, _trip, on, state, weights):
        return [on, c.Tanh(c.MatMul(state, weights)), weights]

    def outer(b, trip, on, state, weights):
        body = b.subgraph(inner, TRIP, FLAG, MATRIX, MATRIX)
        state, weights = b.Loop(trip, FLAG, state, weights, body=body, results=2)
        chosen = b.If(
            b.Less(trip, np.array(2)),
            then_branch=b.subgraph(lambda c: [c.MatMul(state, weights)]),
            else_branch=b.subgraph(lambda c: [c.Neg(state)]),
        )
        return [on, chosen, weights]

    body = m.subgraph(outer, TRIP, FLAG, MATRIX, MATRIX)
    yield from m.Loop(np.array(3), FLAG, m.floats(2, 4), m.weights(4, 4), body=body, results=2)


@case(21)
def nested_bodies(m):
    x = m.floats(3)

    def step(b, trip, on, total):
        chosen = b.If(
            b.Less(trip, np.array(2)),
            then_branch=b.subgraph(lambda c: [c.Add(total, x)]),
            else_branch=b.subgraph(lambda c: [c.Mul(total, x)]),
        )
        return [on, chosen]

    yield m.Loop(np.array(4), FLAG, x, body=m.subgraph(step, TRIP, FLAG, VECTOR))


@case(21)
def scans(m):
    body = m.subgraph(lambda b, s, p, q: [b.Add(s, b.Mul(p, q)), s], VECTOR, VECTOR, VECTOR)
    operands = m.floats(3), m.floats(5, 3, sizes=["t", 3]), m.floats(3, 5, sizes=[3, "t"])
    inputs = {"num_scan_inputs": 2, "scan_input_axes": [0, -1], "scan_input_directions": [1, 0]}
    outputs = {"scan_output_axes": [1], "scan_output_directions": [1]}
    yield from m.Scan(*operands, body=body, results=2, **inputs, **outputs)


@case(21)
def sequences(m):
    x = m.floats(5, 2)
    parts = m.SplitToSequence(x, np.array(2))
    yield from (m.SequenceAt(parts, np.array(-1)), m.SequenceLength(parts))
    yield m.ConcatFromSequence(m.SequenceErase(m.SequenceInsert(parts, x, np.array(1))), axis=0)
    rows = m.SplitToSequence(x, keepdims=0)
    yield m.SequenceAt(rows, m.feed(np.array(-2)))
    add = m.subgraph(lambda b, p, q: [b.Add(p, q)], VECTOR, VECTOR)
    add.output[0].type.CopyFrom(add.input[0].type)  # ONNX Runtime doesn't infer it.
    added = m.SequenceMap(rows, m.floats(2), body=add)
    yield m.ConcatFromSequence(added, axis=1, new_axis=1)
    kind = helper.make_sequence_type_proto(helper.make_tensor_type_proto(TensorProto.FLOAT, None))
    append = m.subgraph(
        lambda b, trip, on, items: [on, b.SequenceInsert(items, b.Gather(x, trip))],
        TRIP,
        FLAG,
        kind,
    )
    yield m.ConcatFromSequence(
        m.Loop(np.array(3), FLAG, m.SequenceEmpty(dtype=1), body=append), axis=0
    )


@case(21)
def functions(m):
    leaky = helper.make_node("LeakyRelu", ["x"], ["y"])
    leaky.attribute.append(AttributeProto(name="alpha", ref_attr_name="slope", type="FLOAT"))
    opsets = [helper.make_opsetid("", m.opset)]
    default = [helper.make_attribute("slope", 0.25)]
    m.functions.append(
        helper.make_function("own", "Leak", ["x"], ["y"], [leaky], opsets, [], default)
    )
    x = m.floats(6)
    yield from (m.Leak(x, domain="own"), m.Leak(x, domain="own", slope=3.0))


def recurrent_operands(m, gates, directions):
    x = m.floats(5, 3, 4, sizes=["time", "batch", 4])
    shapes = [(gates * 6, 4), (gates * 6, 6), (gates * 12,)]
    weights = [m.weights(directions, *shape) / 2 for shape in shapes]
    return x, *weights, m.feed(np.int32([5, 2, 3])), m.floats(directions, 3, 6)


@case(21)
def lstms(m):
    operands = *recurrent_operands(m, 4, 2), m.floats(2, 3, 6), m.weights(2, 18)
    yield from m.LSTM(*operands, hidden_size=6, direction="bidirectional", clip=0.8, results=3)
    yield from m.LSTM(*recurrent_operands(m, 4, 1)[:3], hidden_size=6, input_forget=1, results=3)


@case(21)
def grus_and_rnns(m):
    x, *weights, _, state = recurrent_operands(m, 3, 2)
    one_is_empty = m.feed(np.int32([4, 0, 1]))
    yield from m.GRU(
        x, *weights, one_is_empty, state, hidden_size=6, direction="bidirectional", results=2
    )
    for after, direction in enumerate(["forward", "reverse"]):
        options = {"hidden_size": 6, "direction": direction, "results": 2}
        yield from m.GRU(*recurrent_operands(m, 3, 1), linear_before_reset=after, **options)
    yield from m.RNN(
        *recurrent_operands(m, 1, 2),
        hidden_size=6,
        direction="bidirectional",
        activations=["LeakyRelu", "HardSigmoid"],
        activation_alpha=[0.1, 0.3],
        activation_beta=[0.4, 0.4],
        results=2,
    )


@case(21)
def run_time_sizes(m):
    x = m.floats(4, 6, sizes=["n", 6])
    yield m.Reshape(x, m.Concat(m.feed(ints(0, -1)), ints(2), axis=0))
    yield m.Slice(x, m.feed(ints(-3)), m.feed(ints(np.iinfo(np.int64).max)), ints(1))
    yield m.Slice(x, m.feed(ints(9, 3)), m.feed(ints(-9, 2)), ints(0, 1), m.feed(ints(-2, 1)))
    yield m.Range(m.feed(np.array(7)), m.feed(np.array(-2)), m.feed(np.array(-3)))
    yield from m.TopK(x, m.feed(ints(2)), axis=0, largest=0, results=2)


@case(21)
def selections(m):
    x = m.Round(m.floats(9, 2, sizes=["n", 2]))
    yield from (
        m.NonZero(x),
        m.NonZero(m.Sub(x, x)),
        m.Compress(x, m.Cast(m.Round(m.floats(7)), to=9)),
    )
    yield from m.Unique(x, results=4, sorted=0)
    yield from m.Unique(m.Abs(x), results=4, axis=0)
    boxes, scores = m.floats(2, 40, 4), m.floats(2, 3, 40)
    yield m.NonMaxSuppression(boxes, scores, ints(6), floats(0.2), floats(0.1))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("build", "opset"), case)
def test_agrees_with_onnx_runtime(build, opset, target, tmp_path):
    assert_agrees_with_onnx_runtime(build, opset, target, tmp_path)
