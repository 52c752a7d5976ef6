// Linear quantisation, and exact products of quantised operands.
#pragma once

#include <cstdint>
#include <optional>

#include "graph/graph.h"

namespace gw::ops {

// Stands for (codes - zero) * scale. The other two broadcast against the codes.
struct Quantised {
  Value codes;
  Value scale;
  Value zero;  // Of the codes' type, or null.
};

// Lays a scale or a zero point over a tensor of `shape`. It is one number, a vector along `axis`,
// or, if `block` isn't 0, a tensor with one entry for each block along `axis`. Null stays null.
Value spread(Value parameter, const Shape& shape, int axis, int64_t block = 0);

// In the scale's type.
Value dequantise(const Quantised& x);
// Integers round to even and saturate. `zero` may be null.
Value quantise(Value x, Value scale, Value zero, DType dtype);
// A cast that gives an 8-bit float's largest number for anything larger.
Value saturating_cast(Value x, DType dtype);
// As u8, with the scale and the zero point that span the elements and 0.
Quantised quantise_dynamically(Value x);

// These take 8-bit codes and ignore the scales. They sum (lhs - zero) * (rhs - zero) in i32.
// A zero point of the left operand is for all or for each row, and one of the right for all or for
// each column.
Value integer_matmul(const Quantised& lhs, const Quantised& rhs);
// The operands are laid out as Conv's. The input has one zero point, which padding reads as.
Value integer_conv(const Quantised& x, const Quantised& weights, Conv conv);

}  // namespace gw::ops
