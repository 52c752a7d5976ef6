// Dynamic time warping.
#pragma once

#include "ops/symbols.h"

namespace gw::ops {

// i64[2, steps]: the rows and columns of the cheapest path from a matrix's first corner to its
// last. A step goes right, down or both.
Value cheapest_path(Value costs, Symbols& symbols);

}  // namespace gw::ops
