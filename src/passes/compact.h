// Drops the nodes that a sweep left unused, and hands their source names to those that remain.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace gw::passes {

// By id, how many graph outputs, and operand positions of nodes in use, refer to a value.
std::vector<int> count_uses(const Graph& graph);

// The inputs and the used nodes of `swept`, with the requirements and metadata of `source`.
// `copies` holds, by id, what each value of `source` became, or null if it was unused.
Graph compact(const Graph& swept, const Graph& source, std::span<const Value> copies);

}  // namespace gw::passes
