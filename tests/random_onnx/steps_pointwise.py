"""Steps that work element by element, with broadcasting."""

import itertools

import numpy as np
from onnx import TensorProto

from tests.random_onnx.builder import step
from tests.random_onnx.sizes import any_size
from tests.random_onnx.values import need


def broadcasts(b, x, y):
    return all(
        left == right or 1 in (left, right)
        for first, second in zip(b.arrays(x), b.arrays(y), strict=True)
        for left, right in zip(first.shape[::-1], second.shape[::-1], strict=False)
    )


def partner(b, x, exact=False):
    """Floats that broadcast with `x`: an earlier value, a scalar, weights or a new input."""
    if b.chance(0.55):
        return b.pick("f", lambda y: y is not x and y.exact >= exact and broadcasts(b, x, y))
    if b.chance(0.25):
        return b.constant(b.choose(0.5, -1.0, 2.0, 0.0, 1.0, 0.3))
    shape = b.shape(x)
    shape = shape[b.choose(0, b.between(0, len(shape))) :]
    if b.chance(0.4):
        return b.weights([1 if np.ptp(size) or b.chance(0.3) else size for size in shape])
    return b.input([_broadcasting_size(b, size) for size in shape])


def _broadcasting_size(b, size):
    if b.chance(0.25):  # Which side is stretched changes from run to run.
        return np.array([b.between(1, 4) if each == 1 else b.choose(1, each) for each in size])
    return 1 if b.chance(0.2) else size


def mask(b, x):
    """Booleans that broadcast with `x`, which is itself compared only if it is exact."""
    if not x.exact or x.dtype != np.float32:
        x = b.input(b.shape(x)) if b.chance(0.5) else partner(b, x, exact=True)
    other = partner(b, x, exact=True) if b.chance(0.4) else b.choose(0.0, 0.25, -0.5)
    return b.node(b.choose("Greater", "Less", "Equal", "GreaterOrEqual"), x, other)[0]


@step(7)
def unary(b, x):
    match b.between(0, 9):
        case 0:
            return b.Clip(x, b.choose(None, -1.0, 0.0), b.choose(0.5, 6.0))
        case 1:
            return b.node(b.choose("Sqrt", "Log", "Reciprocal"), b.Add(b.Abs(x), 0.5))[0]
        case 2:
            return b.Mul(x, b.Sigmoid(x))
        case 3:
            return b.Pow(x, b.choose(2.0, 3.0))
    operators = ["Relu", "Relu", "Neg", "Abs", "Tanh", "Sigmoid", "Erf", "Exp", "Sin", "Softplus"]
    operators += ["LeakyRelu", "Elu", "HardSigmoid", "HardSwish", "Gelu", "Identity"]
    return b.node(b.choose(*operators), x)[0]


@step(12)
def binary(b, x):
    operands = [x, partner(b, x)]
    b.random.shuffle(operands)
    if b.chance(0.1):
        return b.Div(operands[0], b.Add(b.Abs(operands[1]), 1.0))
    if b.chance(0.1):
        third = partner(b, x)
        need([broadcasts(b, third, operand) for operand in operands])
        return b.node(b.choose("Sum", "Max", "Min"), *operands, third)[0]
    return b.node(b.choose("Add", "Add", "Sub", "Mul", "Mul", "Max", "Min"), *operands)[0]


@step(1)
def scale_by_size(b, x):
    size = b.Cast(any_size(b), to=TensorProto.FLOAT)
    return b.Div(x, b.Sqrt(size)) if b.chance(0.5) else b.Add(x, size)


def _select(b, *operands):
    need([broadcasts(b, *pair) for pair in itertools.combinations(operands, 2)])
    return b.Where(*operands)


@step(2)
def where(b, x):
    choices = [x, partner(b, x)]
    b.random.shuffle(choices)
    return _select(b, mask(b, x), *choices)


@step(1)
def compare(b, x):
    return mask(b, x)


@step(1, "b")
def logic(b, x):
    if b.chance(0.3):
        return b.Not(x)
    if b.chance(0.5):
        return _select(b, x, partner(b, x), partner(b, x))
    return b.node(b.choose("And", "Or", "Xor"), x, mask(b, x))[0]


@step(1)
def to_whole(b, x):
    need(x.exact)
    if b.chance(0.4):
        return b.node(b.choose("Floor", "Ceil", "Round", "Sign"), x)[0]
    return b.Cast(x, to=b.choose(TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL))


@step(3, "ib")
def to_float(b, x):
    return b.Cast(x, to=TensorProto.FLOAT)


@step(1, "i")
def integer_arithmetic(b, x):
    if x.dtype == np.int64 and b.chance(0.4):
        return b.node(b.choose("Add", "Sub", "Mul", "Less", "Equal"), x, any_size(b))[0]
    number = np.array(b.choose(2, 3, -2), x.dtype)
    return b.node(b.choose("Add", "Mul", "Div", "Mod", "Max"), x, number)[0]
