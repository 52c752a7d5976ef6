"""Translations to ONNX that replace the exporter's own, where those give other numbers than eager.

A program's first result is checked, but these would differ only for some inputs.
"""

import math
from typing import Any

import torch
from onnxscript import ir
from onnxscript import opset18 as op
from onnxscript.function_libs.torch_lib.ops import core, nn

_NO_SUCH_ROW = 2**62


def _like(number: Any, tensor: Any) -> Any:
    if not isinstance(number, ir.Value):
        number = op.Constant(value=ir.tensor(float(number), dtype=ir.DataType.DOUBLE))
    return op.CastLike(number, tensor)


def _is_negative(x: Any) -> Any:
    """True for -0 too."""
    return op.Or(op.Less(x, _like(0, x)), op.Less(op.Reciprocal(x), _like(0, x)))


def _attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """A query whose keys are all masked gives zeros."""
    rest = (dropout_p, is_causal, scale, enable_gqa)
    if attn_mask is None:
        return nn.aten_scaled_dot_product_attention(query, key, value, None, *rest)
    zero, masked = _like(0, query), _like(-math.inf, query)
    is_bool = attn_mask.dtype == ir.DataType.BOOL
    bias = op.Where(attn_mask, zero, masked) if is_bool else op.CastLike(attn_mask, query)
    bias.dtype = query.dtype
    result = nn.aten_scaled_dot_product_attention(query, key, value, bias, *rest)
    return op.Where(op.Equal(op.ReduceMax(bias, [-1]), masked), zero, result)


def _embedding(
    weight: Any,
    indices: Any,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Any:
    """A negative index is an error, where Gather would count from the end."""
    indices = op.Cast(indices, to=ir.DataType.INT64)
    return op.Gather(weight, op.Where(op.Less(indices, 0), _NO_SUCH_ROW, indices))


def _log_sigmoid(x: Any) -> Any:
    return op.Neg(op.Softplus(op.Neg(x)))


def _log1p(x: Any) -> Any:
    """Near 0, the quotient makes up for what the sum rounds away."""
    one = _like(1, x)
    total = op.Add(x, one)
    corrected = op.Mul(op.Log(total), op.Div(x, op.Sub(total, one)))
    small = op.Where(op.Equal(total, one), x, corrected)
    return op.Where(op.Less(op.Abs(x), one), small, op.Log(total))


def _expm1(x: Any) -> Any:
    one, tanh = _like(1, x), op.Tanh(op.Mul(x, _like(0.5, x)))
    small = op.Div(op.Add(tanh, tanh), op.Sub(one, tanh))
    return op.Where(op.Less(op.Abs(x), one), small, op.Sub(op.Exp(x), one))


def _atan2(y: Any, x: Any) -> Any:
    rise, run = op.Abs(y), op.Abs(x)
    slope = op.Where(op.Equal(rise, run), op.Sign(rise), op.Div(rise, run))  # 0/0 and inf/inf.
    angle = op.Atan(slope)
    angle = op.Where(_is_negative(x), op.Sub(_like(math.pi, x), angle), angle)
    return op.Where(_is_negative(y), op.Neg(angle), angle)


def _truncated_remainder(x: Any, y: Any) -> tuple[Any, Any]:
    """The exact remainder, and whether flooring would go one step further."""
    rest, zero = op.Mod(x, y, fmod=1), _like(0, x)
    signs_differ = op.Xor(op.Less(rest, zero), op.Less(y, zero))
    return rest, op.And(signs_differ, op.Not(op.Equal(rest, zero)))


def _remainder(x: Any, y: Any) -> Any:
    if not x.dtype.is_floating_point():
        is_tensor = isinstance(y, ir.Value)
        return (core.aten_remainder if is_tensor else core.aten_remainder_scalar)(x, y)
    y = _like(y, x)
    rest, steps = _truncated_remainder(x, y)
    return op.Where(steps, op.Add(rest, y), rest)


def _floor_divide(x: Any, y: Any) -> Any:
    """1 // 0.1 is 9, though the rounded quotient is 10."""
    if not x.dtype.is_floating_point():
        return core.aten_floor_divide(x, y)
    y = _like(y, x)
    rest, steps = _truncated_remainder(x, y)
    quotient = op.Sub(op.Round(op.Div(op.Sub(x, rest), y)), op.CastLike(steps, x))
    return op.Where(op.Equal(y, _like(0, x)), op.Div(x, y), quotient)


def _divide(x: Any, y: Any, rounding_mode: str | None = None) -> Any:
    if rounding_mode == "floor":
        return _floor_divide(x, y)
    return core.aten_div_mode(x, y, rounding_mode)


def _root_of_size(size: Any) -> Any:
    """The exporter has no translation for it."""
    return op.Sqrt(op.Cast(size, to=ir.DataType.FLOAT))


_aten = torch.ops.aten
TRANSLATIONS = {
    _aten.atan2.default: _atan2,
    _aten.div.Tensor_mode: _divide,
    _aten.embedding.default: _embedding,
    _aten.expm1.default: _expm1,
    _aten.floor_divide.default: _floor_divide,
    _aten.log1p.default: _log1p,
    _aten.log_sigmoid.default: _log_sigmoid,
    _aten.remainder.Scalar: _remainder,
    _aten.remainder.Tensor: _remainder,
    _aten.scaled_dot_product_attention.default: _attention,
    _aten.special_expm1.default: _expm1,
    torch._sym_sqrt: _root_of_size,
}
