"""Layers that work element by element."""

import numpy as np
from onnx import helper

from bench.layers.net import Net, Outputs, Shape
from bench.layers.sizes import is_fixed, tensor

ACTIVATIONS = "Relu", "Sigmoid", "Tanh", "Gelu", "HardSwish", "HardSigmoid", "LeakyRelu", "Elu"
# The operators whose inputs lie in each range.
UNARY = {
    (-4, 4): "Abs Asinh Atan Ceil Celu Cos Cosh Erf Exp Floor IsInf IsNaN Mish Neg Round Selu "
    "Shrink Sign Sin Sinh Softplus Softsign Swish ThresholdedRelu",
    (-0.95, 0.95): "Acos Asin Atanh Tan",
    (1.1, 50): "Acosh Log Reciprocal Sqrt",
}
CAST_TYPES = "float32", "float32", "float16", "float64", "int64", "int32", "uint8", "int8", "bool"


def broadcast_shape(net: Net, shape: Shape) -> list[int]:
    """The same shape, a scalar, a row, a column, one number for each channel, or any mixture."""
    ones = [1] * len(shape)
    return net.pick(
        list(shape),
        list(shape),
        [],
        [shape[-1]],
        [*shape[:-1], 1],
        [shape[1], *ones[2:]],
        [*shape[:2], *ones[2:]],
        [net.pick(size, 1) for size in shape],
    )


def _shape_pair(net: Net) -> list[list[int]]:
    shape = tensor(net)
    if net.chance(0.1):  # Both sides are repeated.
        return [[*shape[:-1], 1], [shape[-1]]]
    return [shape, broadcast_shape(net, shape)][:: net.pick(1, 1, 1, -1)]


def activation(net: Net) -> Outputs:
    shape = tensor(net)
    x, op = net.floats(shape, -4, 4), net.pick(*ACTIVATIONS, "Clip", "PRelu", "SiLU")
    if op == "Clip":
        return net.node(op, x, 0.0, 6.0)
    if op == "PRelu":
        return net.node(op, x, net.weights(shape[1], *[1] * (len(shape) - 2)))
    if op == "SiLU":
        return net.node("Mul", x, net.node("Sigmoid", x))
    if op == "Gelu":
        return net.node(op, x, approximate=net.pick("none", "tanh"))
    return net.node(op, x)


def unary(net: Net) -> Outputs:
    op, limits = net.pick(*((op, limits) for limits, ops in UNARY.items() for op in ops.split()))
    return net.node(op, net.floats(tensor(net, most=1e6), *limits))


def binary(net: Net) -> Outputs:
    op = net.pick("Add", "Add", "Add", "Mul", "Mul", "Sub", "Div", "Max", "Min", "Pow", "Mod")
    if op == "Pow" and net.chance(0.6):
        return net.node(op, net.floats(tensor(net, most=1e6), 0.5, 2), net.pick(2.0, 3.0, 0.5, 1.7))
    left, right = _shape_pair(net)
    is_constant = is_fixed(right) and len(right) < len(left) and net.chance(0.5)
    second = (net.uniform if is_constant else net.floats)(right, 0.5, 2)
    return net.node(op, net.floats(left, 0.5, 4), second, **({"fmod": 1} if op == "Mod" else {}))


def variadic(net: Net) -> Outputs:
    shape = tensor(net, most=5e5)
    operands = [net.floats(shape) for _ in range(net.pick(3, 4, 6))]
    return net.node(net.pick("Sum", "Mean", "Max", "Min"), *operands)


def integer(net: Net) -> Outputs:
    op = net.pick("Add", "Sub", "Mul", "Div", "Mod", "Bitwise", "Bitwise", "BitShift")
    left, right = _shape_pair(net)
    dtype = net.pick("uint8", "uint32") if op == "BitShift" else net.pick("int32", "int64")
    if op == "Bitwise":
        op += net.pick("And", "Or", "Xor", "Not")
    if op == "BitwiseNot":
        return net.node(op, net.ints(tensor(net), 0, 250, dtype))
    direction = {"direction": net.pick("LEFT", "RIGHT")} if op == "BitShift" else {}
    return net.node(op, net.ints(left, 0, 250, dtype), net.ints(right, 1, 8, dtype), **direction)


def comparison(net: Net) -> Outputs:
    op = net.pick("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
    dtype = net.pick("float32", "float32", "int64")
    return net.node(op, *(net.ints(shape, -4, 4, dtype) for shape in _shape_pair(net)))


def logic(net: Net) -> Outputs:
    op = net.pick("And", "Or", "Xor", "Not")
    shapes = [tensor(net)] if op == "Not" else _shape_pair(net)
    return net.node(op, *(net.ints(shape, 0, 2, bool) for shape in shapes))


def where(net: Net) -> Outputs:
    shape = tensor(net, most=1e6)
    mask = net.ints(broadcast_shape(net, shape), 0, 2, bool)
    other = net.floats(shape) if net.chance(0.5) else -100.0
    return net.node("Where", mask, net.floats(shape), other)


def cast(net: Net) -> Outputs:
    source, target = net.random.sample(CAST_TYPES, 2)
    op = "Cast"
    if source == target:
        op, target = "BitCast", "int32"
    shape = tensor(net)
    x = net.feed(net.uniform(shape, 0, 100).astype(source), shape)
    return net.node(op, x, to=helper.np_dtype_to_tensor_dtype(np.dtype(target)))
