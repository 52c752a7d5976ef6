"""The arithmetic on sizes that exporters write."""

import numpy as np
from onnx import TensorProto

from tests.random_onnx.builder import ints
from tests.random_onnx.values import Value


def size_of(b, x, axis):
    """The size of an axis, as a scalar."""
    b.size(x, axis)
    if b.chance(0.8):
        return b.Gather(b.Shape(x), axis, axis=0)
    if b.opset >= 15:
        part = b.Shape(x, start=axis, **({} if axis == -1 else {"end": axis + 1}))
    else:
        part = b.Slice(b.Shape(x), ints(axis), ints(axis + 1 or 2**63 - 1))
    return b.with_axes("Squeeze", part, b.choose([0], None))


def formula(b, size):
    """A small function of a scalar."""
    match b.between(0, 8):
        case 0:
            return b.Div(size, b.choose(2, 3))
        case 1:
            return b.Div(b.Add(size, 1), 2)
        case 2:
            return b.Sub(size, b.choose(1, 2))
        case 3:
            return b.Add(size, b.choose(1, 2))
        case 4:
            return b.Mod(size, b.choose(2, 3))
        case 5:
            return b.node(b.choose("Min", "Max"), size, b.between(1, 4))[0]
        case 6:
            scaled = b.Mul(b.Cast(size, to=TensorProto.FLOAT), b.choose(0.5, 0.75, 1.5))
            return b.Cast(b.node(b.choose("Floor", "Ceil"), scaled)[0], to=TensorProto.INT64)
    return size


def any_size(b):
    """A scalar that follows from some value's size, or now and then is an input."""
    if b.chance(0.1):
        return b.feed([np.array(b.between(1, 4)) for _ in b.runs])
    other = b.pick("fib")
    return formula(b, size_of(b, other, b.axis(other)))


def vector(b, *parts):
    """Numbers and scalars, joined."""
    if not any(isinstance(part, Value) for part in parts):
        return ints(*parts)
    pieces = [
        b.with_axes("Unsqueeze", part, [0]) if isinstance(part, Value) else ints(part)
        for part in parts
    ]
    return b.Concat(*pieces, axis=0) if len(pieces) > 1 else pieces[0]


def numbers(b, scalar):
    """What a scalar, or a number, is in each run."""
    return np.array(b.arrays(scalar) if isinstance(scalar, Value) else [scalar] * len(b.runs))
