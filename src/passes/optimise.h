// The graph-to-graph passes that run before fusion.
#pragma once

#include "base/progress.h"
#include "graph/graph.h"

namespace gw {

// An equivalent graph with the same inputs and outputs, simplified, folded, free of dead and
// repeated nodes, and channels-last around convolutions and windows.
// With `keeps_products`, each product stays one, so that a lossy option's recipe can number them.
Graph optimise(const Graph& graph, const Progress& progress = ignore_progress,
               bool keeps_products = false);

}  // namespace gw
