"""Sequences whose lengths, positions and elements' sizes come at run time."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_models import TARGETS, Model, assert_same, ints, peer_results

import graphweld as gw

SEQUENCE = helper.make_sequence_type_proto(
    helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None)
)
TRIP, YES = np.array(0), np.array(True)


def rows_of(m, x):
    return m.Gather(m.Shape(x), np.array(0))


def looped(m, trips, first, step):
    body = m.subgraph(lambda b, trip, on, items: [on, step(b, trip, items)], TRIP, YES, SEQUENCE)
    return m.Loop(trips, YES, first, body=body)


def repeat_interleave(m, x, counts):
    pieces, numbers = m.SplitToSequence(x), m.SplitToSequence(counts)

    def step(b, trip, items):
        size = b.Concat(b.SequenceAt(numbers, trip), ints(1), axis=0)
        return b.SequenceInsert(items, b.Expand(b.SequenceAt(pieces, trip), size))

    yield m.ConcatFromSequence(looped(m, rows_of(m, x), m.SequenceEmpty(), step), axis=0)


def appends_to_what_is_there(m, x, counts):
    def step(b, trip, items):
        return b.SequenceInsert(b.SequenceInsert(items, b.Gather(x, trip)), b.weights(4))

    items = looped(m, rows_of(m, x), m.SequenceConstruct(m.weights(4)), step)
    yield from (m.ConcatFromSequence(items, axis=axis, new_axis=1) for axis in (0, -1))
    yield m.SequenceLength(items)


def reads_what_it_appended(m, x, counts):
    def step(b, trip, items):
        last = b.SequenceAt(items, np.array(-1))
        return b.SequenceInsert(items, b.Concat(b.Sin(last), b.Gather(x, trip), axis=0))

    items = looped(m, rows_of(m, x), m.SequenceConstruct(m.weights(2)), step)
    yield m.ConcatFromSequence(items, axis=0)


def appends_on_a_condition(m, x, counts):
    def step(b, trip, items):
        return b.If(
            b.Greater(b.Gather(counts, trip), np.array(0)),
            then_branch=b.subgraph(lambda c: [c.SequenceInsert(items, c.Gather(x, trip), TRIP)]),
            else_branch=b.subgraph(lambda c: [items]),
        )

    yield m.ConcatFromSequence(looped(m, rows_of(m, x), m.SequenceEmpty(), step), axis=0)


def ragged_parts(m, x, counts):
    wide = m.Tile(
        m.Transpose(m.Slice(x, ints(0), ints(1))), m.Concat(ints(1), m.ReduceSum(counts), axis=0)
    )
    wide = m.CumSum(wide, np.array(1))
    parts = m.SplitToSequence(wide, counts, axis=1)
    yield m.SequenceAt(parts, np.array(-1))
    yield m.ConcatFromSequence(m.SequenceInsert(parts, m.weights(4, 2), np.array(1)), axis=1)
    pairs = m.SplitToSequence(x, np.array(2))
    yield m.ConcatFromSequence(m.SequenceErase(m.SequenceInsert(pairs, x), np.array(0)), axis=0)


def as_pytorch_splits(m, x, counts):
    yield m.ConcatFromSequence(m.SplitToSequence(x, np.array(1), keepdims=0), axis=0)
    one = helper.make_tensor("one", onnx.TensorProto.INT64, [1], [1])
    numbers = m.SplitToSequence(counts, m.ConstantOfShape(m.Shape(counts), value=one))
    yield m.Expand(np.float32(3), m.SequenceAt(numbers, np.array(-1)))


def maps(m, x, counts):
    rows = m.SplitToSequence(x, keepdims=0)
    body = m.subgraph(lambda b, row, whole: [b.Mul(row, whole)], m.weights(4), m.weights(1, 4))
    body.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    yield m.ConcatFromSequence(m.SequenceMap(rows, x, body=body), axis=1)


def positions_in_a_list(m, x, counts):
    items = m.SequenceConstruct(x, m.weights(1, 4), m.weights(2, 4))
    position = m.Gather(counts, np.array(0))
    yield m.SequenceAt(items, position)
    yield m.ConcatFromSequence(m.SequenceErase(items, m.Neg(position)), axis=0)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "build",
    [
        repeat_interleave,
        appends_to_what_is_there,
        reads_what_it_appended,
        appends_on_a_condition,
        ragged_parts,
        as_pytorch_splits,
        maps,
        positions_in_a_list,
    ],
)
def test_one_program_serves_every_length(build, target):
    m = Model()
    proto = m.proto(*build(m, m.floats(1, 4, sizes=["n", 4]), m.feed(ints(1), ["n"])))
    program = gw.compile(proto, target=target)
    for counts in ints(2, 0, 3, 1, 0), ints(1), ints(0, 2, 2):
        feeds = {"x0": m.weights(len(counts), 4), "x1": counts}
        assert_same(program.run(feeds), peer_results(proto, feeds))


@pytest.mark.parametrize("operator", ["SequenceAt", "SequenceErase"])
@pytest.mark.parametrize("position", [3, -4])
def test_a_position_out_of_range_is_an_error(operator, position):
    m = Model()
    items = m.SplitToSequence(m.floats(3, 4, sizes=["n", 4]))
    result = getattr(m, operator)(items, m.feed(np.array(position)))
    program = gw.compile(m.proto(result if operator == "SequenceAt" else m.SequenceLength(result)))
    with pytest.raises(gw.Error, match=operator):
        program.run(m.feeds)
