// Builds graphs as formulas. Operands broadcast by NumPy's rule, and views that change nothing
// aren't added.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace gw {

Value constant(Graph& graph, Tensor tensor);
Value scalar(Graph& graph, DType dtype, double value);
// A scalar with the element type of `like`.
Value scalar_like(Value like, double value);

// The one-element constant that `value` repeats through views, if it does.
std::optional<Tensor> splat_of(Value value);

Value reshape(Value value, Shape shape);
Value transpose(Value value, Axes perm);
// Adds leading axes as needed.
Value broadcast_to(Value value, const Shape& shape);
Shape broadcast_shapes(const Shape& lhs, const Shape& rhs);
Axes inverse(const Axes& perm);
// `length` elements along one axis.
Value slice(Value value, int axis, const Size& start, const Size& length, int64_t step = 1);
Value concat(std::vector<Value> values, int axis);
// Where each operand of a Concat begins along its axis.
Shape operand_starts(Value concat);
// The axes may be in any order, and keep a size of 1.
Value reduce(Reduction reduction, Value value, Axes axes);
// NumPy's matmul: batch axes broadcast, and vectors gain and lose an axis.
Value matmul(Value lhs, Value rhs, const MatMul& op = {});
// The op for an operator that widens these operands before it multiplies them.
MatMul widened_matmul(Value lhs, Value rhs);

// Result number `index` of an If or a Loop.
Value part(Value control, int index);

Value pointwise(Fn fn, std::vector<Value> operands);
Value cast(Value value, DType dtype);

inline Value operator-(Value value) { return pointwise(Fn::Neg, {value}); }
inline Value operator+(Value lhs, Value rhs) { return pointwise(Fn::Add, {lhs, rhs}); }
inline Value operator-(Value lhs, Value rhs) { return pointwise(Fn::Sub, {lhs, rhs}); }
inline Value operator*(Value lhs, Value rhs) { return pointwise(Fn::Mul, {lhs, rhs}); }
inline Value operator/(Value lhs, Value rhs) { return pointwise(Fn::Div, {lhs, rhs}); }
inline Value operator+(Value lhs, double rhs) { return lhs + scalar_like(lhs, rhs); }
inline Value operator-(Value lhs, double rhs) { return lhs - scalar_like(lhs, rhs); }
inline Value operator*(Value lhs, double rhs) { return lhs * scalar_like(lhs, rhs); }
inline Value operator/(Value lhs, double rhs) { return lhs / scalar_like(lhs, rhs); }
inline Value operator+(double lhs, Value rhs) { return scalar_like(rhs, lhs) + rhs; }
inline Value operator-(double lhs, Value rhs) { return scalar_like(rhs, lhs) - rhs; }
inline Value operator*(double lhs, Value rhs) { return scalar_like(rhs, lhs) * rhs; }
inline Value operator/(double lhs, Value rhs) { return scalar_like(rhs, lhs) / rhs; }

}  // namespace gw
