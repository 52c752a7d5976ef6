// A constant matrix behind views, as a formula reads it.
#pragma once

#include <limits>
#include <optional>
#include <span>
#include <string>

#include "fusion/kernel.h"

namespace gw {

// Tells constants apart while they are alive, whichever graphs they are in.
inline std::string identity_of(const Tensor& constant) {
  return std::to_string(reinterpret_cast<uintptr_t>(constant.data())) + ":" +
         std::to_string(constant.byte_size()) + std::string(to_string(constant.dtype()));
}

// Element [r, c] is the tensor's at rows[r] + columns[c].
struct ConstantView {
  static constexpr int64_t zero_row = std::numeric_limits<int64_t>::min();

  Tensor tensor;
  Dims rows;
  Dims columns;

  // Views with one key have the same elements.
  std::string key() const;
  // The rows come in runs of this many equal ones. 0 if all are equal.
  int64_t period() const;
  ConstantView first_of_each(int64_t period) const;
  // With zero rows after each of some equal segments, up to a multiple of `unit`.
  ConstantView padded(int64_t segments, int64_t unit) const;
};

// What an expression casts to the type `to`, or else the expression itself.
ExprId under_cast(const Formula& formula, ExprId id, DType to);

// Nothing unless the expression is a literal, or a load from a constant that is the same in each
// batch.
std::optional<ConstantView> view_of(const Formula& matrix, ExprId id,
                                    std::span<const Storage> storages);

}  // namespace gw
