// Checks the invariants that passes and back ends rely on.
#pragma once

#include "graph/graph.h"

namespace gw {

// Operands come before their users and belong to the graph, types are as inferred, inputs have
// distinct names and sizes that are constants or symbols, and every symbol is an input's size.
// Throws InternalError otherwise.
void verify_graph(const Graph& graph);

// Throws SizeError for the first requirement that these sizes are enough to check, and break.
void check_requirements(const Graph& graph, Bindings sizes);

}  // namespace gw
