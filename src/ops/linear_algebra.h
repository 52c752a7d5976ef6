// Einstein sums and determinants.
#pragma once

#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace gw::ops {

// Takes NumPy's equations. Operands are multiplied from left to right, as matmuls.
Value einsum(std::string_view equation, const std::vector<Value>& operands);

// Of each matrix in the last two axes, whose size must be fixed.
Value determinant(Value x);

}  // namespace gw::ops
