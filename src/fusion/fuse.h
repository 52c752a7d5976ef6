// Turns a graph into a sequence of kernels.
#pragma once

#include "fusion/kernel.h"
#include "fusion/options.h"

namespace gw {

// The result refers to the graph's values. Every value must be an input or lead to an output.
FusedGraph fuse(const Graph& graph, const FusionOptions& options);

}  // namespace gw
