// The one form in which a product's constant weights reach schedules and emitters.
#pragma once

#include "fusion/constant_view.h"

namespace gw {

// Matrices of which a product takes one: that which a gather picks, or else the batch's own.
struct WeightStack {
  int64_t count = 1;
  std::optional<ExprId> gathered_index;
};

// Each weight is (code - zero) * scale. Zero points and scales change only between blocks of rows.
struct WeightForm {
  static constexpr int64_t least_block_rows = 8;  // A block has a multiple of this many.

  ConstantView codes;
  std::optional<ConstantView> zero;
  std::optional<ConstantView> scale;
  WeightStack stack;  // The views have the columns of each matrix in turn.
};

// Nothing for a right operand that isn't constant, or that has to be computed in another way.
std::optional<WeightForm> weight_form(const Formula& matrix, std::span<const Storage> storages);

}  // namespace gw
