// Einstein sums, determinants and inverses.
#pragma once

#include <string_view>
#include <vector>

#include "ops/symbols.h"

namespace gw::ops {

// Takes NumPy's equations. Operands are multiplied from left to right, as matmuls.
Value einsum(std::string_view equation, const std::vector<Value>& operands);

// Of each square matrix in the last two axes.
Value determinant(Value x, Symbols& symbols);
Value inverted(Value x, Symbols& symbols);

}  // namespace gw::ops
