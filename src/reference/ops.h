// Each primitive on concrete tensors. Float operands may be held in any float type.
// `result` arrives zeroed, with its final dims and the type to round to.
#pragma once

#include <span>

#include "graph/op.h"
#include "reference/walk.h"

namespace gw::reference {

using Operands = std::span<const Tensor>;

// arithmetic.cpp
void apply(Fn fn, Operands operands, Tensor& result);
void reduce(Reduction reduction, const Tensor& operand, Tensor& result);
void scan(Reduction reduction, int axis, const Tensor& operand, Tensor& result);
void scatter(const Scatter& op, Operands operands, Tensor& result);
void pool(Reduction reduction, const Taps& taps, const Tensor& operand, Tensor& result);

// movement.cpp. These keep their operands' type, unless the operands differ in it.
Tensor transposed(const Tensor& operand, const Axes& perm, const Dims& dims);
Tensor repeated(const Tensor& operand, const Dims& dims);
Tensor sliced(const Tensor& operand, const Dims& starts, const Dims& steps, const Dims& dims);
Tensor padded(Operands operands, const Dims& before, const Dims& dims);
Tensor concatenated(Operands operands, int axis, const Dims& dims);
Tensor gathered(Operands operands, int axis, const Dims& dims);
// The flat position among axes of these extents that each tuple of indices picks.
Dims indexed_rows(Operands indices, std::span<const int64_t> extents);

// selection.cpp
void sort(bool descending, const Tensor& operand, Tensor& result);
Tensor suppress(Operands operands);

// fourier.cpp
void fourier(bool inverse, Operands operands, Tensor& result);

// products.cpp
void multiply(const Tensor& lhs, const Tensor& rhs, Tensor& result);
void convolve(const Taps& taps, const Conv& conv, Operands operands, Tensor& result);

}  // namespace gw::reference
