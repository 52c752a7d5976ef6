// Passes widen all 16-bit arithmetic, but a GPU's matrix instructions take 16-bit operands. This
// finds the products whose operands the model itself rounds so.
#pragma once

#include "fusion/kernel.h"

namespace gw {

// `source` is the graph before any pass.
void mark_half_products(const Graph& source, FusedGraph& fused);

}  // namespace gw
