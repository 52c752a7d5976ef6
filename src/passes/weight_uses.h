// Finds a graph's weights, and what their users tell about how to store them.
#pragma once

#include <map>
#include <optional>

#include "graph/graph.h"

namespace gw::passes {

struct WeightUse {
  // The one that its first user sums or picks rows along, if that is known.
  std::optional<int> axis;
  // The left operand of that user, if it is a matmul that sums all of the axis in order.
  Value input;
  // Whether its errors cost so much, for its size, that it should keep more than 4 bits.
  bool is_sensitive = false;
  // Of a gathered table: the matmul's weights that hold its numbers transposed, as exporters write
  // an embedding that is tied to the output layer.
  Value transposed_twin;
};

using Weights = std::map<Value, WeightUse>;

// The large float constants that products multiply by, or that gathers pick rows from.
Weights find_weights(const Graph& graph);

}  // namespace gw::passes
