"""Steps with branches, loops and sequences."""

import numpy as np
from onnx import TensorProto, helper

from tests.random_onnx import steps_layers, steps_movement, steps_pointwise
from tests.random_onnx.builder import ints, step
from tests.random_onnx.oracle import tensor_type
from tests.random_onnx.sizes import any_size, formula, numbers, size_of, vector
from tests.random_onnx.values import need

# A body is drawn on its first trip's values. These steps ask nothing more of later ones.
_BODY_STEPS = [steps_pointwise.unary, steps_pointwise.binary, steps_layers.softmax]


def _port(value, shape=None):
    if isinstance(next(iter(value.arrays.values())), list):
        return helper.make_tensor_sequence_value_info(value.name, TensorProto.FLOAT, None)
    return helper.make_tensor_value_info(value.name, tensor_type(value.dtype), shape)


def _subgraph(inner, ports, results):
    made = {name for node in inner.nodes for name in node.output}
    results = [value if value.name in made else inner.Identity(value) for value in results]
    name = f"graph{next(inner.numbers)}"
    return helper.make_graph(inner.nodes, name, ports, [_port(value) for value in results])


def _condition(b, x):
    match b.between(0, 4):
        case 0:
            return b.feed([np.array(b.chance(0.5)) for _ in b.runs])
        case 1 | 2:
            source = b.pick("f", lambda y: y.exact and all(a.size for a in b.arrays(y)))
            return b.Greater(b.Gather(b.Reshape(source, ints(-1)), b.choose(0, -1)), 0.0)
    axis = b.axis(x)
    limit = any_size(b) if b.chance(0.2) else int(b.choose(*b.size(x, axis)))
    return b.node(b.choose("Equal", "Greater", "Less"), size_of(b, x, axis), limit)[0]


def _if(b, condition, build_then, build_else):
    """Each branch is drawn for the runs that take it, and may make no sense in the others."""
    branches, shaken, exact = {}, {}, True
    for name, build, taken in [("then", build_then, True), ("else", build_else, False)]:
        runs = [run for run in b.runs if condition.arrays[run].item() == taken]
        inner = b.scope(runs)
        result = build(inner)
        need(result.dtype == np.float32)
        exact &= result.exact
        shaken |= {run: result.shaken[run] for run in runs}
        branches[f"{name}_branch"] = _subgraph(inner, [], [result])
    chosen = b.If(condition, exact=exact, **branches)
    chosen.shaken = shaken
    return chosen


@step(3)
def branch(b, x):
    keeps_rank = b.chance(0.75)

    def build(inner):
        y = x
        for _ in range(inner.between(0, 2)):
            y = inner.grow(y)
        need(not keeps_rank or inner.rank(y) == inner.rank(x))
        return y

    return _if(b, _condition(b, x), build, build)


@step(0.5)
def squeeze_if_one(b, x):
    """PyTorch's `squeeze(axis)` of a dynamic size."""
    axis = b.axis(x)
    is_one = b.Equal(b.Gather(b.Shape(x), ints(axis)), ints(1))
    if (b.size(x, axis) == 1).any():
        return _if(b, is_one, lambda inner: inner.with_axes("Squeeze", x, [axis]), lambda _: x)
    # No run takes the branch, so it can't be drawn on values.
    need(np.ptp(b.size(x, axis)))
    inner, name = b.scope(), f"v{next(b.numbers)}"
    if b.opset < 13:
        node = helper.make_node("Squeeze", [x.name], [name], axes=[axis])
    else:
        node = helper.make_node("Squeeze", [x.name, inner.constant(ints(axis)).name], [name])
    result = helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
    unreached = helper.make_graph([*inner.nodes, node], name, [], [result])
    b.operators.append("Squeeze")
    kept = _subgraph(b.scope(), [], [x])
    return b.If(is_one, exact=x.exact, then_branch=unreached, else_branch=kept)


def _loop(b, trips, carried, build, stops_early=False):
    """`build` takes a builder, the trip's number and the carried values, and gives the results."""
    inner = b.scope()
    trip = inner.value("trip", dict.fromkeys(b.runs, np.array(0)))
    going = inner.value("going", dict.fromkeys(b.runs, np.array(True)))
    # Floats may be exact on the first trip alone.
    states = [inner.value("state", x.arrays, x.shaken, x.dtype.kind != "f") for x in carried]
    results = build(inner, trip, *states)
    goes_on = inner.Less(trip, any_size(inner)) if stops_early else going
    ports = [_port(trip, []), _port(going, []), *map(_port, states)]
    body = _subgraph(inner, ports, [goes_on, *results])
    return b.node("Loop", trips, True, *carried, results=len(results), exact=False, body=body)


def _trips(b, least):
    trips = any_size(b) if b.chance(0.7) else b.between(1, 4)
    need((least <= numbers(b, trips)) & (numbers(b, trips) <= 12))
    return trips


def _walked_axis(b, x):
    axis = b.axis(x)
    need((b.size(x, axis) > 0) & (b.size(x, axis) <= 12))
    return axis


@step(1)
def repeat(b, x):
    # With no trips, the shape of stacked results is whatever the file happens to declare.
    stacks = b.chance(0.4)

    def body(inner, trip, state):
        y = inner.Tanh(inner.grow(state, _BODY_STEPS))
        need([p.shape == q.shape for p, q in zip(inner.arrays(y), inner.arrays(x), strict=True)])
        stacked = [inner.Add(y, inner.Cast(trip, to=TensorProto.FLOAT))] if stacks else []
        return [y, *stacked]

    stops_early = b.chance(0.4)
    trips = b.choose(None, 5) if stops_early else _trips(b, int(stacks))
    return _loop(b, trips, [x], body, stops_early)


@step(1)
def recur(b, x):
    """A recurrent cell, along one axis."""
    axis = _walked_axis(b, x)

    def body(inner, trip, state):
        if inner.chance(0.5) and inner.rank(state) > 0:
            width = inner.size(state, -1)
            state = inner.MatMul(state, inner.weights([width, width], 0.5 / max(*width, 1)))
        y = inner.Tanh(inner.Add(state, inner.Gather(x, trip, axis=axis)))
        return [y, inner.Neg(y)]

    return _loop(b, size_of(b, x, axis), [b.Gather(x, 0, axis=axis)], body)[::-1]


@step(0.5)
def lengthen(b, x):
    """A loop whose carried value grows."""
    axis = _walked_axis(b, x)

    def body(inner, trip, state):
        last = inner.Slice(state, ints(-1), ints(steps_movement.END), ints(axis))
        return [inner.Concat(state, inner.Tanh(last), axis=axis)]

    return _loop(b, _trips(b, 0), [x], body)


def _lengths(b, sequence):
    return np.array([len(tensors) for tensors in b.arrays(sequence)])


def _tensor_from(b, sequence, axis):
    """Edits a sequence whose tensors join along `axis`, and makes a tensor of it."""
    for _ in range(b.choose(0, 0, 1, 2)):
        least = _lengths(b, sequence).min()
        need(least > 0)
        position = [b.between(-least, least - 1)] if b.chance(0.5) else []
        if least > 1 and b.chance(0.5):
            sequence = b.SequenceErase(sequence, *position)
        else:
            item = b.Neg(b.SequenceAt(sequence, b.choose(0, -1)))
            sequence = b.SequenceInsert(sequence, item, *position)
    need(_lengths(b, sequence) > 0)
    shapes = [{tensor.shape for tensor in tensors} for tensors in b.arrays(sequence)]
    if b.chance(0.25):
        middle = b.Div(b.SequenceLength(sequence), 2) if b.chance(0.5) else b.choose(0, -1)
        result = b.SequenceAt(sequence, middle)
    else:
        stacks = axis is None or (all(len(each) == 1 for each in shapes) and b.chance(0.4))
        result = b.ConcatFromSequence(sequence, axis=axis or 0, new_axis=int(stacks))
    return [result, b.SequenceLength(sequence)] if b.chance(0.2) else result


@step(1)
def append(b, x):
    """A loop that fills a list with slices, or with ever longer prefixes."""
    axis = _walked_axis(b, x)
    is_ragged = b.chance(0.3)

    def body(inner, trip, sequence):
        start, end = 0 if is_ragged else trip, inner.Add(trip, 1)
        item = inner.Slice(x, vector(inner, start), vector(inner, end), ints(axis))
        return [inner.SequenceInsert(sequence, inner.grow(item, [steps_pointwise.unary]))]

    first = b.SequenceEmpty() if b.chance(0.7) else b.SequenceConstruct(x)
    [sequence] = _loop(b, size_of(b, x, axis), [first], body)
    return _tensor_from(b, sequence, axis)


@step(1.5)
def through_sequence(b, x):
    axis = b.axis(x)
    match b.between(0, 3):
        case 0:
            return _tensor_from(b, b.SplitToSequence(x, axis=axis, keepdims=0), None)
        case 1:
            sequence = b.SplitToSequence(x, *b.choose([], [2], [3]), axis=axis)
        case 2:
            whole = size_of(b, x, axis)
            first = formula(b, whole)
            sequence = b.SplitToSequence(x, vector(b, first, b.Sub(whole, first)), axis=axis)
        case _:
            sequence = b.SequenceConstruct(x, b.Relu(x))
    return _tensor_from(b, sequence, axis)


@step(0.5)
def repeat_interleave(b, x):
    """As PyTorch exports it, with a count for each slice."""
    axis = _walked_axis(b, x) % b.rank(x)
    counts = b.feed([b.noise.integers(0, 4, size) for size in b.size(x, axis)])
    ones = b.Expand(ints(1), b.Shape(counts))
    slices = b.SplitToSequence(x, ones, axis=axis)

    def body(inner, trip, sequence):
        wanted = [1] * inner.rank(x)
        wanted[axis] = inner.Gather(counts, trip)
        item = inner.Expand(inner.SequenceAt(slices, trip), vector(inner, *wanted))
        return [inner.SequenceInsert(sequence, item)]

    [sequence] = _loop(b, b.SequenceLength(slices), [b.SequenceEmpty()], body)
    return b.ConcatFromSequence(sequence, axis=axis)
