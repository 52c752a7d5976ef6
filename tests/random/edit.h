// Copies of graphs with something changed.
#pragma once

#include <functional>
#include <vector>

#include "graph/graph.h"

namespace gw::random {

// `op` with the symbols in `sizes` replaced by their values.
Op with_sizes(Op op, const Bindings& sizes);

struct Edit {
  std::vector<Value> outputs;
  // This value gives way to `stand_in`, an earlier one, or to a new input if that is null.
  Value replaced;
  Value stand_in;
  Bindings fixed;
};

// What the edit's outputs need. A symbol that no remaining input defines gets an input of its own.
// Throws Error if the result isn't valid.
Graph edited(const Graph& graph, const Edit& edit);

std::vector<Value> outputs_of(const Graph& graph);

}  // namespace gw::random
