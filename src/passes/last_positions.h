// Has outputs keep only the last position of their second axis, and computes no more than that.
#pragma once

#include <span>
#include <string>

#include "graph/graph.h"

namespace gw {

// Throws Error for a name that is no output's, and for an output with no second axis.
Graph with_last_positions(const Graph& graph, std::span<const std::string> outputs);

}  // namespace gw
