// Tidies a graph that an importer has built.
#pragma once

#include "graph/graph.h"

namespace gw {

// Leaves out what served only to work out sizes. The inputs and the requirements all stay.
Graph without_unused_values(const Graph& graph);

}  // namespace gw
