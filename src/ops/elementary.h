// Elementary functions of values: the pointwise primitives by name, and short formulas over them.
#pragma once

#include <cstdint>

#include "graph/builder.h"

namespace gw::ops {

inline Value abs(Value x) { return pointwise(Fn::Abs, {x}); }
inline Value sqrt(Value x) { return pointwise(Fn::Sqrt, {x}); }
inline Value exp(Value x) { return pointwise(Fn::Exp, {x}); }
inline Value log(Value x) { return pointwise(Fn::Log, {x}); }
inline Value tanh(Value x) { return pointwise(Fn::Tanh, {x}); }
inline Value floor(Value x) { return pointwise(Fn::Floor, {x}); }
inline Value ceil(Value x) { return pointwise(Fn::Ceil, {x}); }
inline Value remainder(Value lhs, Value rhs) { return pointwise(Fn::Rem, {lhs, rhs}); }
inline Value negation(Value x) { return pointwise(Fn::Not, {x}); }
inline Value is_nan(Value x) { return pointwise(Fn::IsNan, {x}); }
inline Value minimum(Value lhs, Value rhs) { return pointwise(Fn::Min, {lhs, rhs}); }
inline Value maximum(Value lhs, Value rhs) { return pointwise(Fn::Max, {lhs, rhs}); }
inline Value minimum(Value lhs, double rhs) { return minimum(lhs, scalar_like(lhs, rhs)); }
inline Value maximum(Value lhs, double rhs) { return maximum(lhs, scalar_like(lhs, rhs)); }
inline Value equal(Value lhs, Value rhs) { return pointwise(Fn::Equal, {lhs, rhs}); }
inline Value equal(Value lhs, double rhs) { return equal(lhs, scalar_like(lhs, rhs)); }
inline Value less(Value lhs, Value rhs) { return pointwise(Fn::Less, {lhs, rhs}); }
inline Value less(Value lhs, double rhs) { return less(lhs, scalar_like(lhs, rhs)); }
inline Value less(double lhs, Value rhs) { return less(scalar_like(rhs, lhs), rhs); }
inline Value less_equal(Value lhs, Value rhs) { return pointwise(Fn::LessEqual, {lhs, rhs}); }
inline Value both(Value lhs, Value rhs) { return pointwise(Fn::And, {lhs, rhs}); }
// A null operand counts as true.
inline Value both_if_any(Value lhs, Value rhs) { return !lhs ? rhs : !rhs ? lhs : both(lhs, rhs); }
inline Value either(Value lhs, Value rhs) { return pointwise(Fn::Or, {lhs, rhs}); }
inline Value select(Value condition, Value if_true, Value if_false) {
  return pointwise(Fn::Select, {condition, if_true, if_false});
}

// A scalar that holds a size: a constant where the size is one.
Value size_value(Graph& graph, const Size& size, DType dtype = DType::I64);
// Narrow floats as f32, for formulas whose constants or sums they can't hold.
Value widened(Value x);

Value sign(Value x);
Value is_infinite(Value x);
// To the nearest whole number, with ties away from 0.
Value round_half_away(Value x);
// The remainder that has the divisor's sign.
Value floor_remainder(Value dividend, Value divisor);
// Has the base's element type. The exponent may have another.
Value power(Value base, Value exponent);

// log(1 + x), accurate for small x. x must be less than infinity.
Value log1p(Value x);
// exp(x) - 1, accurate for small x.
Value expm1(Value x);
Value tan(Value x);
Value sinh(Value x);
Value cosh(Value x);
Value asinh(Value x);
Value acosh(Value x);
Value atanh(Value x);

}  // namespace gw::ops
