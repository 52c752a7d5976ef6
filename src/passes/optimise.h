// The graph-to-graph passes that run before fusion.
#pragma once

#include "base/progress.h"
#include "graph/graph.h"

namespace gw {

// An equivalent graph with the same inputs and outputs, simplified, folded, free of dead and
// repeated nodes, and channels-last around convolutions and windows.
Graph optimise(const Graph& graph, const Progress& progress = ignore_progress);

}  // namespace gw
