// Makes f16 and bf16 storage types: all arithmetic, and what it gives, becomes f32.
#pragma once

#include "graph/graph.h"

namespace gw::passes {

// Inputs, constants and the results of casts stay narrow for as long as they are only moved. A
// product notes the type that it had as its `operand_type`.
Graph widen_arithmetic(const Graph& graph);

}  // namespace gw::passes
