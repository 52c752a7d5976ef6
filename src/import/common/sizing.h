// Imports a model as often as it takes to find the sizes and ranks that its operators need.
#pragma once

#include <functional>
#include <vector>

#include "graph/graph.h"
#include "import/common/guesses.h"

namespace gw {

// Adds the inputs, the model's nodes and its outputs to an empty graph.
using GraphBuilder = std::function<void(Graph&, const std::vector<Input>&, Guesses&)>;

// The graph has its axis names and its assumptions, and no unused values.
Graph import_with_sizes(const std::vector<DeclaredPort>& ports, const ImportOptions& options,
                        const GraphBuilder& build);

}  // namespace gw
